"""The Gaussian plan's privacy: the replay test, the noise drawn, and the budget."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sksynthbayes import GaussianSynthesizer, Numeric
from sksynthbayes.domain.whitening import Whitening
from sksynthbayes.privacy.accounting.accountant import Accountant, compute_zcdp_rho
from sksynthbayes.privacy.mechanisms.class_moments import RADIUS
from sksynthbayes.privacy.mechanisms.moments import (
    release_moment_sums,
    sum_whitened_products,
)
from sksynthbayes.privacy.noise import Noise
from tests.privacy.test_replay import MechanismRecorder, iter_losses

DECLARED = {"a": Numeric(-20, 20), "b": Numeric(0, 200), "label": ["x", "y"]}


def make_table(n_rows=6000):
    rng = np.random.default_rng(0)
    a = rng.normal(size=n_rows)
    label = rng.choice(["x", "y"], n_rows, p=[0.7, 0.3])
    return pd.DataFrame({"a": a, "b": rng.normal(100 + 5 * a, 2), "label": label})


def fit_with_recorder(data, earlier=None, **settings):
    with pytest.MonkeyPatch.context() as monkeypatch:
        recorder = MechanismRecorder(monkeypatch, earlier)
        return GaussianSynthesizer(random_state=0, **settings).fit(data), recorder


@pytest.mark.parametrize("neighbors", ["replace", "add-remove"])
@pytest.mark.parametrize("domain", [None, DECLARED], ids=["learned", "declared"])
@pytest.mark.parametrize("row", [(-1e9, 987_654_321.0, "y"), (2.5, 90.0, "x")])
def test_neighbours_replay_to_the_same_state(neighbors, domain, row):
    first = make_table()
    first.iloc[-1] = 1e7, -1e7, "x"
    second = first.copy() if neighbors == "replace" else first.iloc[:-1]
    (second if neighbors == "replace" else first).iloc[-1] = row
    settings = {"neighbors": neighbors, "domain": domain, "noise_seed": 0}
    one, recorder = fit_with_recorder(first, **settings)
    other, replay = fit_with_recorder(second, recorder, **settings)

    assert pickle.dumps(one) == pickle.dumps(other)
    found = [*iter_losses(recorder, replay)]
    assert all(loss <= claim["rho"] for claim, loss in found)
    assert sum(claim["rho"] for claim, _ in found) <= compute_zcdp_rho(1.0, 1e-9)
    assert any(loss > 0 for claim, loss in found if claim["purpose"] == "moments")


def test_opendp_noise_matches_the_accounted_rho():
    synthesizer, recorder = fit_with_recorder(
        make_table(), epsilon=0.7, domain=DECLARED
    )
    privacy = synthesizer.privacy_
    claimed_rho = sum(
        claim["rho"] for claim, *_ in [*recorder.draws, *recorder.thresholds]
    )
    assert claimed_rho == pytest.approx(privacy.rho)
    assert (
        0.9 * compute_zcdp_rho(0.7, 1e-9) < claimed_rho <= compute_zcdp_rho(0.7, 1e-9)
    )
    assert (privacy.epsilon, privacy.delta) == (0.7, 1e-9)
    z = np.concatenate(
        [np.ravel(y - x) / claim["scale"] for claim, x, y in recorder.draws]
    )
    assert abs(z.var() - 1) < 6 * (2 / len(z)) ** 0.5


def test_random_state_does_not_repeat_the_noise():
    one, other = (
        GaussianSynthesizer(domain=DECLARED, random_state=0).fit(make_table())
        for _ in "ab"
    )
    assert (
        one.measurements_[-1].values[1:] != other.measurements_[-1].values[1:]
    ).all()


@given(
    arrays(float, (2, 3), elements=st.floats(-30, 30)),
    st.sampled_from([0, 1]),
    st.sampled_from(["replace", "add-remove"]),
)
def test_one_row_moves_the_sums_of_all_classes_within_the_claim(rows, label, neighbors):
    whitening = Whitening(np.zeros(3), np.eye(3), RADIUS)
    sums = np.zeros((2, 2, 4, 4), dtype=np.int64)
    sums[0, 0] = sum_whitened_products([rows[:1]], whitening)
    if neighbors == "replace":
        sums[1, label] = sum_whitened_products([rows[1:]], whitening)
    recorders = []
    for each in sums:
        with pytest.MonkeyPatch.context() as monkeypatch:
            recorders.append(MechanismRecorder(monkeypatch))
            release_moment_sums(
                each, RADIUS, 1.0, Accountant(9.0, 0.0, neighbors, Noise(0))
            )
    ((_, loss),) = iter_losses(*recorders)
    assert loss <= 1.0


def test_a_unique_value_or_class_is_not_published(tmp_path):
    data = make_table()
    data.iloc[0] = 0.0, 987_654_321.0, "Zebedee"
    synthesizer = GaussianSynthesizer(noise_seed=0).fit(data)
    assert synthesizer.domain_["label"].levels == ("x", "y")
    assert synthesizer.domain_["b"].high < 200
    assert b"Zebedee" not in pickle.dumps(synthesizer)
    assert synthesizer.sample(random_state=0)["b"].std() < 7
