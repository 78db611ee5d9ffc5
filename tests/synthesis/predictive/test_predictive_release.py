"""Releases with marginals="target", against the populations that generated the rows."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.linear_model import Ridge

from sksynthbayes import (
    BayesianAdditiveClassifier,
    BayesianAdditiveRegressor,
    BayesianLogisticRegression,
    Description,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    Numeric,
    PrivacyBudget,
    ReleaseFileError,
    UnmeasuredMarginalWarning,
    check_model,
    load_release,
)
from sksynthbayes.mixture._private_data import _should_measure_target
from sksynthbayes.synthesis.predictive._rounds import choose_directions
from sksynthbayes.synthesis.predictive._scores import ClassScore

N_ROWS = 20_000
DOMAIN = {"x": Numeric(-4, 4), "copy": Numeric(-4, 4), "group": ["a", "b", "c"]}
FIXTURE = Path(__file__).parents[1] / "fixtures" / "predictive-v3.release"


def make_features(n_rows, seed):
    """Return features, and a predictor that ignores `copy`, which is close to `x`."""
    rng = np.random.default_rng(seed)
    x, group = rng.normal(size=n_rows), rng.integers(3, size=n_rows)
    copy = 0.9 * x + rng.normal(0, 0.44, n_rows)
    X = pd.DataFrame({"x": x, "copy": copy, "group": np.take(DOMAIN["group"], group)})
    return X, np.tanh(1.5 * x) + (group - 1) / 2


def fit_mixture(estimator, X, y):
    synthesizer = NoiseAwareSynthesizer(2, domain=DOMAIN, noise_seed=0)
    mixture = MixturePosteriorEstimator(
        estimator, synthesizer, n_datasets=10, random_state=0
    )
    return mixture.fit(X, y)


@pytest.fixture(scope="module")
def classifier():
    X, predictor = make_features(N_ROWS, 0)
    y = np.random.default_rng(1).random(N_ROWS) < expit(2 * predictor)
    return fit_mixture(BayesianAdditiveClassifier(), X, pd.Series(y, name="y"))


def test_probabilities_are_accurate_and_their_intervals_cover(classifier):
    X, predictor = make_features(300, 2)
    expected = expit(2 * predictor)
    # Without privacy, 12 effective parameters give 0.4 * sqrt(12 / 20,000) = 0.01.
    assert np.std(classifier.predict_proba(X)[:, 1] - expected) < 0.025
    lower, upper = classifier.predict_interval(X, 0.95)[:, 1].T
    # The rows share about 12 errors, of which two may miss.
    assert np.mean((lower <= expected) & (expected <= upper)) > 0.8
    assert np.mean(upper - lower) < 0.12
    assert np.argsort(classifier.feature_importances_).tolist() == [1, 2, 0]
    effect = classifier.summarize_effect("group")
    assert (abs(effect["mean"] - [-1, 0, 1]) < 4 * effect["sd"]).all()


def test_skewed_outcomes_are_covered_in_each_fifth(tmp_path):
    def draw_rows(n_rows, seed):
        X, predictor = make_features(n_rows, seed)
        noise = np.random.default_rng(seed + 10).normal(0, 0.3, n_rows)
        return X, pd.Series(100 * np.exp(predictor + noise), name="y"), predictor

    mixture = fit_mixture(BayesianAdditiveRegressor(), *draw_rows(N_ROWS, 3)[:2])
    X, y, predictor = draw_rows(2000, 4)
    predictions = mixture.predict(X)
    expected = 100 * np.exp(predictor + 0.3**2 / 2)
    assert np.mean(np.log(predictions / expected) ** 2) ** 0.5 < 0.06
    lower, upper = mixture.predict_interval(X, 0.9).T
    coverages = y.between(lower, upper).groupby(pd.qcut(predictions, 5)).mean()
    np.testing.assert_allclose(coverages, 0.9, atol=0.05)  # 3.3 standard errors.

    mixture.synthesizer_.save(tmp_path / "release")
    pd.testing.assert_frame_equal(
        load_release(tmp_path / "release").sample(50, 0),
        mixture.synthesizer_.sample(50, 0),
    )


def test_unmeasured_interactions_vary_but_keep_the_probabilities(classifier):
    posterior, rng = (
        classifier.synthesizer_.release_.posterior,
        np.random.default_rng(0),
    )
    means = []
    for terms in ([(0, 3)], [(0, 2, 3)]):
        sampler = posterior.make_sampler((0, 2, 3), terms)
        tables = [pd.DataFrame(sampler.draw_rows(i, 2000, rng)) for i in range(15)]
        means.append([t.query("x > 0 and group == 'c'")["y"].mean() for t in tables])
    assert np.std(means[1]) > 1.5 * np.std(means[0])
    assert np.mean(means[1]) == pytest.approx(np.mean(means[0]), abs=np.std(means[1]))


def test_other_analyses_of_the_release_are_refused(classifier):
    release = classifier.synthesizer_.release_
    with pytest.raises(ValueError, match="only to predict 'y'"):
        MixturePosteriorEstimator(Description(["x"])).fit_synthetic(release)
    with pytest.raises(ValueError, match="only to predict 'y'"):
        MixturePosteriorEstimator().fit_synthetic(release, target="group")
    with pytest.warns(UnmeasuredMarginalWarning, match="only to predict 'y'"):
        release.sample_datasets(2, 10)[0]
    with pytest.raises(ValueError, match="cannot be simulated"):
        check_model(release)


@pytest.mark.parametrize(
    ("parameters", "has_target", "message"),
    [
        ({}, False, "needs y"),
        ({"impossible": [{"group": "a", "y": True}]}, True, "support impossible"),
        ({"analyses": [Description(["x"])]}, True, "support analyses"),
        ({"domain": {"x": [*range(500)], "y": [*range(10)]}}, True, "the limit is"),
    ],
)
def test_unsupported_settings_spend_no_budget(parameters, has_target, message):
    X, budget = pd.DataFrame({"x": [0, 1] * 500, "group": "a"}), PrivacyBudget(1, 1e-6)
    synthesizer = NoiseAwareSynthesizer(marginals="target", budget=budget, **parameters)
    with pytest.raises(ValueError, match=message):
        synthesizer.fit(X, X["x"].rename("y") if has_target else None)
    assert budget.spent_epsilon == 0


@pytest.mark.parametrize(
    ("estimator", "parameters", "expected"),
    [
        (BayesianAdditiveRegressor(), {"epsilon": 3}, True),
        (BayesianAdditiveRegressor(), {"marginals": ["auto"]}, False),
        (BayesianAdditiveRegressor(), {"impossible": [{"x": 1}]}, False),
        (None, {}, False),
        (Ridge(), {}, False),
        (BayesianLogisticRegression(), {}, False),
    ],
)
def test_mixture_measures_the_target_unless_configured(estimator, parameters, expected):
    synthesizer = NoiseAwareSynthesizer(**parameters)
    assert _should_measure_target(synthesizer, estimator) == expected


def test_fixture_opens_with_its_effect_and_corruption_is_reported(tmp_path):
    release = load_release(FIXTURE)  # y was 10 * (x == "b") plus standard normal noise.
    means = release.sample(2000, 0).groupby("x")["y"].mean()
    np.testing.assert_allclose(means, [0, 10], atol=0.5)
    posterior = release.posterior
    copula = dataclasses.replace(posterior.copula, orders=[np.array([0, 7])])
    corrupt = dataclasses.replace(posterior, copula=copula)
    dataclasses.replace(release, posterior=corrupt).save(tmp_path / "release")
    with pytest.raises(ReleaseFileError, match="does not match its columns"):
        load_release(tmp_path / "release")


def test_water_filling_matches_numerical_optimisation():
    variances, precision = np.array([4.0, 1.0, 0.5, 0.01]), 5.0
    directions = choose_directions(np.diag(variances), np.eye(4), precision)
    best = minimize(
        lambda logs: np.sum(1 / (1 / variances + precision * softmax(logs))),
        np.zeros(4),
        tol=1e-9,
    )
    np.testing.assert_allclose((directions**2).sum(axis=1), softmax(best.x), atol=1e-3)


def test_class_residuals_fill_the_unit_ball_with_the_stated_mean_and_slope():
    score, rng = ClassScore(4), np.random.default_rng(0)
    pilot, predictor = rng.normal(0, 2, (2, 5, 3))
    residuals = np.array(
        [score.compute_residuals(pilot, np.full(5, k)) for k in range(4)]
    )
    np.testing.assert_allclose(np.linalg.norm(residuals, axis=2).max(axis=0), 1)
    np.testing.assert_allclose(
        np.einsum("nk,knm->nm", score.compute_probabilities(predictor), residuals),
        (score.compute_means(predictor) - score.compute_means(pilot))
        * score.compute_scales(pilot)[:, None],
    )
    step = 1e-6 * rng.normal(size=3)
    change = score.compute_means(predictor + step) - score.compute_means(predictor)
    np.testing.assert_allclose(score.compute_curvature(predictor) @ step, change, 1e-3)


def test_rare_class_with_a_strong_effect_does_not_diverge():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(N_ROWS) < 0.03})
    y = pd.Series(rng.random(N_ROWS) < np.where(X["x"], 0.6, 0.005), name="y")
    synthesizer = NoiseAwareSynthesizer(4, marginals="target", noise_seed=0).fit(X, y)
    rows = synthesizer.sample(N_ROWS, 0, point_estimate=True)
    # The two shares have sampling errors of 0.0007 and 0.03.
    errors = rows.groupby("x")["y"].mean() - [0.005, 0.6]
    assert (errors.abs() < [0.003, 0.12]).all()


def fit_effects(X, y, **parameters):
    """Return the mean and sd of the effects of each feature's levels, by name."""
    synthesizer = NoiseAwareSynthesizer(marginals="target", noise_seed=0, **parameters)
    posterior = synthesizer.fit(X, pd.Series(y, name="y")).release_.posterior
    levels = [level for codec in posterior.basis.codecs for level in codec.levels]
    effects = {"mean": posterior.effects.mean[1:], "sd": posterior.effects.sd[1:]}
    return pd.DataFrame(effects, levels)


def test_effects_that_no_row_separates_stay_uncertain():
    rng = np.random.default_rng(0)
    codes, other = rng.integers(4, size=(2, 2 * N_ROWS))
    X = pd.DataFrame({"a": codes, "copy": codes + 4, "other": other + 8})
    y = rng.random(len(X)) < expit(codes - 1.5 + (other - 1.5) / 2)
    domain = {name: sorted({*column.tolist()}) for name, column in X.items()}
    sds = fit_effects(X, y, epsilon=2, domain=domain)["sd"]
    # Only the prior divides the effect between "a" and "copy".
    assert sds[:8].min() > 5 * sds[8:].max()


def test_pooled_level_is_as_uncertain_as_the_levels_differ():
    rng = np.random.default_rng(0)
    codes = rng.integers(5, size=N_ROWS)
    names = np.where(codes < 4, codes, 4 + np.arange(N_ROWS) % 2000)
    y = rng.random(N_ROWS) < expit(np.array([-1, 1, -1, 1, 0])[codes])
    effects = fit_effects(pd.DataFrame({"x": [f"n{k}" for k in names]}), y)
    assert effects.loc["<other>", "sd"] == pytest.approx(0.8**0.5, abs=0.15)
    assert effects["sd"].drop("<other>").max() < 0.1


def test_unpublished_missing_values_are_not_counted_as_the_commonest_level():
    rng = np.random.default_rng(0)
    codes = rng.choice(4, N_ROWS, p=[0.28, 0.24, 0.24, 0.24])
    X = pd.DataFrame({"x": np.take([*"abcd"], codes)})
    y = pd.Series(rng.random(N_ROWS) < np.where(codes, 0.5, 0.002), name="y")
    X.loc[:119, "x"], y[:120] = None, True
    synthesizers = (
        NoiseAwareSynthesizer(marginals="target", noise_seed=seed) for seed in range(6)
    )
    rows = pd.concat(
        s.fit(X, y).sample(N_ROWS, 0, point_estimate=True) for s in synthesizers
    )
    assert rows["x"].notna().all()
    # The share is 0.008 if the 120 rows are spread evenly, and 0.023 if they are "a".
    # Its error is about 0.002.
    assert rows.groupby("x")["y"].mean()["a"] < 0.0155
