import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sksynthbayes.direct import (
    AdaptiveTruncationSMC,
    Answer,
    DistributedLinearRegression,
    NoisyStatistic,
    PartySummary,
    Question,
    RegressionParty,
    Statistic,
)

FIXTURES = Path(__file__).parent / "fixtures"
READERS = {
    "answer": Answer,
    "noisy-statistic": NoisyStatistic,
    "party-summary": PartySummary,
    "question": Question,
    "statistic": Statistic,
    "stream": AdaptiveTruncationSMC,
}


def load_fixture(format_name):
    return READERS[format_name].load(FIXTURES / f"{format_name}-v1.json")


def test_version_1_fixtures_load_with_expected_values():
    statistic = Statistic((-10, 10), absolute=True)
    assert load_fixture("statistic") == statistic
    assert load_fixture("noisy-statistic") == NoisyStatistic(statistic, 1.2, 100)
    assert load_fixture("question") == Question(45, 55, 1.0)
    assert load_fixture("answer") == Answer(45, 55, 1.0, 61.5)

    summary = load_fixture("party-summary")  # Of 5,000 rows with slope 0.5.
    model = DistributedLinearRegression().fit_summaries([summary])
    assert model.parameter_names_.tolist() == ["intercept", "age"]
    assert model.coef_ == pytest.approx([0.5], abs=0.05)
    # The noise is not stored, but follows from the fields, so it must never change.
    assert summary.noise_plan.gram[-1] / [summary.radius, summary.radius, 1] == (
        pytest.approx([11.964, 11.964, 9.768], abs=1e-3)
    )

    stream = load_fixture("stream")
    assert stream.n_answers_ == 10
    assert stream.update(np.mean(stream.next_interval())).n_answers_ == 11


@pytest.mark.parametrize("format_name", READERS)
def test_corrupt_or_newer_files_raise(tmp_path, format_name):
    text = (FIXTURES / f"{format_name}-v1.json").read_text()
    fields = json.loads(text)
    first = list(fields)[2]
    for content, message in [
        (text[:30], "truncated"),
        ("[" * 100_000, "not the JSON"),
        (json.dumps(fields | {"version": 2}), "Upgrade"),
        (json.dumps(fields | {"format": "other"}), "Expected the format"),
        (json.dumps(fields | {first: "a"}), "damaged"),
        (json.dumps({k: v for k, v in fields.items() if k != first}), "damaged"),
    ]:
        (tmp_path / "file").write_text(content)
        with pytest.raises(ValueError, match=message):
            READERS[format_name].load(tmp_path / "file")


def test_failed_save_keeps_the_previous_file(tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError("The disk is full.")

    Question(0, 1, 1.0).save(tmp_path / "question")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="full"):
        Question(0, 2, 1.0).save(tmp_path / "question")
    assert Question.load(tmp_path / "question").high == 1
    assert len(list(tmp_path.iterdir())) == 1


@given(st.floats(-1e300, 1e300), st.sampled_from([0.5, np.float32(2), np.inf]))
def test_round_trips_are_exact_and_strict_json(value, epsilon):
    party = RegressionParty(epsilon, x_bound=1, y_bound=1, noise_seed=0)
    for message in (
        Answer(0, 1, epsilon, value),
        NoisyStatistic(Statistic((0, 1)), value, np.int64(3), epsilon),
        party.summarize([[value]], [value]),
    ):
        json.loads(message.to_json(), parse_constant=pytest.fail)
        assert type(message).from_json(message.to_json()) == message


def test_float_overflow_in_json_raises():
    text = Answer(0, 1, 1.0, 0.5).to_json().replace("0.5", "9" * 400)
    with pytest.raises(ValueError, match="damaged"):
        Answer.from_json(text)
