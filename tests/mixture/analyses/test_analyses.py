"""Mixtures of regressions, descriptions and estimands."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from sksynthbayes import (
    Categorical,
    Description,
    Estimand,
    GaussianSynthesizer,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    NoiseDominatesWarning,
    Numeric,
    PrivacyBudget,
    Regression,
    UnmeasuredMarginalWarning,
    check_calibration,
)
from sksynthbayes.domain.expressions import Expression
from tests.analysis.tables import make_survey

TABLE = make_survey(800)
LEVELS = make_survey(20_000)[["smoker", "region", "member"]]
DOMAIN = {
    "smoker": ["no", "yes"],
    "region": Categorical(["west", "south"], other="<other>"),
    "member": [0, 1],
}
M = 60
SD_TOLERANCE = 3.5 / np.sqrt(2 * M)  # Relative to an sd between M data sets.


def compute_median_ratio(table):
    medians = table.groupby("smoker")["wage"].median()
    return medians["yes"] / medians["no"]


def fit_mixture(analysis, source, n_datasets=M, **options):
    mixture = MixturePosteriorEstimator(analysis, n_datasets=n_datasets, random_state=0)
    return mixture.set_params(**options).fit_synthetic(source)


def assert_same_posterior(summary, expected):
    assert summary.index.equals(expected.index)
    errors = (summary["mean"] - expected["mean"]) / expected["sd"]
    assert errors.abs().max() < 4 / np.sqrt(M)
    assert_allclose(summary["sd"], expected["sd"], rtol=SD_TOLERANCE)


@pytest.fixture(scope="module")
def exact_release():
    return NoiseAwareSynthesizer(np.inf).fit(TABLE).release_


@pytest.fixture(scope="module")
def noisy_release():
    return NoiseAwareSynthesizer(1, domain=DOMAIN, noise_seed=0).fit(LEVELS).release_


@pytest.mark.parametrize(
    "analysis",
    [
        Regression("log(wage) ~ age + I(age**2) + region", where="exposure > 1"),
        Regression("smoker ~ age * member", "binomial"),
        Regression("visits ~ region + offset(log(exposure))", "poisson"),
        Regression("region ~ age", "multinomial"),
        Regression("health ~ age + smoker", "ordinal"),
        Description(["region", "is_urban"], by="smoker"),
        Estimand(compute_median_ratio, ["wage", "smoker"]),
    ],
    ids=lambda analysis: getattr(analysis, "family", type(analysis).__name__),
)
def test_without_privacy_sampling_error_is_counted_once(exact_release, analysis):
    mixture, real = fit_mixture(analysis, exact_release), clone(analysis).fit(TABLE)
    if isinstance(analysis, Estimand):  # A median's bootstrap mean is not the median.
        expected = real.summary(function=lambda draws: draws)
    else:
        expected = real.summary()
    assert_same_posterior(mixture.summary(), expected)


def test_effects_and_predictions_match_the_real_fit(exact_release):
    analysis = Regression("visits ~ age + region", "poisson")
    mixture, real = fit_mixture(analysis, exact_release), clone(analysis).fit(TABLE)
    assert_same_posterior(mixture.marginal_effects(), real.marginal_effects())
    assert_allclose(mixture.predict(TABLE), real.predict(TABLE), rtol=0.05)
    intervals = [own.predict_interval(TABLE[:50]) for own in (mixture, real)]
    assert np.abs(np.subtract(*intervals)).mean() < 0.3
    uncertainty = mixture.predict_uncertainty(TABLE[:5])
    assert (uncertainty.within < uncertainty.between / 50).all()


def test_effects_carry_the_uncertainty_of_the_covariates(exact_release):
    # The coefficients are exact, so only the mean age is uncertain.
    mixture = fit_mixture(Regression("I(age**2) ~ poly(age, 2)"), exact_release)
    effect = mixture.marginal_effects().loc["age"]
    assert_allclose(effect["sd"], 2 * TABLE["age"].sem(), rtol=SD_TOLERANCE)


def test_data_sets_share_the_state_of_transforms(exact_release):
    mixture = fit_mixture(Regression("age ~ center(age)"), exact_release, 5)
    assert mixture.summary()["sd"].max() < 1e-6


def test_quartiles_and_thresholds_are_resolved_within_cells():
    table = pd.DataFrame({"x": np.random.default_rng(0).random(40_000)})
    release = (
        NoiseAwareSynthesizer(np.inf, domain={"x": Numeric(0, 1)}).fit(table).release_
    )
    (codec,) = release.schema.codecs
    width = codec.widths[5]
    cut = codec.centres[5] + width / 100  # At its centre, the whole cell is below it.
    share = fit_mixture(Regression(f"I(x > {cut}) ~ 1"), release, 100).summary().iloc[0]
    assert 3 * share["mc_error"] < width / 4
    assert abs(share["mean"] - (table["x"] > cut).mean()) < width / 4
    medians = fit_mixture(Description("x"), release, 10).component_draws_[:, 0, 3]
    assert len(set(medians)) == 10
    assert not np.isin(medians, codec.centres).any()


def test_interval_of_a_discrete_median_includes_its_values():
    table = pd.DataFrame({"x": np.repeat([1, 2], [520, 480])})
    release = NoiseAwareSynthesizer(np.inf).fit(table).release_
    mixture = fit_mixture(Description("x"), release, 200)
    median = mixture.summary().loc["median(x)"]
    assert median["lower"] <= 1
    assert median["upper"] >= 2


@pytest.mark.parametrize(
    ("analysis", "parameter"),
    [
        (Regression("smoker ~ region * member", "binomial"), "region[T.south]:member"),
        (
            Regression("smoker ~ region", "binomial", where="member == 1"),
            "region[T.south]",
        ),
        (
            Description("smoker", by="region", where="member == 1"),
            "share(smoker=yes) | region=south",
        ),
    ],
)
def test_unmeasured_interaction_is_wide_and_warns(noisy_release, analysis, parameter):
    with pytest.warns(UnmeasuredMarginalWarning, match="'smoker', 'region', 'member'"):
        mixture = fit_mixture(analysis, noisy_release, 32)
    marginals = [tuple(LEVELS)]
    synthesizer = NoiseAwareSynthesizer(
        1, domain=DOMAIN, marginals=marginals, noise_seed=0
    )
    measured = fit_mixture(analysis, synthesizer.fit(LEVELS), 32)
    assert (mixture.unmeasured_marginals_, measured.unmeasured_marginals_) == (
        marginals,
        [],
    )
    assert mixture.summary()["sd"][parameter] > 4 * measured.summary()["sd"][parameter]


def test_levels_are_in_declared_order_with_the_pooled_one_last():
    domain = DOMAIN | {"region": Categorical(["rest", "west", "south"], other="rest")}
    release = NoiseAwareSynthesizer(np.inf, domain=domain).fit(LEVELS).release_
    names = fit_mixture(Regression("member ~ region"), release, 2).parameter_names_
    assert names.tolist() == ["Intercept", "region[T.south]", "region[T.rest]"]
    with pytest.raises(ValueError, match=r"'north'.*pooled into 'rest'"):
        fit_mixture(Description("member", where="region == 'north'"), release)


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        (Regression("wage ~ age", where="age > 200"), "subgroup is empty"),
        (Regression("log(visits) ~ age"), "synthetic rows.*visits=0.*log1p"),
        (Regression("wage ~ log(age - 19)"), "not finite in [1-9]"),
        (Regression("I(age > 40) ~ age", "binomial"), "perfect separation"),
        (make_pipeline(Regression("wage ~ age")), "not a Pipeline"),
    ],
)
def test_invalid_analyses_of_a_release_are_explained(exact_release, analysis, message):
    with pytest.raises(ValueError, match=message):
        fit_mixture(analysis, exact_release, 4)


def test_rare_undefined_rows_and_rare_separation_warn():
    table = TABLE.assign(age=TABLE["age"].mask(TABLE.index == 0, 0))
    separated = TABLE.assign(smoker=np.where(TABLE["age"] > 40, "yes", "no"))
    with pytest.warns(UserWarning, match="Rows were omitted.*age=0"):
        fit_mixture(Regression("wage ~ log(age)"), [table, TABLE])
    with pytest.warns(NoiseDominatesWarning, match="In 1 of 3 data sets"):
        fit_mixture(Regression("smoker ~ age", "binomial"), [TABLE, separated, TABLE])


def test_class_or_group_that_one_table_lacks_gives_finite_estimates():
    tables = [TABLE[TABLE["health"] != "fair"], TABLE, TABLE]
    ordinal = fit_mixture(Regression("health ~ age", "ordinal"), tables)
    low, high = ordinal.estimators_[0].posterior_mean_[1:]
    assert 0 < high - low < 0.05
    means = fit_mixture(Description("age", by="health"), tables).component_draws_[0, 0]
    assert means[1] in TABLE["age"].to_numpy()


@pytest.mark.parametrize(
    ("analysis", "error_type", "message"),
    [
        (Regression("wage ~ aeg"), ValueError, "Did you mean 'age'"),
        (Regression("wage ~ age +"), ValueError, "is invalid"),
        (Regression("wage ~ log(region)"), ValueError, "requires numbers"),
        (Regression("region ~ age"), ValueError, "one number"),
        (Regression("wage ~ C(smoker, Treatment('y'))"), ValueError, "not a level"),
        (Description("age", where="smoker == 'Yes'"), ValueError, "not a level"),
        (Description("age", where="age + 1"), ValueError, "must be a condition"),
        (Estimand(lambda table: table, ["age"]), ValueError, "must return a number"),
        (Estimand(lambda table: table.gini(), ["age"]), AttributeError, "gini"),
    ],
)
def test_invalid_analysis_spends_no_budget(analysis, error_type, message):
    budget = PrivacyBudget(10)
    synthesizer = NoiseAwareSynthesizer(domain={"smoker": ["no", "yes"]}, budget=budget)
    with pytest.raises(error_type, match=message):
        MixturePosteriorEstimator(analysis, synthesizer).fit(TABLE)
    assert repr(budget) == repr(PrivacyBudget(10))


def test_fit_neither_evaluates_nor_keeps_private_rows(monkeypatch):
    secret = 0.123456789012
    table = pd.DataFrame({"x": np.r_[secret, np.linspace(0, 1, 2999)]})
    analysis, evaluated = Regression("x ~ 1").fit(table), []
    evaluate = Expression.evaluate

    def record_rows(self, rows, state=None):
        evaluated.append(secret in rows["x"].to_numpy())
        return evaluate(self, rows, state)

    monkeypatch.setattr(Expression, "evaluate", record_rows)
    synthesizer = NoiseAwareSynthesizer(domain={"x": Numeric(0, 1)}, noise_seed=0)
    mixture = MixturePosteriorEstimator(analysis, synthesizer, n_datasets=4).fit(table)
    assert set(evaluated) == {False}
    assert np.float64(secret).tobytes() in pickle.dumps(analysis)
    assert np.float64(secret).tobytes() not in pickle.dumps(mixture)


def test_pickled_and_parallel_mixtures_give_the_same_results(noisy_release):
    analysis = Regression("smoker ~ region + member", "binomial")
    mixture = fit_mixture(analysis, noisy_release, 8)
    with parallel_config("threading"):
        parallel = fit_mixture(analysis, noisy_release, 8, n_jobs=2)
    restored = pickle.loads(pickle.dumps(mixture))
    assert parallel.summary().equals(mixture.summary())
    assert restored.marginal_effects().equals(mixture.marginal_effects())
    assert restored.predict_interval(LEVELS[:3]).shape == (3, 2, 2)
    assert restored.classes_.tolist() == ["no", "yes"]
    assert "region[T.south]" in restored.to_arviz().posterior
    with pytest.raises(ValueError, match="names its own columns"):
        mixture.fit_synthetic(noisy_release, ["region"], "smoker")


def test_gaussian_release_keeps_its_continuous_values():
    table = TABLE[["age", "exposure"]].astype(float)
    synthesizer = GaussianSynthesizer(np.inf)
    mixture = MixturePosteriorEstimator(Description("age"), synthesizer, n_datasets=20)
    quartile = mixture.set_params(random_state=0).fit(table).summary().loc["q75(age)"]
    expected = table["age"].mean() + 0.6745 * table["age"].std()
    assert mixture.size_ratio_ == 10
    assert abs(quartile["mean"] - expected) < quartile["sd"]


def test_calibration_check_repeats_an_analysis(noisy_release):
    mixture = fit_mixture(Description("smoker"), noisy_release, 16)
    check = check_calibration(mixture, n_repeats=4, random_state=0)
    assert check.covered[:, -1].mean() >= 0.75
    assert 0.6 < np.median(check.width_ratios) < 2
