"""GaussianSynthesizer: closed forms, coverage, containers, errors and its file."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

from sksynthbayes import (
    BayesianLinearRegression,
    BudgetExceededError,
    Categorical,
    GaussianSynthesizer,
    MixturePosteriorEstimator,
    NoiseDominatesWarning,
    Numeric,
    PrivacyBudget,
    UnmeasuredMarginalWarning,
    load_release,
)
from sksynthbayes.mcmc import noisy_covariance
from sksynthbayes.mcmc.diagnostics import Diagnostics
from tests.test_sklearn_checks import DeclaredDomainMixin

IGNORE_NOISE_WARNING = pytest.mark.filterwarnings(
    "ignore::sksynthbayes.NoiseDominatesWarning"
)
# For tests of output format, on noise-dominated tables that need long chains.
SHORT_CHAINS = pytest.mark.usefixtures("short_chains")
SMALL_TABLE = np.array([[0.3], [2.9], [-1.2], [4.4], [1.0], [1.7], [0.1], [3.3]])
COVARIANCE = np.array([[1.0, 0.7, 0.5], [0.7, 1.0, 0.9], [0.5, 0.9, 1.5]])


@pytest.fixture(scope="class")
def short_chains():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(noisy_covariance, "_THINNINGS", (1,))
        monkeypatch.setattr(
            noisy_covariance, "compute_diagnostics", lambda _: Diagnostics(1, 1e3)
        )
        yield


def make_correlated_table(n_rows, seed=0):
    rng = np.random.default_rng([seed, 1])
    return rng.multivariate_normal([0, 10, -5], COVARIANCE, n_rows)


def make_labelled_table(n_rows=8000):
    rng = np.random.default_rng(0)
    is_b = rng.random(n_rows) < 0.3
    X = np.where(
        is_b[:, None], 2 * make_correlated_table(n_rows), make_correlated_table(n_rows)
    )
    return pd.DataFrame(X, columns=[*"uvw"]), pd.Series(np.where(is_b, "b", "a"))


def draw_first_rows(synthesizer, n_datasets=1000):
    """Return independent draws from the posterior predictive."""
    return np.vstack([*synthesizer.sample_datasets(n_datasets, 1, random_state=0)])


def get_conjugate_predictive(name):
    """Return settings, and their textbook predictive (Gelman et al., BDA3, ch. 2-3)."""
    n, mean, squares = (
        len(SMALL_TABLE),
        SMALL_TABLE.mean(),
        len(SMALL_TABLE) * SMALL_TABLE.var(),
    )
    if name == "flat":
        return {}, stats.t(n - 1, mean, (squares / (n - 1) * (1 + 1 / n)) ** 0.5)
    if name == "known variance":
        precision = 1 / 0.5 + n / 4  # The prior is N(-3, 0.5).
        law = stats.norm(
            (-3 / 0.5 + n * mean / 4) / precision, (4 + 1 / precision) ** 0.5
        )
        return {"known_variance": 4, "prior_mean": -3, "prior_count": 8}, law
    if name == "known mean":
        scale = (2 * 9 + ((SMALL_TABLE + 1) ** 2).sum()) / (2 + n)
        law = stats.t(2 + n, -1, scale**0.5)
        return {"known_mean": -1, "prior_variance": 9, "prior_dof": 2}, law
    scale = (2 * 9 + squares + 4 * n / (4 + n) * (mean + 3) ** 2) / (2 + n)
    law = stats.t(2 + n, (n * mean - 12) / (4 + n), (scale * (1 + 1 / (4 + n))) ** 0.5)
    return {
        "prior_mean": -3,
        "prior_count": 4,
        "prior_variance": 9,
        "prior_dof": 2,
    }, law


@pytest.mark.parametrize("name", ["flat", "known variance", "known mean", "both"])
def test_without_privacy_rows_follow_the_conjugate_predictive(name):
    model, law = get_conjugate_predictive(name)
    rows = draw_first_rows(GaussianSynthesizer(np.inf, **model).fit(SMALL_TABLE))
    assert stats.kstest(rows[:, 0], law.cdf).pvalue > 1e-3


def test_without_privacy_every_projection_is_student():
    X, direction = make_correlated_table(8), np.array([1.0, -2.0, 0.5])
    along = X @ direction
    law = stats.t(7, along.mean(), along.std(ddof=1) * (1 + 1 / 8) ** 0.5)
    rows = draw_first_rows(GaussianSynthesizer(np.inf).fit(X))
    assert stats.kstest(rows @ direction, law.cdf).pvalue > 1e-3


def compute_estimates(rows):
    """Return the means, the variances, and the last column's slopes."""
    covariance = np.atleast_2d(np.cov(rows.T))
    slopes = np.linalg.solve(covariance[:-1, :-1], covariance[:-1, -1])
    return np.r_[rows.mean(axis=0), covariance.diagonal(), slopes]


def compute_z_scores(draw_table, truth, n_repeats, **settings):
    """Return errors in posterior sds, with the sampling error of the real table."""
    scores = []
    for seed in range(n_repeats):
        fitted = GaussianSynthesizer(noise_seed=seed, random_state=seed, **settings)
        fitted.fit(draw_table(seed))
        found = [*map(compute_estimates, fitted.sample_datasets(25, 20_000))]
        scores.append((np.mean(found, axis=0) - truth) / np.std(found, axis=0, ddof=1))
    return np.array(scores)


def assert_calibrated(scores):
    # A score is √(1 + 1/25) times t with 24 degrees of freedom.
    covered = (np.abs(scores) < stats.t.ppf(0.975, 24) * 1.04**0.5).sum(axis=0)
    assert stats.binom.cdf(covered.min(), len(scores), 0.95) > 1e-3
    assert (np.abs(scores.mean(axis=0)) < 4 / len(scores) ** 0.5).all()
    assert scores.std() > 0.6


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "neighbors": "add-remove",
            "domain": dict.fromkeys(range(3), Numeric(-1e3, 1e3)),
        },
    ],
    ids=["learned", "loose bounds"],
)
def test_private_intervals_cover_means_variances_and_slopes(settings):
    slopes = np.linalg.solve(COVARIANCE[:2, :2], COVARIANCE[:2, 2])
    truth = np.r_[0, 10, -5, COVARIANCE.diagonal(), slopes]
    assert_calibrated(
        compute_z_scores(
            lambda s: make_correlated_table(6000, s), truth, 20, **settings
        )
    )


@pytest.mark.slow
@IGNORE_NOISE_WARNING
@pytest.mark.parametrize("domain", [None, {0: Numeric(0, 500)}])
def test_clipping_a_heavy_tail_leaves_the_mean_covered(domain):
    def make_lognormal_table(seed):
        return np.random.default_rng([seed, 1]).lognormal(size=(5000, 1))

    assert_calibrated(
        compute_z_scores(make_lognormal_table, np.exp(0.5), 20, domain=domain)[:, :1]
    )


@pytest.mark.slow
def test_heavy_tail_leaves_the_variance_covered():
    is_covered = []
    for seed in range(12):
        X = np.random.default_rng([seed, 1]).lognormal(size=(5000, 1))
        synthesizer = GaussianSynthesizer(noise_seed=seed, random_state=seed).fit(X)
        variances = [rows.var() for rows in synthesizer.sample_datasets(100)]
        low, high = np.quantile(variances, [0.025, 0.975])
        is_covered.append(low < np.e * (np.e - 1) < high)
    assert sum(is_covered) >= 10  # At a coverage of 0.95, fewer has probability 0.02.


def test_variance_is_preserved_when_rows_span_their_bounds():
    X = np.random.default_rng(0).integers(2, size=(20_000, 1))
    synthesizer = GaussianSynthesizer(
        10.0, domain={0: Numeric(0, 1)}, noise_seed=0, random_state=0
    )
    rows = synthesizer.fit(X).sample(200_000, random_state=0)
    assert rows.var() == pytest.approx(0.25, rel=4 * (2 / len(X)) ** 0.5)


@IGNORE_NOISE_WARNING
def test_error_falls_to_that_of_the_real_table():
    X, spreads = make_correlated_table(5000), []
    for epsilon in (0.3, 3.0, 1000.0):
        domain = dict.fromkeys(range(3), Numeric(-15, 15))
        fitted = GaussianSynthesizer(
            epsilon, domain=domain, noise_seed=0, random_state=0
        ).fit(X)
        means = fitted.release_.posterior.means[:, 0]
        spreads.append(np.sqrt(((means - X.mean(axis=0)) ** 2).mean()))
    assert spreads[0] > 3 * spreads[1] > 9 * spreads[2]
    assert spreads[2] < 0.2 / len(X) ** 0.5


@pytest.mark.parametrize("epsilon", [3.0, np.inf])
@pytest.mark.parametrize("codes", [None, {"a": 0, "b": 7}], ids=["text", "integers"])
def test_each_class_has_its_own_gaussian(epsilon, codes):
    X, y = make_labelled_table()
    y = y.map(codes) if codes else y
    synthesizer = GaussianSynthesizer(epsilon, noise_seed=0, random_state=0).fit(X, y)

    def compute_class_statistics(table):
        groups = table.groupby("target")
        return np.r_[
            np.ravel(groups.mean()), np.ravel(groups.cov()), groups.size() / len(table)
        ]

    tables = synthesizer.sample_datasets(30, random_state=0)
    found, real = (
        np.array([*map(compute_class_statistics, tables)]),
        compute_class_statistics(X.assign(target=y)),
    )
    assert tables[0]["target"].dtype == y.dtype
    assert (np.abs(found.mean(axis=0) - real) < 4 * found.std(axis=0)).all()
    assert (found.std(axis=0) < 0.1 + 0.25 * np.abs(real)).all()


def test_integer_target_with_many_values_is_a_number():
    X = make_correlated_table(5000)
    synthesizer = GaussianSynthesizer(noise_seed=0, random_state=0).fit(
        X, (20 * X[:, 0]).astype(int)
    )
    assert isinstance(synthesizer.domain_["target"], Numeric)


@IGNORE_NOISE_WARNING
@pytest.mark.parametrize("epsilon", [1.0, np.inf])
def test_empty_and_single_row_classes_stay_rare_and_finite(epsilon):
    X, y = make_labelled_table(4000)
    y[0] = "c"
    synthesizer = GaussianSynthesizer(
        epsilon, domain={"target": [*"abcd"]}, noise_seed=0
    )
    rows = synthesizer.fit(X, y).sample(100_000, random_state=0)
    assert rows["target"].isin(["c", "d"]).mean() < 0.05
    assert np.isfinite(rows[[*"uvw"]]).all(axis=None)


def test_default_mixture_classifies_from_class_moments():
    X, y = make_labelled_table()
    mixture = MixturePosteriorEstimator(
        synthesizer=GaussianSynthesizer(noise_seed=0, random_state=0),
        n_datasets=5,
        size_ratio=1,
    )
    assert mixture.fit(X, y).score(X, y) > 0.99
    assert mixture.unmeasured_marginals_ == []


def test_interaction_warns_and_has_wide_interval():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    X[:, 0] += X[:, 1] * X[:, 2]
    products = PolynomialFeatures(interaction_only=True, include_bias=False)
    mixture = MixturePosteriorEstimator(
        make_pipeline(products, BayesianLinearRegression()),
        size_ratio=1,
        random_state=0,
    )
    with pytest.warns(UnmeasuredMarginalWarning):
        mixture.fit_synthetic(GaussianSynthesizer(np.inf).fit(X), [1, 2], target=0)
    slope, interaction = mixture.credible_interval()[2:4]
    assert interaction[0] < -1 < 1 < interaction[1]
    assert np.ptp(slope) < 0.3


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("epsilon", [2.0, np.inf])
def test_containers_dates_and_offsets_round_trip(container, epsilon, tmp_path):
    X = make_correlated_table(8000)
    table = pd.DataFrame(
        {
            "small": X[:, 0].astype("float32"),
            "far": 1e9 + X[:, 1],
            "count": np.round(100 + 10 * X[:, 2]).astype("uint8"),
            "when": pd.Timestamp("2020-06-01") + pd.to_timedelta(X[:, 0] * 30, "D"),
            "flag": X[:, 0] > X[:, 1] - 10,
        }
    )
    given = container(table)
    GaussianSynthesizer(epsilon, noise_seed=0, random_state=0).fit(given).save(
        tmp_path / "release"
    )
    rows = load_release(tmp_path / "release").sample(random_state=0)
    assert type(rows) is type(given)
    rows = rows.to_pandas() if isinstance(rows, pl.DataFrame) else rows
    assert rows.dtypes.to_dict() == table.dtypes.to_dict() | {"count": float}
    for name in ["small", "far", "count", "when"]:
        assert abs(rows[name].mean() - table[name].mean()) < 0.3 * table[name].std()
        assert 0.7 < rows[name].std() / table[name].std() < 1.4


@IGNORE_NOISE_WARNING
@SHORT_CHAINS
@settings(max_examples=15)
@given(
    st.integers(1, 3),
    st.sampled_from([2, 30, 3000]),
    st.sampled_from([0.0, 1e-6, 1e6]),
    st.sampled_from([0.1, 100.0, np.inf]),
    st.sampled_from(["replace", "add-remove"]),
)
def test_any_small_table_round_trips(tmp_path_factory, size, n, scale, epsilon, unit):
    path = tmp_path_factory.mktemp("gaussian") / "release"
    synthesizer = GaussianSynthesizer(
        epsilon, domain="observed", neighbors=unit, noise_seed=0, random_state=0
    )
    synthesizer.fit(scale * make_correlated_table(n)[:, :size]).save(path)
    rows = synthesizer.sample(5, random_state=0)
    assert rows.shape == (5, size)
    assert np.isfinite(rows).all()
    assert load_release(path).privacy_ == synthesizer.privacy_
    np.testing.assert_array_equal(load_release(path).sample(5, random_state=0), rows)


def test_wide_small_table_warns_that_noise_dominates():
    domain = dict.fromkeys(range(3), Numeric(-20, 20))
    with pytest.warns(NoiseDominatesWarning):
        fitted = GaussianSynthesizer(domain=domain, noise_seed=0, random_state=0).fit(
            make_correlated_table(40)
        )
    assert "noise dominates" in str(fitted.privacy_)


def test_unconverged_chains_warn(monkeypatch):
    monkeypatch.setattr(noisy_covariance, "_THINNINGS", (1,))
    monkeypatch.setattr(
        noisy_covariance, "compute_diagnostics", lambda _: Diagnostics(2, 9)
    )
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        GaussianSynthesizer(noise_seed=0, random_state=0).fit(
            make_correlated_table(6000)
        )


def test_release_keeps_no_rows():
    X = make_correlated_table(50_000)
    assert len(pickle.dumps(GaussianSynthesizer(np.inf).fit(X))) < X.nbytes / 100


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"u": np.nan}, {}, "'u' contains NaN"),
        ({"v": np.inf}, {}, "'v' contains NaN or infinity"),
        ({"p": "x", "q": True}, {}, r"\['p', 'q'\] are categorical"),
        ({"p": 1}, {"domain": {"p": range(200)}}, "'p' has 200 classes"),
        ({}, {"known_mean": [0, 1]}, "known_mean"),
        ({}, {"known_mean": 0, "known_variance": 1}, "nothing to infer"),
        ({}, {"prior_dof": -1}, "prior_dof"),
        ({}, {"epsilon": 0}, "epsilon"),
        ({}, {"epsilon": 0.01}, "too few samples to learn the domain"),
    ],
)
def test_invalid_input_is_rejected_before_any_budget_is_spent(
    change, settings, message
):
    budget, X = PrivacyBudget(1.0, 1e-9), make_labelled_table(4000)[0]
    with pytest.raises(ValueError, match=message):
        GaussianSynthesizer(budget=budget, **settings).fit(X.assign(**change))
    GaussianSynthesizer(budget=budget, domain="observed").fit(X[["u"]])
    with pytest.raises(BudgetExceededError):
        GaussianSynthesizer(budget=budget).fit(X)


@parametrize_with_checks([GaussianSynthesizer(np.inf)])
def test_sklearn_checks_pass_without_privacy(estimator, check):
    check(estimator)


class DeclaredGaussianSynthesizer(DeclaredDomainMixin, GaussianSynthesizer):
    max_level_count = 0


@pytest.mark.slow
@IGNORE_NOISE_WARNING
@SHORT_CHAINS
@parametrize_with_checks([DeclaredGaussianSynthesizer()])
def test_sklearn_checks_pass_with_private_defaults(estimator, check):
    check(estimator)


@pytest.mark.slow
@IGNORE_NOISE_WARNING
@SHORT_CHAINS
@parametrize_with_checks([GaussianSynthesizer(domain="observed")])
def test_sklearn_checks_pass_with_observed_domain(estimator, check):
    check(estimator)


@pytest.mark.parametrize("dtype", ["int64", "Int64", "float64"])
@pytest.mark.parametrize("n_common", [0, 1500])
def test_unpublished_classes_warn_and_do_not_bias_numbers(dtype, n_common):
    labels = np.r_[np.zeros(n_common), np.arange(n_common, 3000)]
    x = np.random.default_rng(0).normal(2, 1, 3000)
    table = pd.DataFrame({"x": x, "label": pd.array(labels, dtype=dtype)})
    domain = {"x": Numeric(-3, 7), "label": Categorical()}
    synthesizer = GaussianSynthesizer(domain=domain, noise_seed=0, random_state=0)
    with pytest.warns(NoiseDominatesWarning, match="'label' have values too rare"):
        rows = synthesizer.fit(table).sample()
    assert rows.dtypes.equals(table.dtypes)
    assert (rows["x"].mean(), rows["x"].std()) == pytest.approx((2, 1), abs=0.25)
