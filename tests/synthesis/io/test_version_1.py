"""Files of format version 1, which later versions must open. Never regenerate them.

Each was fitted to 20,000 simulated rows with the properties asserted here, except
for the 40 rows of the joint one.
"""

import datetime
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from sksynthbayes import load_release


@pytest.fixture
def open_fixture(tmp_path):
    def open_release(name):
        """Return the release and a sample, which saving again must keep."""
        release = load_release(
            Path(__file__).parents[1] / "fixtures" / f"{name}-v1.release"
        )
        release.save(tmp_path / name)
        again = load_release(tmp_path / name)
        assert (again.privacy_, again.target_) == (release.privacy_, release.target_)
        assert repr(again.domain_) == repr(release.domain_)
        sample, repeated = (r.sample(40_000, random_state=0) for r in (release, again))
        assert getattr(sample, "equals", partial(np.array_equal, sample))(repeated)
        return release, sample

    return open_release


def test_tree_fixture_loads_every_level_type(open_fixture):
    release, sample = open_fixture("tree")
    assert (release.privacy_.epsilon, release.privacy_.neighbors) == (2, "add-remove")
    assert release.n_samples_ == pytest.approx(20_000, abs=40)
    assert {name: domain.levels[1] for name, domain in release.domain_.items()} == {
        "text": None,
        "flag": True,
        "code": None,
        "size": "large",
        "band": pd.Interval(1.5, np.inf),
        "when": pd.Timestamp("2020-07-01", tz="Europe/Oslo"),
        "day": datetime.date(2021, 1, 1),
        "wait": pd.Timedelta("2D"),
        "price": Decimal("9.99"),
    }
    assert [*map(str, sample.dtypes)] == [
        *("object", "bool", "Int16", "category", "category"),
        *("datetime64[ns, Europe/Oslo]", "object", "timedelta64[ns]", "object"),
    ]
    assert sample["size"].cat.ordered
    is_first = np.array(
        [sample[n].isin(domain.levels[:1]) for n, domain in release.domain_.items()]
    )
    agreement = (is_first[1:] == is_first[:-1]).mean(axis=1)
    np.testing.assert_allclose(agreement, 0.8, atol=0.02)


def test_raked_fixture_loads_moments_and_rule(open_fixture):
    release, sample = open_fixture("raked")
    assert (release.target_, release.n_samples_) == ("saves", 20_000)
    assert "ε = 1 and δ = 1e-09" in str(release.privacy_)
    assert {m.kind for m in release.measurements_} == {
        "marginal",
        "histogram",
        "moments",
    }
    dtypes = ["float32", "datetime64[ns, Europe/Oslo]", "Int32"]
    assert [*map(str, sample.dtypes[:3])] == dtypes
    assert sample["height"].mean() == pytest.approx(170, abs=0.6)
    seconds = sample["when"].astype("int64") / 1e9
    assert seconds.mean() == pytest.approx(1.6e9, abs=6e5)
    assert sample["height"].corr(seconds) == pytest.approx(0.6, abs=0.05)
    assert sample["pay"].isna().mean() == pytest.approx(0.2, abs=0.025)
    assert (sample["town"] == "<other>").mean() == pytest.approx(0.25, abs=0.025)
    assert sample["saves"].mean() == pytest.approx(0.2, abs=0.025)
    assert not (sample["saves"] & (sample["pay"] == 0)).any()


def test_joint_fixture_loads_without_privacy(open_fixture):
    release, sample = open_fixture("joint")
    assert release.privacy_.epsilon == np.inf
    assert sample.dtypes == [
        *(pl.UInt8, pl.Date, pl.Duration("ms")),
        *(pl.Enum(["small", "large"]), pl.Float64),
    ]
    assert set(sample.rows()) == {
        (k, datetime.date(2020, 1, 1 + k), datetime.timedelta(hours=k), size, share)
        for k, (size, share) in enumerate(
            [("small", 0.25), ("small", 0.5), ("large", 0.75), ("large", None)]
        )
    }


def test_polars_release_opens_without_polars(open_fixture, monkeypatch):
    monkeypatch.setattr(
        "sksynthbayes.synthesis.io._release_file.find_spec", lambda _: None
    )
    _, sample = open_fixture("joint")
    assert isinstance(sample, pd.DataFrame)
    assert set(sample["count"]) == {0, 1, 2, 3}


def test_gaussian_fixture_loads_each_class(open_fixture):
    _, sample = open_fixture("gaussian")
    labels = sample[:, 2]
    assert labels.mean() == pytest.approx(0.3, abs=0.025)
    deviations = sample[:, :2] - 2 * labels[:, None]
    np.testing.assert_allclose(deviations.mean(axis=0), 0, atol=0.06)
    np.testing.assert_allclose(np.cov(deviations.T), np.eye(2), atol=0.1)
