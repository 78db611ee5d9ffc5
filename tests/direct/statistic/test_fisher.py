import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import optimize, stats

from sksynthbayes.direct import (
    Bernoulli,
    Normal,
    NormalMean,
    NormalVariance,
    Population,
    Statistic,
    SymmetricUniform,
    fisher_information,
    rank_statistics,
)


def compute_information(power=1, population=None, theta=2, aggregate="mean", **privacy):
    noise = "gaussian" if "mu" in privacy else "laplace"
    statistic = Statistic((-10, 10), power, True, aggregate, noise)
    population = population or NormalVariance()
    return fisher_information(population, statistic, theta, 100, **privacy).item()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"mu": 1}, (4.6306, 0.9287)),
        ({"mu": 5}, (10.4907, 8.5556)),
        ({"mu": np.inf}, (11.0746, 13.0)),
        ({"epsilon": 1}, (3.3577, 0.7375)),
        ({"epsilon": 5}, (9.9653, 6.6316)),
        ({"epsilon": np.inf}, (11.0746, 13.0)),
        ({"epsilon": 1, "aggregate": "each"}, (0.0720, 0.00952)),
        ({"epsilon": 5, "aggregate": "each"}, (1.280, 0.2012)),
        ({"epsilon": np.inf, "aggregate": "each"}, (12.5, 12.5)),
    ],
)
def test_normal_variance_information_matches_reference_values(settings, expected):
    actual = [compute_information(power, **settings) for power in (1, 2)]
    assert actual == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("aggregate", "expected"), [("median", 4.03), ("max", 0.139)])
def test_order_statistic_information_matches_reference_values(aggregate, expected):
    actual = compute_information(
        aggregate=aggregate, epsilon=5, delta=1e-4, random_state=0
    )
    assert actual == pytest.approx(expected, rel=3 * 2 / 2000**0.5)


def test_exact_median_has_its_asymptotic_information():
    statistic = Statistic((-10, 10), aggregate="median")
    actual = fisher_information(
        NormalMean(), statistic, 1, 401, epsilon=np.inf, random_state=0
    )
    assert actual.item() == pytest.approx(401 * 2 / np.pi, rel=0.01)


@pytest.mark.parametrize(
    ("theta", "power", "noisy", "exact"),
    [(2, 1, 50, 100), (2, 3, 2.185, 75.27), (9, 1, 50, 100), (9, 3, 84.14, 97.73)],
)
def test_normal_mean_information_matches_reference_values(theta, power, noisy, exact):
    # Bounds that clip nothing, with the noise of a range of width 10^power.
    statistic = Statistic((-20, 20), power, noise="gaussian")
    actual = [
        fisher_information(NormalMean(), statistic, theta, 100, mu=mu).item()
        for mu in (2 * 2**power, np.inf)
    ]
    assert actual == pytest.approx([noisy, exact], rel=3e-4)


@pytest.mark.parametrize(
    ("power", "noisy", "exact"), [(0.5, 71.49, 200.5), (1, 23.09, 302), (2, 0.444, 508)]
)
def test_uniform_information_matches_reference_values(power, noisy, exact):
    actual = [
        compute_information(power, SymmetricUniform(), 1, mu=mu) for mu in (1, np.inf)
    ]
    assert actual == pytest.approx([noisy, exact], rel=3e-4)


def test_bernoulli_information_matches_reference_values():
    def compute_case_information(aggregate, noise, **privacy):
        statistic = Statistic((0, 1), aggregate=aggregate, noise=noise)
        return fisher_information(Bernoulli(), statistic, 0.25, 100, **privacy).item()

    assert compute_case_information("each", "randomized-response") == pytest.approx(
        90.24, abs=0.01
    )
    assert compute_case_information("mean", "gaussian", mu=1) == pytest.approx(
        509.5, abs=0.1
    )
    # The mean of records that each got noise of sd 1 has noise of sd 0.1.
    assert compute_case_information("mean", "gaussian", mu=0.1) == pytest.approx(
        84.30, abs=0.01
    )
    y = np.linspace(-9, 10, 2001)
    one, zero = stats.norm.pdf(y, 1), stats.norm.pdf(y)
    each = 100 * np.trapezoid((one - zero) ** 2 / (0.25 * one + 0.75 * zero), y)
    assert compute_case_information("each", "gaussian", mu=1) == pytest.approx(
        each, rel=2e-3
    )


def test_local_uniform_information_matches_quadrature():
    y = np.linspace(-40, 45, 40_001)
    noise = stats.laplace(scale=2)
    density = noise.cdf(y) - noise.cdf(y - 1)
    slope = noise.pdf(y - 1) - density
    expected = 100 * np.trapezoid(slope**2 / density, y)
    actual = compute_information(1, SymmetricUniform(), 1, "each", epsilon=5)
    assert actual == pytest.approx(expected, rel=0.02)


def test_absolute_value_and_square_cross_at_the_known_level():
    crossing = optimize.brentq(
        lambda mu: compute_information(1, mu=mu) - compute_information(2, mu=mu), 1, 20
    )
    assert crossing == pytest.approx(8.08, abs=0.01)


def test_ranking_depends_on_epsilon():
    candidates = [Statistic((-10, 10), power, True) for power in (2, 1)]
    noisy = rank_statistics(NormalVariance(), candidates, [1, 2], 100)
    exact = rank_statistics(NormalVariance(), candidates, [1, 2], 100, epsilon=np.inf)
    assert (list(noisy.index), list(exact.index)) == ([1, 0], [0, 1])
    risk = np.mean([1 / compute_information(theta=theta) for theta in (1, 2)])
    assert noisy["standard_error"].iloc[0] == pytest.approx(risk**0.5)


def test_information_of_two_parameters_and_of_custom_families():
    each = Statistic((-8, 8), aggregate="each")
    actual = fisher_information(Normal(), each, [0, 1], 1, epsilon=np.inf)
    np.testing.assert_allclose(actual, np.diag([1, 2]), atol=0.005)
    poisson = Population(stats.poisson, {"mu": (0, np.inf)})
    counts = Statistic((0, 40), aggregate="each")
    actual = fisher_information(poisson, counts, 4, 10, epsilon=np.inf)
    assert actual.item() == pytest.approx(10 / 4, rel=1e-3)
    gamma = Population(stats.gamma, {"scale": (0, np.inf)}, {"a": 2})
    actual = fisher_information(gamma, Statistic((0, 200)), 3, 100, epsilon=np.inf)
    assert actual.item() == pytest.approx(200 / 9 + 2 / 9, rel=1e-4)


def test_uninformative_statistic_ranks_last():
    candidates = [Statistic((50, 60)), Statistic((-5, 5))]
    ranking = rank_statistics(NormalMean(), candidates, 0.0, 100)
    assert ranking["standard_error"][0] == np.inf
    assert list(ranking.index) == [1, 0]


@given(st.floats(-6, 6), st.floats(-1e4, 1e4), st.sampled_from(["mean", "each"]))
@example(0.0, 5e-324, "mean")
def test_information_is_equivariant_to_units(log_sd, center, aggregate):
    def compute_case_information(sd, mean):
        statistic = Statistic((mean - 2 * sd, mean + sd), aggregate=aggregate)
        return fisher_information(NormalMean(sd), statistic, mean, 50).item() * sd**2

    sd = 10**log_sd
    assert compute_case_information(sd, center * sd) == pytest.approx(
        compute_case_information(1.0, 0.0), rel=1e-3
    )


@pytest.mark.parametrize("theta", [0, -1, [1, 2], [], np.nan])
def test_invalid_theta_raises(theta):
    with pytest.raises(ValueError, match="theta"):
        compute_information(theta=theta)
