"""check_model: correct releases pass, and misspecified models are flagged."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest

from sksynthbayes import GaussianSynthesizer, NoiseAwareSynthesizer, check_model
from sksynthbayes.plotting import MarginalDisplay
from sksynthbayes.synthesis._marginal_posterior import PosteriorSampler
from tests.provider_tools import NEIGHBORS, fit_synthesizer, make_people

TABLE = make_people(5000)


@pytest.fixture(scope="module")
def passing_check():
    return check_model(fit_synthesizer(TABLE), random_state=0)


def test_correct_release_passes(passing_check):
    assert passing_check.passed
    assert repr(passing_check).startswith("Passed")
    assert passing_check.summary["rms_z"].between(0.05, 1.5).all()


def test_cells_are_labelled_and_match_real_counts(passing_check):
    cells = passing_check.cells(["owner", "sex"])
    real = TABLE.astype(str).value_counts(["sex", "owner"])[cells.index]
    assert (np.abs(cells["released"] - real) < 4 * cells["noise_sd"]).all()
    assert (np.abs(cells["synthetic"] - real) < 4 * cells["synthetic_sd"]).all()
    with pytest.raises(ValueError, match="no table of exactly"):
        passing_check.cells([*TABLE])


def test_each_table_of_the_same_columns_is_named_and_plotted():
    pay = np.random.default_rng(0).lognormal(10, 1, len(TABLE))
    check = check_model(
        fit_synthesizer(TABLE[["owner"]].assign(pay=pay)), random_state=0
    )
    assert check.passed
    for columns in ("owner", "pay"), ("pay",):
        sizes = check.summary["n_cells"][check.summary["columns"] == columns]
        sizes = sizes[check.summary["kind"] != "moments"]
        assert len(sizes) > 1
        for index, size in enumerate(sizes):
            cells = check.cells(list(columns), index)
            assert len(cells) == size and cells.index.is_unique
            assert MarginalDisplay(cells).plot().ax_.has_data()
        with pytest.raises(ValueError, match="index"):
            check.cells(list(columns), len(sizes))
    assert " to " in check.cells("pay")["released"].idxmax()[0]
    plt.close("all")


@pytest.mark.parametrize("n_collapsed", [1, 3])
@pytest.mark.parametrize("column", ["age", "owner"])
def test_collapsed_draw_is_flagged(passing_check, column, n_collapsed, monkeypatch):
    draw_rows, calls = PosteriorSampler.draw_rows, []

    def draw_collapsed_rows(*args):
        rows = draw_rows(*args)
        calls.append(args)
        if len(calls) <= n_collapsed:  # A third of the rows take one value.
            rows[column] = rows[column].mask(TABLE.index % 3 == 0, rows[column].max())
        return rows

    monkeypatch.setattr(PosteriorSampler, "draw_rows", draw_collapsed_rows)
    check = check_model(passing_check.release, n_datasets=10, random_state=0)
    assert check.misfits and all(column in columns for columns in check.misfits)
    assert np.flatnonzero(check.dataset_z.max(axis=0) > 5).tolist() == [
        *range(n_collapsed)
    ]


def test_model_of_other_data_is_flagged_at_the_table_that_differs(passing_check):
    release = passing_check.release
    measurements = [
        replace(m, values=m.values + 300 * np.array([[1, -1], [-1, 1]]))
        if m.columns == ("sex", "owner")
        else m
        for m in release.measurements_
    ]
    check = check_model(replace(release, measurements_=measurements), random_state=0)
    assert check.misfits == [("sex", "owner")]
    assert "('sex', 'owner')" in repr(check)


@pytest.mark.parametrize("neighbors", NEIGHBORS)
@pytest.mark.parametrize(("known", "passes"), [(None, True), (4, True), (2, False)])
def test_wrong_known_variance_is_flagged(known, passes, neighbors):
    X = np.random.default_rng(0).normal(0, 2, (20_000, 1))
    synthesizer = GaussianSynthesizer(
        known_variance=known, neighbors=neighbors, noise_seed=0, random_state=0
    )
    assert check_model(synthesizer.fit(X), random_state=0).passed == passes


def test_invalid_source_raises_specific_error(passing_check):
    with pytest.raises(ValueError, match="needs a release"):
        check_model(TABLE)
    with pytest.raises(ValueError, match="no noisy measurement"):
        check_model(NoiseAwareSynthesizer(np.inf).fit(TABLE))
    with pytest.raises(ValueError, match="n_datasets"):
        check_model(passing_check.release, n_datasets=3)
