import copy
import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from sksynthbayes.direct import (
    Bernoulli,
    NoisyStatistic,
    NoisyStatisticPosterior,
    Normal,
    NormalMean,
    NormalVariance,
    Population,
    Statistic,
    StatisticHolder,
)
from sksynthbayes.direct._normal_laplace import (
    compute_answer_logpdf,
    compute_normal_laplace_logpdf,
)
from sksynthbayes.direct.statistic._distributions import NoisyMeanDistribution
from sksynthbayes.privacy.mechanisms.statistics import Mechanism
from sksynthbayes.privacy.noise import Noise

LOCAL = (-0.8, 0.1, 0.4, 0.7, 1, 1.3, 1.7, 2.2, 2.9, 4)


def make_absolute_statistic(bound, **options):
    return Statistic((-bound, bound), absolute=True, **options)


def sample_chains(population, prior, releases, **options):
    model = NoisyStatisticPosterior(
        population, prior, n_chains=64, n_iterations=400, random_state=0, **options
    )
    return model.fit_releases(releases).chains_


def assert_moments(chains, mean, sd, rtol=0.0):
    """Compare with the error between chains, plus the oracle's own relative error."""
    for values, expected in ((chains, mean), ((chains - mean) ** 2, np.square(sd))):
        by_chain = values.mean(axis=1)
        error = abs(by_chain.mean(axis=0) - expected)
        assert (error < 4 * stats.sem(by_chain) + rtol * abs(expected)).all()


def compute_grid_moments(grid, logs):
    weights = special.softmax(logs)
    mean = weights @ grid
    return mean, (weights @ (grid - mean) ** 2) ** 0.5


GAUSSIAN = NoisyStatistic(make_absolute_statistic(10, noise="gaussian"), 1.2, 100, mu=1)
LAPLACE = {
    eps: NoisyStatistic(make_absolute_statistic(10), 1.2, 100, eps) for eps in (1, 5)
}
MEDIAN = NoisyStatistic(
    make_absolute_statistic(5, aggregate="median"), 1.2, 11, 5, 0.01
)
MAXIMUM = NoisyStatistic(make_absolute_statistic(5, aggregate="max"), 3, 11, 5, 0.01)
EACH = NoisyStatistic(make_absolute_statistic(5, aggregate="each"), LOCAL, 10, 5)


@pytest.mark.parametrize(
    ("release", "sampler", "n_candidates", "mean", "sd"),
    [
        (GAUSSIAN, "auto", 2, 2.1946, 0.4936),
        (LAPLACE[1], "auto", 2, 2.1419, 0.5957),
        (LAPLACE[5], "pmmh", 2, 2.2526, 0.3575),
        (LAPLACE[5], "pmmh", 50, 2.2526, 0.3575),
        (LAPLACE[5], "mhaar", 50, 2.2526, 0.3575),
        (LAPLACE[5], "mhaar", 2, 2.2526, 0.3575),
        (LAPLACE[1], "mhaar", 10, 2.1419, 0.5957),
        (MEDIAN, "auto", 8, 2.29, 1.62),
        (MAXIMUM, "auto", 8, 1.74, 1.32),
        (EACH, "auto", 2, 1.851, 1.338),
        (EACH, "mhaar", 2, 1.851, 1.338),
    ],
)
def test_posterior_matches_reference_moments(release, sampler, n_candidates, mean, sd):
    chains = sample_chains(
        NormalVariance(),
        stats.lognorm(1),
        release,
        sampler=sampler,
        n_candidates=n_candidates,
    )
    assert_moments(chains, mean, sd, rtol=0.01 * (release in (MEDIAN, MAXIMUM)))


@pytest.mark.parametrize("variance", [0.01, 2.0, 900.0])
@pytest.mark.parametrize("power", [0.5, 1, 2])
def test_clipped_moments_match_their_closed_form(variance, power):
    def compute_moment(q):
        full = (2 * variance) ** (q / 2) * special.gamma((q + 1) / 2) / np.pi**0.5
        tail = 2 * 3**q * stats.norm.sf(3 / variance**0.5)
        return full * special.gammainc((q + 1) / 2, 4.5 / variance) + tail

    distribution = NoisyMeanDistribution(
        NormalVariance(), Mechanism(make_absolute_statistic(3, power=power), 1, 1.0)
    )
    mean, sd = np.ravel(distribution.compute_moments(np.array([[variance]])))
    assert (mean, mean**2 + sd**2) == pytest.approx(
        (compute_moment(power), compute_moment(2 * power))
    )


@pytest.mark.parametrize("y", [0.0, 1.5, -6.0])
def test_normal_laplace_density_matches_quadrature(y):
    one = np.ones(1)
    expected = integrate.quad(
        lambda u: np.exp(-(u**2) / 2 - abs(y - u) / 0.5), -12, 12, points=[y]
    )[0] / np.sqrt(2 * np.pi)
    assert np.exp(compute_normal_laplace_logpdf(y, 0 * one, one, 0.5)) == pytest.approx(
        expected
    )
    assert compute_normal_laplace_logpdf(y, 0 * one, one, 1e-9) == pytest.approx(
        stats.norm.logpdf(y)
    )


@pytest.mark.parametrize("sampler", ["mh", "mhaar"])
def test_randomized_response_posterior_matches_a_grid(sampler):
    statistic = Statistic((0, 1), aggregate="each", noise="randomized-response")
    release = [NoisyStatistic(statistic, bit, 1) for bit in [1] * 12 + [0] * 18]
    p = np.linspace(0, 1, 2001)
    logs = stats.binom.logpmf(12, 30, np.tanh(0.5) * p + special.expit(-1))
    chains = sample_chains(
        Bernoulli(), stats.uniform(), release, sampler=sampler, n_candidates=4
    )
    assert_moments(chains, *compute_grid_moments(p, logs))


def test_two_parameter_local_posterior_matches_a_grid():
    records = np.random.default_rng(0).normal(50, 3, 400)
    release = StatisticHolder(records, 5.0, noise_seed=1, random_state=0).release(
        Statistic((45, 53), aggregate="each")
    )
    grid = np.stack(np.meshgrid(np.linspace(48, 52, 50), np.linspace(1.5, 6, 50)), -1)
    mean, sd = (grid := grid.reshape(-1, 2)).T
    answers = np.array(release.values)[:, None]
    logs = compute_answer_logpdf(
        answers, np.array(45), np.array(53), mean, sd, 5.0
    ).sum(axis=0)
    prior = {"sd": stats.uniform(0, 20), "mean": stats.norm(0, 1000)}
    chains = sample_chains(Normal(), prior, release)
    assert_moments(chains, *compute_grid_moments(grid, logs))


def test_posterior_of_two_releases_of_a_custom_family_matches_a_grid():
    exponential = Population(stats.expon, {"scale": (0, np.inf)})
    statistic = Statistic((0, 200), noise="gaussian")
    releases = [
        NoisyStatistic(statistic, y, n, mu=2).to_json() for y, n in [(3, 100), (2, 400)]
    ]
    scale = np.linspace(0.1, 5, 2000)
    logs = stats.gamma.logpdf(scale, 2) + sum(
        stats.norm.logpdf(y, scale, np.hypot(scale / n**0.5, 100 / n))
        for y, n in [(3, 100), (2, 400)]
    )
    assert_moments(
        sample_chains(exponential, stats.gamma(2), releases),
        *compute_grid_moments(scale, logs),
    )


def test_exact_median_posterior_matches_a_grid():
    release = NoisyStatistic(Statistic((-9, 9), aggregate="median"), 1.0, 21, np.inf)
    mean = np.linspace(-2, 4, 2000)
    z = 1 - mean
    logs = 10 * (stats.norm.logcdf(z) + stats.norm.logsf(z)) - z**2 / 2 - mean**2 / 50
    assert_moments(
        sample_chains(NormalMean(), stats.norm(0, 5), release),
        *compute_grid_moments(mean, logs),
    )


def test_chains_find_a_narrow_posterior_under_a_wide_prior():
    release = NoisyStatistic(Statistic((0, 20)), 10.0, 10**6)
    assert_moments(
        sample_chains(NormalMean(), stats.norm(0, 1000), release), 10, 1e-3, 1e-3
    )


def test_bimodal_posterior_emits_convergence_warning():
    model = NoisyStatisticPosterior(
        NormalMean(), stats.norm(0, 10), n_iterations=40, random_state=0
    )
    with pytest.warns(ConvergenceWarning, match="two distant modes"):
        model.fit_releases(NoisyStatistic(make_absolute_statistic(10), 5.0, 10**6))


def test_pilot_selects_the_more_informative_statistic_on_disjoint_records():
    records = np.sort(np.random.default_rng(0).normal(0, 2**0.5, 500))
    candidates = [make_absolute_statistic(10, power=2), make_absolute_statistic(10)]
    model = NoisyStatisticPosterior(
        NormalVariance(), stats.lognorm(1), candidates, n_iterations=400
    )
    model = clone(model).set_params(noise_seed=1, random_state=2).fit(records)
    assert [(r.statistic, r.n_records) for r in model.releases_] == [
        (candidates[0], 50),
        (candidates[1], 450),
    ]
    ((low, high),) = model.credible_interval(0.999)
    assert 1 < low < 2 < high < 3
    assert model.sample_posterior(7).shape == (7, 1)
    assert model.parameter_names_.tolist() == ["variance"]
    assert model.privacy_.epsilon == np.inf
    assert not any(record.tobytes() in pickle.dumps(model) for record in records)


def test_holder_uses_each_record_once():
    holder = StatisticHolder(2.0 ** np.arange(10), np.inf)
    statistic = Statistic((0, 1000)).to_json()
    sums = [holder.release(statistic, n).values[0] * n for n in (4, 6)]
    assert sum(sums) == pytest.approx(1023)
    with pytest.raises(ValueError, match="exceed epsilon"):
        holder.release(statistic)
    with pytest.raises(TypeError, match="private records"):
        copy.deepcopy(holder)


def test_random_state_never_seeds_the_noise():
    first, second = (
        StatisticHolder([1.0, 2.0], random_state=0).release(make_absolute_statistic(5))
        for _ in "ab"
    )
    assert first.values != second.values
    assert (first.privacy.epsilon, first.privacy.delta) == (1.0, 0.0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prior": None}, "proper prior"),
        ({"prior": stats.lognorm}, "frozen"),
        ({"prior": stats.norm()}, "must lie within"),
        ({"population": "normal"}, "population"),
        (
            {"population": Population(stats.gamma, {"a": (0, np.inf)}, {"scale": -1})},
            "NaN",
        ),
        ({"statistic": None}, "statistic"),
        ({"mu": 1.0}, "Gaussian noise only"),
        ({"sampler": "nuts"}, "sampler"),
        (
            {
                "statistic": [
                    make_absolute_statistic(5),
                    make_absolute_statistic(5, aggregate="max"),
                ],
                "sampler": "mh",
            },
            "max",
        ),
        (
            {
                "statistic": [
                    make_absolute_statistic(5),
                    make_absolute_statistic(5, aggregate="max"),
                ],
                "epsilon": 50,
            },
            "Lower",
        ),
        (
            {
                "statistic": [make_absolute_statistic(5), make_absolute_statistic(6)],
                "pilot_fraction": 0.01,
            },
            "too few",
        ),
    ],
)
def test_invalid_parameters_raise_before_noise_is_sampled(
    monkeypatch, settings, message
):
    monkeypatch.delattr(Noise, "add_laplace")
    model = NoisyStatisticPosterior(
        NormalVariance(), stats.lognorm(1), make_absolute_statistic(5)
    )
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(np.arange(20.0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bounds": 5}, "bounds"),
        ({"bounds": (0, np.inf)}, "bounds"),
        ({"power": 0.5}, "absolute=True"),
        ({"power": 900}, "power"),
        ({"aggregate": "median", "noise": "gaussian"}, "noise"),
    ],
)
def test_invalid_statistic_arguments_raise(arguments, message):
    with pytest.raises(ValueError, match=message):
        Statistic(**{"bounds": (-5, 5)} | arguments)
