"""Weights and groups, in the synthesizer, the mixture and analyses of a real table."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.pipeline import make_pipeline

from sksynthbayes import (
    Description,
    Estimand,
    GaussianSynthesizer,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    NoiseDominatesWarning,
    Numeric,
    PrivacyBudget,
    Regression,
    load_release,
)
from sksynthbayes.domain.validation.survey_design import SurveyDesign
from sksynthbayes.privacy.noise import Noise
from sksynthbayes.privacy.plans.contributions import draw_contributions

N_PEOPLE, N_WAVES = 3000, 4
DOMAIN = {"x": Numeric(0, 3, step=1), "y": [False, True]}


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(N_PEOPLE), N_WAVES)
    is_oversampled = (rng.random(N_PEOPLE) < 0.5)[person]
    x = rng.integers(4, size=len(person))
    propensity = 0.2 + 0.5 * is_oversampled + rng.uniform(-0.2, 0.2, N_PEOPLE)[person]
    y = rng.random(len(person)) < propensity + 0.03 * x
    weight = np.where(is_oversampled, 100.0, 300.0)
    return pd.DataFrame({"x": x, "y": y, "weight": weight, "person": person})


def fit_panel(table, epsilon=2.0, **parameters):
    synthesizer = NoiseAwareSynthesizer(epsilon, noise_seed=0, **parameters)
    return synthesizer.fit(table, sample_weight="weight", groups="person")


@given(
    st.lists(st.tuples(st.integers(0, 3), st.floats(0, 1e100)), min_size=1),
    st.floats(1e-3, 1e3),
    st.sampled_from([1, 32]),
)
def test_a_unit_never_contributes_more_than_one_row(rows, max_weight, resolution):
    units, weights = map(np.array, zip(*rows, strict=True))
    design = SurveyDesign(weights, units, True, True)
    counts = draw_contributions(design, max_weight, resolution, Noise(0))
    assert counts.min() >= 0
    assert np.bincount(units, counts).max() <= resolution
    assert not counts[weights == 0].any()


def test_contributions_are_unbiased_and_trim_only_heavy_units():
    n_copies = 4000
    weights = np.tile([1.0, 2, 0.5, 30, 10], n_copies)
    units = (2 * np.arange(n_copies)[:, None] + [0, 0, 0, 1, 1]).ravel()
    counts = draw_contributions(
        SurveyDesign(weights, units, True, True), 5, 1, Noise(0)
    )
    means = counts.reshape(n_copies, -1).mean(axis=0)
    expected = [0.2, 0.4, 0.1, 0.75, 0.25]
    np.testing.assert_allclose(means, expected, atol=4 * 0.5 / n_copies**0.5)


@pytest.mark.parametrize("epsilon", [2.0, np.inf])
def test_release_follows_the_weighted_population_with_clustered_errors(
    panel, epsilon, tmp_path
):
    fit_panel(panel, epsilon).save(tmp_path / "release")
    release = load_release(tmp_path / "release")
    assert [*release.domain_] == ["x", "y"]
    assert N_PEOPLE / 2 < release.n_samples_ < N_PEOPLE
    expected = smf.wls("I(1.0 * y) ~ 1", panel, weights=panel["weight"]).fit(
        cov_type="cluster", cov_kwds={"groups": panel["person"]}
    )
    mixture = MixturePosteriorEstimator(Regression("y ~ 1"), random_state=0)
    mean, sd = mixture.fit_synthetic(release).summary().iloc[0, :2]
    assert abs(mean - expected.params.item()) < 2 * sd < 0.05
    assert sd > expected.bse.item()
    assert abs(mean - panel["y"].mean()) > 0.08


def test_statement_names_the_unit_and_the_fit_keeps_no_label(panel):
    rows = panel.assign(person="person-" + panel["person"].astype(str))
    synthesizer = NoiseAwareSynthesizer(domain=DOMAIN)
    synthesizer.fit(pl.DataFrame(rows.to_dict("list")), None, "weight", "person")
    text = str(synthesizer.privacy_)
    assert "against replacing all rows of one group" in text
    assert "the number of groups" in text
    assert "the number of rows" not in text
    assert "weight as given" in text
    assert b"person-" not in pickle.dumps(synthesizer)


def test_level_of_one_large_group_is_not_published(panel):
    rows = panel.assign(label="common")
    rows.loc[:4999, ["person", "label"]] = -1, "secret"
    with pytest.warns(NoiseDominatesWarning, match="Only one value of 'label'"):
        assert fit_panel(rows).domain_["label"].levels == ("common",)


def test_follow_up_keeps_the_weight_limit_and_requires_the_design(panel):
    first = fit_panel(panel, domain=DOMAIN).release_
    analyses = [Regression("y ~ x", "binomial")]
    later = fit_panel(panel, previous=first, analyses=analyses).release_
    assert later.privacy_.max_weight == first.privacy_.max_weight
    assert later.diagnostics_.max_misfit < 1
    with pytest.raises(ValueError, match="previous was fitted with groups"):
        NoiseAwareSynthesizer(previous=first).fit(
            panel[["x", "y"]], None, panel["weight"]
        )


def test_mixture_takes_routed_and_named_metadata(panel):
    def make_mixture():
        synthesizer = NoiseAwareSynthesizer(2, domain=DOMAIN, noise_seed=0)
        return MixturePosteriorEstimator(
            None, synthesizer, n_datasets=8, random_state=0
        )

    X, y = panel.drop(columns="y"), panel["y"]
    named = make_mixture().fit(X, y, sample_weight="weight", groups="person")
    with config_context(enable_metadata_routing=True):
        mixture = make_mixture().set_fit_request(sample_weight=True, groups=True)
        routed = make_pipeline(mixture).fit(
            X[["x"]], y, sample_weight=[*X["weight"]], groups=X["person"].to_numpy()
        )
    probabilities = named.predict_proba(X)
    np.testing.assert_array_equal(probabilities, routed.predict_proba(X[["x"]]))
    weighted_share = np.average(y, weights=X["weight"])
    assert probabilities[:, 1].mean() == pytest.approx(weighted_share, abs=0.04)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sample_weight": [1, -1, 1]}, "not negative"),
        ({"sample_weight": [1, np.inf, 1]}, "finite"),
        ({"sample_weight": [1, None, 1]}, "missing values"),
        ({"sample_weight": [1, "1,5", 1]}, "or text"),
        ({"sample_weight": [0, 0, 0]}, "zero for all"),
        ({"sample_weight": [1e-20] * 3}, "by a constant"),
        ({"sample_weight": [1, 1]}, "each of the 3 rows"),
        ({"sample_weight": "wieght"}, "Did you mean"),
        ({"groups": [1, np.nan, 2]}, "missing or empty labels"),
        ({"groups": ["a", " ", "b"]}, "missing or empty labels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_design_spends_no_budget(panel, arguments, message):
    budget = PrivacyBudget(1, 1e-8)
    with pytest.raises(ValueError, match=message):
        NoiseAwareSynthesizer(budget=budget).fit(panel[:3], **arguments)
    assert budget.spent_epsilon == 0


def test_few_groups_and_the_gaussian_synthesizer_are_refused(panel):
    with pytest.raises(ValueError, match="too few samples"):
        fit_panel(panel.assign(person=panel["person"] % 10))
    mixture = MixturePosteriorEstimator(Description(), GaussianSynthesizer())
    with pytest.raises(ValueError, match="neither sample_weight nor groups"):
        mixture.fit(panel[["x", "weight"]], sample_weight="weight")


def test_analyses_of_a_real_table_match_statsmodels(panel):
    rows = panel[:2000].assign(y=panel["y"].astype(float))
    clusters = {"groups": rows["person"], "use_correction": False}
    design = {"sample_weight": "weight", "groups": "person"}
    model = smf.glm(
        "y ~ x", rows, family=sm.families.Binomial(), var_weights=rows.weight
    )
    with pytest.warns(UserWarning, match="var_weights"):
        expected = model.fit(cov_type="cluster", cov_kwds=clusters)
    summary = Regression("y ~ x", "binomial").fit(rows, **design).summary()
    np.testing.assert_allclose(summary["mean"], expected.params, rtol=1e-5)
    np.testing.assert_allclose(summary["sd"], expected.bse, rtol=1e-4)

    expected = smf.wls("y ~ 1", rows, weights=rows["weight"]).fit(
        cov_type="cluster", cov_kwds=clusters
    )
    for analysis in Description(["y"]), Estimand(lambda t: t["y"].mean(), ["y"]):
        mean, sd = analysis.fit(rows, **design).summary().iloc[0, :2]
        assert mean == pytest.approx(expected.params.item(), abs=0.005)
        assert sd == pytest.approx(expected.bse.item(), rel=0.15)  # 400 replicates.
