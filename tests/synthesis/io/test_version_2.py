"""Files of format version 2, which later versions must open. Never regenerate them.

Each was fitted to 20,000 simulated rows with the properties asserted here.
"""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sksynthbayes import check_model, load_release

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_refined_fixture_loads_level_moments_and_rule():
    release = load_release(FIXTURES / "refined-v2.release")
    assert (release.privacy_.epsilon, release.n_samples_) == (1, 20_000)
    with_bases = {(m.kind, m.columns) for m in release.measurements_ if m.bases}
    assert {
        ("marginal", ("age", "job")),
        ("moments", ("age", "pay", "job")),
    } <= with_bases

    sample = release.sample(40_000, random_state=0)
    is_child = sample["age"] < 15
    assert (sample["job"][is_child] == "none").all()
    assert (sample["job"][~is_child] == "none").mean() < 0.02
    assert sample["age"].mean() == pytest.approx(19.5, abs=0.5)
    assert np.log(sample["pay"]).mean() == pytest.approx(8.39, abs=0.06)
    slope = np.polyfit(sample["age"], np.log(sample["pay"]), 1)[0]
    assert slope == pytest.approx(0.02, abs=0.005)
    assert check_model(release, n_datasets=10, random_state=0).passed


def test_times_fixture_loads_time_and_period_levels():
    release = load_release(FIXTURES / "times-v2.release")
    assert release.privacy_.neighbors == "add-remove"
    assert release.n_samples_ == pytest.approx(20_000, abs=60)
    shifts = datetime.time(6), datetime.time(14, 30)
    quarters = pd.Period("2020Q1"), pd.Period("2020Q2")
    assert [domain.levels for domain in release.domain_.values()] == [shifts, quarters]

    sample = release.sample(40_000, random_state=0)
    assert [*map(str, sample.dtypes)] == ["object", "period[Q-DEC]"]
    agreement = (sample["shift"] == shifts[0]) == (sample["quarter"] == quarters[0])
    assert agreement.mean() == pytest.approx(0.8, abs=0.02)
