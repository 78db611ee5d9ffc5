"""Inputs on which similar libraries have failed: one test for each failure mode."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline

from sksynthbayes import (
    BayesianLogisticRegression,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    NoiseDominatesWarning,
    Numeric,
    PrivacyBudget,
    TableEncoder,
    load_release,
)
from tests.provider_tools import (
    NEIGHBORS,
    fit_synthesizer,
    make_people,
    run_measurements,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    "low, high, dtype",
    [(500, 999, "int64"), (-999, -500, "Int16"), (156, 255, "uint8")],
)
@pytest.mark.parametrize("source", ["learned", "declared", "observed"])
def test_integers_are_sampled_in_range_as_integers(low, high, dtype, source, rng):
    table = pd.DataFrame({"x": rng.integers(low, high + 1, 10_000)}, dtype=dtype)
    domain = {"learned": None, "declared": [Numeric(low, high)]}.get(source, source)
    sample = fit_synthesizer(table, domain=domain).sample(50_000)["x"]
    assert sample.dtype == dtype
    outside_share = (~sample.between(low, high)).mean()
    # Learned bounds are uncertain by design; declared and observed bounds are exact.
    assert outside_share < 0.01 if source == "learned" else outside_share == 0
    assert sample.nunique() > 0.9 * (high - low)


@pytest.mark.parametrize("dtype", [bool, "boolean", int, float, str, "category"])
def test_complete_column_is_sampled_without_missing_values(dtype, rng):
    table = pd.DataFrame(rng.random((2000, 3)) < 0.4).astype(dtype)
    sample = fit_synthesizer(table).sample(100_000)
    assert not sample.isna().any(axis=None)
    assert set(sample.to_numpy().ravel()) == set(table[0])


@pytest.mark.parametrize("kind", ["number", "text", "date"])
def test_mostly_missing_column_keeps_missingness_and_dependence(kind, rng):
    asked = rng.random(20_000) < 0.25
    values = {
        "number": rng.normal(size=20_000),
        "text": rng.choice(["a", "b"], 20_000),
        "date": pd.to_datetime(rng.integers(15_000, 19_000, 20_000), unit="D"),
    }[kind]
    table = pd.DataFrame({"asked": asked, "x": values})
    table["x"] = table["x"].where(rng.random(20_000) < np.where(asked, 0.34, 0.02))
    sample = fit_synthesizer(table).sample(200_000)
    synthetic, real = (
        t["x"].isna().groupby(t["asked"]).mean() for t in (sample, table)
    )
    assert sample["x"].isna().mean() == pytest.approx(0.9, abs=0.012)
    np.testing.assert_allclose(synthetic, real, atol=0.03)  # Four sampling errors.


@pytest.mark.parametrize("declared", [None, Numeric(low=0), Numeric(bins=4)])
@pytest.mark.parametrize("neighbors", NEIGHBORS)
def test_few_rows_without_bounds_are_rejected(declared, neighbors, rng):
    table, budget = pd.DataFrame({"pay": rng.uniform(1, 9, 40)}), PrivacyBudget(9.0)
    with pytest.raises(ValueError, match=r"'pay'.*Numeric\(low, high\).*'observed'"):
        fit_synthesizer(table, domain=[declared], neighbors=neighbors, budget=budget)
    assert budget.spent_epsilon == 0


def sample_joint(joint, n_rows, rng):
    cells = rng.choice(joint.size, n_rows, p=joint.ravel() / joint.sum())
    return pd.DataFrame(
        dict(zip("abcd", np.unravel_index(cells, joint.shape), strict=False))
    )


def compute_total_variation(table, joint):
    """Return the total variation distance of the table's cells from `joint`."""
    counts = np.bincount(
        np.ravel_multi_index(table.T.values, joint.shape), None, joint.size
    )
    return np.abs(counts / len(table) - joint.ravel() / joint.sum()).sum() / 2


def test_result_is_invariant_to_marginal_order_and_duplicates(rng):
    table = sample_joint(rng.random((2, 3, 2)), 2000, rng)
    samples = [
        fit_synthesizer(table, domain="observed", marginals=marginals).sample(100)
        for marginals in (
            [("a", "b"), ("c", "b"), ("b", "a")],
            [("b", "c"), ("a", "b")],
        )
    ]
    pd.testing.assert_frame_equal(*samples)


def test_cycle_and_a_column_in_no_marginal_match_the_exact_joint(rng):
    pairs = (np.exp(rng.normal(size=shape)) for shape in [(2, 3), (3, 2), (2, 2)])
    joint = np.einsum("ab,bc,ac,d->abcd", *pairs, [0.9, 0.1])
    cycle = [("a", "b"), ("b", "c"), ("a", "c")]
    fitted = fit_synthesizer(
        sample_joint(joint, 100_000, rng), domain="observed", marginals=cycle
    )
    # Three multinomial steps over 24 cells give about 0.007.
    assert compute_total_variation(fitted.sample(400_000), joint) < 0.014


def test_error_falls_steadily_to_the_non_private_result(rng):
    table = sample_joint(rng.random((4, 5)) + 0.2, 1000, rng)
    real = pd.crosstab(table["a"], table["b"]).to_numpy()
    errors = []
    for epsilon in 0.1, 1, 1000, np.inf:
        fitted = fit_synthesizer(table, epsilon, domain="observed")
        errors.append(
            np.mean(
                [
                    compute_total_variation(t, real)
                    for t in fitted.sample_datasets(40, 20_000)
                ]
            )
        )
    assert errors[0] > 1.5 * errors[1] > 1.5**2 * errors[2]
    assert errors[2] == pytest.approx(errors[3], rel=0.15)


def read_persisted_bytes(synthesizer, path):
    """Return the bytes of the pickle and of the unpacked file."""
    synthesizer.save(path)
    with zipfile.ZipFile(path) as file:
        return pickle.dumps(synthesizer) + b"".join(map(file.read, file.namelist()))


@pytest.mark.parametrize("storage", ["text", "category", "enum", "array"])
def test_unique_name_is_not_persisted(storage, tmp_path):
    names = ["Zebedee Quux", *["Ann", "Bo"] * 1000]
    table = {
        "text": pd.DataFrame({"name": names}),
        "category": pd.DataFrame({"name": pd.Categorical(names, ordered=True)}),
        "enum": pl.DataFrame({"name": names}, {"name": pl.Enum(names[:3])}),
        "array": np.array(names)[:, None],
    }[storage]
    fitted = fit_synthesizer(table)
    sample = fitted.sample(20_000)
    kept = read_persisted_bytes(fitted, tmp_path / "release") + pickle.dumps(sample)
    assert b"Ann" in kept
    assert b"Zebedee" not in kept
    assert set(np.asarray(sample).ravel()) == {"Ann", "Bo"}
    if storage == "array":
        assert sample.dtype == "U3"  # The width would reveal the name's length.
    assert b"Zebedee" in read_persisted_bytes(
        fit_synthesizer(table, domain=[names[:3]]), tmp_path / "r"
    )


@pytest.mark.parametrize("dtype", [str, "category"])
def test_unique_class_is_not_persisted(dtype):
    table = make_people(2001)[["owner"]]
    y = pd.Series(["Zebedee Quux", *["Ann", "Bo"] * 1000], dtype=dtype)
    synthesizer = NoiseAwareSynthesizer(noise_seed=0)
    mixture = MixturePosteriorEstimator(None, synthesizer, n_datasets=5, random_state=0)
    assert [*mixture.fit(table, y).classes_] == ["Ann", "Bo"]
    assert b"Zebedee" not in pickle.dumps(mixture)


@pytest.mark.parametrize("outlier", [987_654_321, -987_654_321])
@pytest.mark.parametrize("epsilon", [0.5, 10])
def test_no_bound_or_edge_reveals_an_outlier(outlier, epsilon, rng):
    salaries = np.r_[outlier, rng.lognormal(10.5, 0.5, 5000).round()]
    for seed in range(10):
        cells = (
            run_measurements(pd.DataFrame({"x": salaries}), epsilon, seed)
            .codecs[0]
            .cells
        )
        assert np.abs(cells).max() < 2e6


@pytest.mark.parametrize("domain", [None, "observed"])
def test_release_does_not_reveal_row_order(domain, rng):
    table = make_people(3000)
    table["town"] = rng.choice(np.array(["Oslo", "Bern", "Ulm", None]), 3000)
    table = table.sort_values(["town", "sex"], ascending=False)
    first, second = (
        fit_synthesizer(t, 3, domain=domain).domain_ for t in (table, table[::-1])
    )
    assert first == second
    assert first["town"].levels == ("Bern", "Oslo", "Ulm", None)


@pytest.mark.parametrize("typed", ["Mael", "M", "Ma le"])
def test_value_outside_the_declared_levels_is_rejected(typed):
    table, budget = make_people(2000), PrivacyBudget(9.0)
    table.loc[7, "sex"] = typed
    with pytest.raises(ValueError, match=r"'sex'.*'Female', 'Male'") as error:
        fit_synthesizer(table, domain={"sex": ["Female", "Male"]}, budget=budget)
    assert repr(typed) not in str(error.value)
    assert budget.spent_epsilon == 0


def test_numbers_are_clipped_to_their_bounds(rng):
    values = np.r_[rng.normal(50, 30, 20_000), np.inf, -1e300]
    sample = fit_synthesizer(
        pd.DataFrame({"x": values}), domain=[Numeric(20, 90)]
    ).sample()["x"]
    assert sample.between(20, 90).all()
    assert sample.mean() == pytest.approx(values.clip(20, 90).mean(), abs=1.0)


def test_dates_are_sampled_and_high_cardinality_levels_are_pooled(rng):
    seconds = rng.normal(1.6e9, 1e7, 20_000).round()
    weights = 1 / np.arange(1, 301)
    table = pd.DataFrame(
        {
            "when": pd.to_datetime(seconds, unit="s", utc=True),
            "id": [f"user-{i}" for i in range(20_000)],
            "town": [
                f"t{i}" for i in rng.choice(300, 20_000, p=weights / weights.sum())
            ],
        }
    )
    fitted = fit_synthesizer(table)
    sample = fitted.sample()
    assert abs(sample["when"].mean() - table["when"].mean()) < pd.Timedelta("7D")
    assert set(sample["id"]) == {"<other>"}
    assert "'id'" in fitted.privacy_.notes[0]
    pooled = ~table["town"].isin(fitted.domain_["town"].levels)
    assert 0.1 < pooled.mean() < 0.7
    assert (sample["town"] == "<other>").mean() == pytest.approx(
        pooled.mean(), abs=0.03
    )
    with pytest.raises(ValueError, match="'id' has more than 500 levels"):
        fit_synthesizer(table, domain="observed")


def test_impossible_pair_is_never_sampled(rng):
    table = make_people(1000)[["sex", "owner"]]
    table["pregnant"] = (table["sex"] == "Female") & (rng.random(1000) < 0.3)
    rules = [{"sex": "Male", "pregnant": True}]
    found = [
        sum(
            (t["pregnant"] & (t["sex"] == "Male")).sum()
            for t in fit_synthesizer(table, impossible=impossible).sample_datasets(
                10, 10_000
            )
        )
        for impossible in (None, rules)
    ]
    assert found[0] > 0
    assert found[1] == 0


@pytest.mark.slow
def test_small_wide_table_has_wide_intervals_and_noise_note(rng):
    table = pd.DataFrame(rng.random((176, 80)) < 0.5).add_prefix("q")
    synthesizer = NoiseAwareSynthesizer(noise_seed=0, random_state=0)
    with pytest.warns(NoiseDominatesWarning, match="noise dominates"):
        synthesizer.fit(table)
    assert "noise dominates" in str(synthesizer.privacy_)

    model = make_pipeline(TableEncoder(), BayesianLogisticRegression())
    mixture = MixturePosteriorEstimator(model, n_datasets=30, random_state=0)
    with pytest.warns(UserWarning, match="q1"):
        mixture.fit_synthetic(synthesizer, features=["q1"], target="q0")
    real_width = 2 * 1.96 * np.sqrt(16 / 176)
    assert np.ptp(mixture.credible_interval()[1]) > 2 * real_width


def test_each_load_samples_different_rows_unless_seeded(tmp_path):
    path = tmp_path / "release"
    fit_synthesizer(make_people(3000)).save(path)
    first, second = (load_release(path).sample(200) for _ in range(2))
    assert not first.equals(second)
    pd.testing.assert_frame_equal(*(load_release(path).sample(200, 1) for _ in "12"))
