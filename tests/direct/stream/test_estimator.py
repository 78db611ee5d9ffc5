import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from sksynthbayes.direct import AdaptiveTruncationSMC, Answer, Question, Respondent
from sksynthbayes.direct._normal_laplace import compute_answer_logpdf
from sksynthbayes.direct.stream._design import (
    compute_interval_information,
    find_standard_interval,
)
from sksynthbayes.direct.stream._prior import StreamPrior


def compute_density(y, mean, sd, low, high, epsilon):
    arrays = map(np.atleast_1d, (y, low, high, mean, sd))
    return np.exp(compute_answer_logpdf(*arrays, epsilon)).item()


def feed_answers(collector, values, respondent):
    for value in values:
        collector.update(float(respondent.answer(value, collector.next_interval())))
    return collector


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((0.3, 0.2, 1.3, -1, 2, 1), 0.126660929746),
        ((5, 0, 1, -1, 1, 2), 0.00430045326345),
        ((-3, 1, 30, -0.1, 0.1, 5), 1.99610018e-31),
    ],
)
def test_likelihood_matches_reference_values(arguments, expected):
    assert compute_density(*arguments) == pytest.approx(expected, rel=1e-8, abs=0)


@given(st.floats(-3, 3), st.floats(-4, 4), st.floats(0.3, 30), st.floats(0.1, 40))
def test_likelihood_matches_quadrature(y, mean, sd, epsilon):
    scale = 2 / epsilon

    def compute_noise_density(x):
        return np.exp(-abs(y - x) / scale) / (2 * scale)

    limit_terms = special.ndtr((-1 - mean) / sd) * compute_noise_density(-1)
    limit_terms += special.ndtr((mean - 1) / sd) * compute_noise_density(1)
    inner = integrate.quad(
        lambda x: compute_noise_density(x) * np.exp(-(((x - mean) / sd) ** 2) / 2),
        -1,
        1,
        points=[np.clip(y, -1, 1)],
        epsabs=0,
    )[0] / (sd * np.sqrt(2 * np.pi))
    assert compute_density(y, mean, sd, -1, 1, epsilon) == pytest.approx(
        limit_terms + inner, 1e-6, 0
    )


@pytest.mark.parametrize(
    ("epsilon", "low", "high", "expected", "precision"),
    [
        (1, -1, 1, (0.0845, 0.0055), 1e-4),
        (2, -1, 1, (0.2425, 0.0362), 1e-4),
        (5, -1, 1, (0.6023, 0.2565), 1e-4),
        (10, -1, 1, (0.7978, 0.5778), 1e-4),
        (1, -10, 10, (0.0024, 0.0001), 1e-4),
        (2, -10, 10, (0.0089, 0.0005), 1e-4),
        (10, -10, 10, (0.1472, 0.0468), 1e-4),
        (1, -0.06, 0.06, (0.1089, 0.0), 1e-4),
        (2, -0.24, 0.24, (0.2860, 0.0038), 1e-4),
        (5, -0.72, 0.72, (0.6122, 0.1725), 1e-4),
        (2, 0.73, 1.0, (0.167, 0.127), 1e-3),
        (5, -1.45, 1.45, (0.548, 0.331), 1e-3),
        (10, -1.73, 1.73, (0.777, 0.879), 1e-3),
        (5, -10, 10, (0.0476, 0.0072), 1e-4),
        (10, -1.2, 1.2, (0.8043, 0.6975), 1e-4),
        (1, 0.75, 0.87, (0.060, 0.040), 1e-3),
        (300, -6, 6, (0.997, 1.987), 1e-3),
    ],
)
def test_information_matches_reference_values(epsilon, low, high, expected, precision):
    actual = np.diag(compute_interval_information(low, high, epsilon))
    assert actual == pytest.approx(expected, abs=precision)


@pytest.mark.parametrize(
    ("epsilon", "both", "half_width"),
    [
        (1, (0.75, 0.87), 0.06),
        (2, (0.73, 1.0), 0.24),
        (5, (-1.45, 1.45), 0.72),
        (10, (-1.73, 1.73), 1.2),
    ],
)
def test_optimal_interval_matches_reference_values(epsilon, both, half_width):
    assert find_standard_interval(epsilon, "both") == pytest.approx(both, abs=0.01)
    # The oracle's half-widths lie on a grid of step 0.06.
    assert find_standard_interval(epsilon, "mean")[1] == pytest.approx(
        half_width, abs=0.03
    )


def test_intervals_alternate_with_their_reflections():
    # These priors fix the parameters at N(0, 1).
    collector = AdaptiveTruncationSMC(
        n_particles=50, mean_prior=(0, 1e-4), variance_prior=(1e8, 1e8)
    )
    intervals = collector.fit(np.zeros(2)).history_[:, 1:]
    np.testing.assert_allclose(intervals, [[0.75, 0.87], [-0.87, -0.75]], atol=0.01)
    total = sum(compute_interval_information(*interval, 1.0) for interval in intervals)
    assert abs(total[0, 1]) < 0.01 * total[1, 1]


def test_default_prior_draws_match_its_density():
    prior = StreamPrior(None, None)
    draws = prior.sample_particles(np.random.default_rng(0), 5000)
    logs = np.linspace(-25, 35, 6001)
    for column, grid, jacobian in ((0, np.exp(logs), logs), (1, logs, 0)):
        points = np.zeros((len(grid), 2))
        points[:, column] = grid
        cdf = special.softmax(prior.compute_log_density(points) + jacobian).cumsum()
        values = abs(draws[:, 0]) if column == 0 else draws[:, 1]
        assert stats.kstest(np.interp(values, grid, cdf), "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    ("filter_name", "epsilon"),
    [("marginal", 2.0), ("latent", 2.0), ("marginal", np.inf)],
)
def test_filters_match_a_grid_posterior_on_a_recorded_stream(filter_name, epsilon):
    rng, respondent = np.random.default_rng(0), Respondent(epsilon, noise_seed=1)
    answers = [
        respondent.answer(value, (center - 1, center + 1))
        for value, center in rng.normal(3, 1.5, (70, 2))
    ]
    mean, log_sd = np.meshgrid(np.linspace(0, 6, 60), np.linspace(-1.2, 2, 60))
    mean, sd = mean.ravel(), np.exp(log_sd.ravel())
    records = np.array([(a.value, a.low, a.high) for a in answers]).T[..., None]
    logs = compute_answer_logpdf(*records, mean, sd, epsilon).sum(axis=0)
    logs += stats.norm.logpdf(mean, 1, 5) + stats.invgamma.logpdf(sd**2, 2, scale=3)
    expected = special.softmax(logs + 2 * np.log(sd)) @ np.c_[mean, sd, mean**2, sd**2]

    estimates = []
    for seed in range(8):
        collector = AdaptiveTruncationSMC(
            epsilon,
            filter=filter_name,
            n_particles=400,
            mean_prior=(1, 5),
            variance_prior=(2, 3),
            random_state=seed,
        )
        for answer in answers:
            collector.update(answer)
        draws = collector.sample_posterior(4000, random_state=seed)
        estimates.append(np.c_[draws, draws**2].mean(axis=0))
    assert (
        abs(np.mean(estimates, axis=0) - expected) < 4.5 * stats.sem(estimates)
    ).all()


@pytest.mark.parametrize(
    ("mean", "sd", "epsilon"), [(5e4, 1e4, 5), (0.3, 0.01, 5), (-1e6, 1, 1000)]
)
def test_default_prior_covers_parameters_in_any_units(mean, sd, epsilon):
    values = np.random.default_rng(0).normal(mean, sd, 400)
    collector = AdaptiveTruncationSMC(
        epsilon, n_particles=400, noise_seed=1, random_state=2
    )
    low, high = collector.fit(values).credible_interval(0.999).T
    assert ((low < [mean, sd]) & (high > [mean, sd]) & (high - low < sd)).all()


def test_fixed_interval_is_used_for_every_answer():
    collector = AdaptiveTruncationSMC(interval=(20, 80), n_particles=50).fit([50.0] * 5)
    assert collector.history_[:, 1:].tolist() == [[20, 80]] * 5
    assert (collector.privacy_.epsilon, collector.privacy_.neighbors) == (1.0, "local")


@pytest.mark.parametrize("filter_name", ["marginal", "latent"])
@pytest.mark.parametrize("stop", [0, 17])
def test_resumed_stream_equals_the_uninterrupted_stream(tmp_path, filter_name, stop):
    values = np.random.default_rng(0).normal(50, 3, 40)
    uninterrupted, first = (
        AdaptiveTruncationSMC(filter=filter_name, n_particles=60, random_state=1)
        for _ in "ab"
    )
    feed_answers(uninterrupted, values, Respondent(noise_seed=2))
    respondent = Respondent(noise_seed=2)
    pending = feed_answers(first, values[:stop], respondent).next_interval()
    first.sample_posterior(5)
    first.save(tmp_path / "stream.json")
    resumed = AdaptiveTruncationSMC.load(tmp_path / "stream.json")
    assert resumed.next_interval() == pending
    feed_answers(resumed, values[stop:], respondent)
    np.testing.assert_array_equal(resumed.history_, uninterrupted.history_)
    np.testing.assert_array_equal(
        resumed.credible_interval(), uninterrupted.credible_interval()
    )


def test_invalid_answer_raises_and_leaves_the_state_unchanged(tmp_path):
    collector = AdaptiveTruncationSMC(n_particles=50, interval=(0, 1))
    with pytest.raises(ValueError, match="next_interval"):
        collector.update(0.5)
    valid = Respondent().answer(0.5, collector.next_question().to_json())
    collector.update(valid.to_json()).next_interval()
    collector.save(tmp_path / "before")
    for invalid in (
        np.nan,
        np.inf,
        10**400,
        None,
        True,
        "0.5",
        [0.5],
        1j,
        987654321.0,
        valid,
        Answer(0, 1, 2.0, 0.5),
        Question(0, 1, 1.0).to_json(),
    ):
        with pytest.raises(ValueError, match="nswer") as caught:
            collector.update(invalid)
        assert "987654321" not in str(caught.value)
    collector.save(tmp_path / "after")
    assert (tmp_path / "before").read_text() == (tmp_path / "after").read_text()
    assert collector.update(np.float32(0.5)).n_answers_ == 2


def test_late_answer_keeps_the_pending_interval():
    collector = AdaptiveTruncationSMC(n_particles=50)
    pending = collector.next_interval()
    collector.update(Respondent().answer(1.0, (0, 2))).update(pending[0])
    assert collector.history_[:, 1:].tolist() == [[0, 2], list(pending)]


def test_noise_seed_gives_infinite_epsilon_and_is_not_saved(tmp_path):
    seeded = AdaptiveTruncationSMC(n_particles=50, noise_seed=987654321).fit([1.0, 2.0])
    seeded.save(tmp_path / "stream")
    assert "987654321" not in (tmp_path / "stream").read_text()
    assert AdaptiveTruncationSMC.load(tmp_path / "stream").privacy_.epsilon == np.inf
    first, second = (
        AdaptiveTruncationSMC(n_particles=50, random_state=0).fit([1.0]) for _ in "ab"
    )
    assert first.history_[0, 0] != second.history_[0, 0]


def test_respondent_enforces_its_epsilon_and_clips():
    with pytest.raises(ValueError, match="epsilon=50"):
        Respondent(1.0).answer(3.0, Question(0, 10, 50.0))
    with pytest.raises(ValueError, match="low < high"):
        Respondent().answer(3.0, (2, 2))
    respondent = Respondent(2.0, noise_seed=0)
    sizes = [abs(respondent.answer(1e9, (0, 10)).value - 10) for _ in range(1000)]
    assert np.mean(sizes) == pytest.approx(5, rel=4 / 1000**0.5)


@pytest.mark.parametrize(
    "settings",
    [
        {"epsilon": -1},
        {"filter": "kalman"},
        {"filter": "latent", "epsilon": np.inf},
        {"filter": "latent", "n_particles": 100_000},
        {"n_particles": 3},
        {"interval": (3, 1)},
        {"criterion": "sd"},
        {"mean_prior": (0, 0)},
        {"variance_prior": 1},
    ],
)
def test_invalid_parameter_is_named_in_the_error(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        AdaptiveTruncationSMC(**settings).fit(np.zeros(300))


def test_parameters_cannot_change_in_a_running_stream():
    collector = AdaptiveTruncationSMC(n_particles=50).fit([1.0])
    with pytest.raises(ValueError, match="changed"):
        collector.set_params(epsilon=2.0).next_interval()
