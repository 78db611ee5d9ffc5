"""Announced analyses and follow-ups, through the public interface."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from sksynthbayes import (
    Description,
    Estimand,
    GaussianSynthesizer,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    Numeric,
    PrivacyBudget,
    Regression,
    check_model,
    load_release,
)
from sksynthbayes.privacy.accounting.accountant import compute_zcdp_rho
from sksynthbayes.synthesis import compute_exact_values
from tests.provider_tools import fit_synthesizer

N_ROWS = 8000
FORMULA = "y ~ a * b + x"
DOMAIN = {"a": [0, 1], "b": [0, 1], "x": Numeric(0, 5, step=1), "y": Numeric(-8, 12)}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, b = rng.integers(2, size=(2, N_ROWS))
    x = rng.binomial(5, 0.3 + 0.3 * a)
    y = 1.5 * a * b + 0.3 * x + rng.normal(0, 0.6 + 0.8 * b)
    return pd.DataFrame({"a": a, "b": b, "x": x, "y": y})


@pytest.fixture(scope="module")
def first(table):
    return fit_synthesizer(table, 0.3, domain=DOMAIN).release_


@pytest.fixture(scope="module")
def follow_up(table, first):
    analyses = [Regression(FORMULA)]
    return fit_synthesizer(table, 3, seed=1, previous=first, analyses=analyses).release_


def test_follow_up_recovers_an_interaction_with_its_robust_errors(table, follow_up):
    mixture = MixturePosteriorEstimator(
        Regression(FORMULA), n_datasets=48, random_state=0
    ).fit_synthetic(follow_up)
    assert not mixture.unmeasured_marginals_
    expected, summary = smf.ols(FORMULA, table).fit(cov_type="HC0"), mixture.summary()
    # The noise sd is about 0.4 standard errors, and an sd of 48 draws is off by 10%.
    assert ((summary["mean"] - expected.params) / expected.bse).abs().max() < 1.5
    assert (summary["sd"] / expected.bse).between(0.75, 1.45).all()


def test_follow_up_composes_privacy_and_leaves_the_earlier_release(first, follow_up):
    assert follow_up.privacy_.epsilon == np.inf  # The noise was seeded.
    rho = first.privacy_.rho + compute_zcdp_rho(3, 1e-9)
    assert follow_up.privacy_.rho == pytest.approx(rho, rel=1e-6)
    assert sum(follow_up.privacy_.shares.values()) == pytest.approx(1)
    assert follow_up.domain_ == first.domain_
    count = len(first.measurements_)
    assert follow_up.measurements_[:count] == first.measurements_
    assert "scores" not in {m.kind for m in first.measurements_}


def test_saved_follow_up_measures_the_real_rows_within_its_noise(
    table, follow_up, tmp_path
):
    follow_up.save(tmp_path / "release")
    loaded = load_release(tmp_path / "release")
    assert loaded.privacy_ == follow_up.privacy_
    exact = compute_exact_values(loaded, dict(table.items()))[-1]
    scores = loaded.measurements_[-1]
    errors = (scores.values - exact)[np.triu_indices(len(exact), 1)]
    assert 0.4 < errors.std() / scores.noise_scale < 1.6  # From 15 values.
    assert check_model(loaded, n_datasets=10, random_state=0).passed


def test_budget_is_charged_the_new_part(table):
    budget = PrivacyBudget(1.5, 1e-8)
    rows = table[["a", "x"]]
    earlier = NoiseAwareSynthesizer(1, budget=budget).fit(rows).release_
    later = NoiseAwareSynthesizer(0.5, budget=budget, previous=earlier).fit(rows)
    assert later.privacy_.epsilon == budget.spent_epsilon == 1.5
    assert later.privacy_.delta == budget.spent_delta == 2e-9
    assert "ε = 1.5" in str(later.privacy_)
    assert len(later.measurements_) == len(earlier.measurements_) + 1


def test_first_release_shares_its_budget_between_analyses(table):
    analyses = [Description(["y"], by="a"), Regression("a ~ x", "binomial")]
    synthesizer = fit_synthesizer(table, domain=DOMAIN, analyses=analyses)
    privacy = synthesizer.privacy_
    assert privacy.rho == pytest.approx(compute_zcdp_rho(1, 0.5e-9), rel=1e-6)
    assert privacy.shares["analyses"] == pytest.approx(0.65)
    measured = {m.columns for m in synthesizer.measurements_ if m.kind == "scores"}
    assert measured == {("a", "y"), ("a", "x")}
    assert table["y"].to_numpy()[:1].tobytes() not in pickle.dumps(synthesizer)


def test_analysis_that_fails_on_the_learned_domain_loses_no_budget(table):
    rows = table[["x"]].assign(g=np.where(table["a"], "common", "usual"))
    analyses = [Regression("x ~ 1", where="g == 'absent'")]
    privacy = fit_synthesizer(rows, analyses=analyses).privacy_
    assert "analyses[0] was not measured" in privacy.notes[0]
    assert "'absent'" in privacy.notes[0]
    assert privacy.rho == pytest.approx(compute_zcdp_rho(1, 0.5e-9), rel=1e-6)
    assert "analyses" not in privacy.shares


def test_values_outside_the_published_domain_are_left_out(table):
    rows = pd.DataFrame({"y": table["y"], "g": np.where(table["a"], "p", "q")})
    rows.loc[0, "y"], rows.loc[1, "g"], rows.loc[2, "g"] = np.nan, "rare", None
    earlier = fit_synthesizer(rows).release_
    assert earlier.domain_["g"].levels == ("p", "q")
    counts = fit_synthesizer(rows, np.inf, previous=earlier).measurements_[-1].values
    assert counts.sum(axis=0).tolist() == rows[3:].groupby("g").size().tolist()


@pytest.mark.parametrize(
    ("change", "parameters", "message"),
    [
        (lambda t: t[1:], {}, "7,999 rows, and previous has 8,000"),
        (lambda t: t.drop(columns="b"), {}, "differ in the columns 'b'"),
        (lambda t: t.assign(c=1), {}, "differ in the columns 'c'"),
        (lambda t: t.astype({"x": str}), {}, "Column 'x' has the dtype"),
        (None, {"neighbors": "add-remove"}, "neighbors='replace'"),
        (None, {"previous": "survey.release"}, "load_release"),
        (None, {"analyses": [Regression("y ~ agee")]}, "'agee'"),
        (None, {"analyses": [Regression("y ~ x", where="x > 9")]}, "is empty"),
        (None, {"analyses": [Regression("y ~ x + I(2 * x)")]}, "collinear"),
        (None, {"analyses": [Estimand(len, ["x"])]}, "Regression and Description"),
        (None, {"analyses": Regression("y ~ x")}, "must be a list"),
        (None, {"analyses": [Description()] * 51}, "the limit is 50"),
        (None, {"previous": None, "analyses": [Regression("y ~ c")]}, "'c'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_spends_no_budget(table, first, change, parameters, message):
    budget = PrivacyBudget(1, 1e-8)
    synthesizer = NoiseAwareSynthesizer(budget=budget, previous=first)
    with pytest.raises(ValueError, match=message):
        synthesizer.set_params(**parameters).fit(change(table) if change else table)
    assert budget.spent_epsilon == 0


def test_changed_time_zone_spends_no_budget():
    days = pd.date_range("2020", periods=4000, freq="h").to_frame(False, "day")
    earlier, budget = fit_synthesizer(days, 5).release_, PrivacyBudget(1, 1e-8)
    synthesizer = NoiseAwareSynthesizer(budget=budget, previous=earlier)
    with pytest.raises(ValueError, match=r"Column 'day' .* time zone"):
        synthesizer.fit(days.assign(day=days["day"].dt.tz_localize("UTC")))
    assert budget.spent_epsilon == 0


def test_functions_and_other_releases_are_refused(table):
    def read_rows(values):
        pytest.fail("The provider ran the analyst's code.")

    with pytest.raises(ValueError, match="never runs code"):
        fit_synthesizer(table, analyses=[Regression("y ~ read_rows(x)")])
    gaussian = GaussianSynthesizer(np.inf).fit(table[["y"]]).release_
    with pytest.raises(ValueError, match="NoiseAwareSynthesizer with a finite"):
        fit_synthesizer(table[["y"]], previous=gaussian)
