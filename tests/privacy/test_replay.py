"""Run two neighbouring tables, and force the same mechanism outputs on both.

All that is kept must then be identical, and what went into each mechanism must
differ by no more than its claimed sensitivity.
"""

import pickle
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

from sksynthbayes import (
    Categorical,
    Description,
    NoiseAwareSynthesizer,
    Numeric,
    Regression,
)
from sksynthbayes.privacy.accounting.accountant import Accountant, compute_zcdp_rho
from sksynthbayes.privacy.noise import Noise
from tests.provider_tools import NEIGHBORS, fit_synthesizer, run_measurements

N_ROWS = 6000
RELEASE, RELEASE_THRESHOLDED = Accountant.release, Accountant.release_thresholded_counts
DRAW = Noise.add_discrete_gaussian
DOMAIN = {"bounded": Numeric(0, 1000), "code": Categorical()}


class MechanismRecorder:
    """Records each mechanism; replays the outputs of an `earlier` recorder."""

    def __init__(self, monkeypatch, earlier=None):
        self.draws, self.thresholds, self._earlier = [], [], earlier
        self._is_keyed = False
        for owner, name in [
            (Accountant, "release"),
            (Accountant, "release_thresholded_counts"),
            (Noise, "add_discrete_gaussian"),
        ]:
            method = getattr(self, f"_{name}")
            monkeypatch.setattr(owner, name, lambda *args, m=method: m(*args))

    def _release(self, accountant, purpose, values, sensitivity, rho):
        self._claim = {"purpose": purpose, "rho": rho}
        return RELEASE(accountant, purpose, values, sensitivity, rho)

    def _add_discrete_gaussian(self, noise, values, scale):
        self._claim["scale"] = scale
        if self._is_keyed:
            return DRAW(noise, values, scale)
        return self._record_or_replay(
            "draws", values.copy(), DRAW(noise, values, scale)
        )

    def _release_thresholded_counts(
        self, accountant, purpose, counts, rho, delta, min_count
    ):
        self._is_keyed = True
        output = RELEASE_THRESHOLDED(accountant, purpose, counts, rho, delta, min_count)
        self._is_keyed = False
        self._claim |= {"delta": delta, "min_count": min_count}
        return self._record_or_replay("thresholds", dict(counts), output)

    def _record_or_replay(self, attribute, values, output):
        calls = getattr(self, attribute)
        if self._earlier:
            claim, _, output = getattr(self._earlier, attribute)[len(calls)]
            assert claim == self._claim
        calls.append((self._claim, values, output))
        return output.copy()


def iter_losses(first, second):
    """Yield each mechanism's claim, and the zCDP loss between the two tables."""
    for (claim, first_input, _), (_, second_input, _) in zip(
        first.draws, second.draws, strict=True
    ):
        yield claim, np.sum(((first_input - second_input) / claim["scale"]) ** 2) / 2
    for (claim, *first_input), (_, *second_input) in zip(
        first.thresholds, second.thresholds, strict=True
    ):
        both = pd.DataFrame([first_input[0], second_input[0]]).T.fillna(0)
        is_noised = both >= claim["min_count"]
        crossing = both[is_noised[0] != is_noised[1]]
        assert len(crossing) <= 2
        assert (crossing.max(axis=1) == claim["min_count"]).all()
        shared = both[is_noised.all(axis=1)]
        yield claim, np.sum(((shared[0] - shared[1]) / claim["scale"]) ** 2) / 2


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=N_ROWS)
    uniforms = rng.random((4, N_ROWS))
    names = rng.choice(["Ann", "Bo", "Cy"], N_ROWS).astype(object)
    names[:5] = ["Rare"] * 3 + ["Rarer"] * 2  # On each side of min_count.
    return pd.DataFrame(
        {
            "height": 1e6 + shared + rng.normal(size=N_ROWS),
            "bounded": (500 + 40 * shared + rng.normal(0, 20, N_ROWS)).round(),
            "coded": np.where(uniforms[0] < 0.06, 99_999, rng.integers(0, 90, N_ROWS)),
            "sparse": np.where(uniforms[1] < 0.015, rng.uniform(50, 99, N_ROWS), 0),
            "day": pd.Series(
                np.datetime64("2020-01-01") + rng.integers(0, 900, N_ROWS)
            ).mask(uniforms[2] < 0.3),
            "name": pd.Categorical(names, ["Ann", "Bo", "Cy", "Rare", "Rarer", "Zed"]),
            "code": rng.choice([0.0, 1.0], N_ROWS),
            "flag": pd.array(uniforms[3] < 0.5, dtype="boolean"),
        }
    )


def replace_first_row(table, *values):
    changed = table.copy()
    changed.loc[0] = pd.Series(values, table.columns, dtype=object)
    return changed.astype(table.dtypes)


def iter_neighbors(table, neighbors):
    """Yield pairs that differ in the first row, in ways that stress each mechanism."""
    early, late = pd.Timestamp("1900-01-01"), pd.Timestamp("2200-01-01")
    low = replace_first_row(
        table, -1e30, -5.0, -(10**9), -1.0, early, "Rare", -0.0, False
    )
    high = replace_first_row(table, np.inf, 1e9, 99_999, 1e9, late, "Rarer", 1.0, True)
    empty = replace_first_row(
        table, np.nan, np.nan, 7, np.nan, None, None, np.nan, None
    )
    unique = replace_first_row(table, 1e6, 500.5, 3, 1.0, late, "Zed", 987.0, True)
    if neighbors == "replace":
        yield from [(low, high), (table, empty), (unique, low)]
    else:
        yield from ((rows, rows[1:]) for rows in (low, high, empty, unique))


def replay_plan(pair, seed, domain, neighbors, monkeypatch):
    """Return the result of both tables, and each mechanism's share of its claim."""
    recorders, results = [], []
    for rows in pair:
        recorders.append(MechanismRecorder(monkeypatch, *recorders))
        result = run_measurements(rows, 8, seed, domain, neighbors=neighbors)
        results.append(pickle.dumps(result))
    assert results[0] == results[1]

    claimed_rho, shares = 0.0, defaultdict(list)
    for claim, loss in iter_losses(*recorders):
        assert loss <= claim["rho"]
        shares[claim["purpose"]].append(loss / claim["rho"])
        claimed_rho += claim["rho"]
    assert claimed_rho <= compute_zcdp_rho(8, 0.5e-9) * (1 + 1e-8)
    assert sum(claim["delta"] for claim, _, _ in recorders[0].thresholds) <= 0.5e-9
    return result, shares


@pytest.mark.parametrize("neighbors", NEIGHBORS)
def test_every_mechanism_stays_within_its_claimed_rho(table, neighbors, monkeypatch):
    worst = defaultdict(float)
    for seed, pair in enumerate(iter_neighbors(table, neighbors)):
        _, shares = replay_plan(pair, seed, DOMAIN, neighbors, monkeypatch)
        for purpose, own in shares.items():
            worst[purpose] = max(worst[purpose], *own)

    assert set(worst) == {"domain", "moments", "marginals"} | (
        {"number of rows"} if neighbors != "replace" else set()
    )
    assert worst.pop("moments") > 0.05  # test_moments.py finds its worst case.
    assert min(worst.values()) > 0.999


@pytest.mark.parametrize("neighbors", NEIGHBORS)
def test_refined_tables_and_moments_stay_within_their_claimed_rho(
    neighbors, monkeypatch
):
    rng = np.random.default_rng(0)
    age = rng.integers(0, 90, N_ROWS)
    pay = np.exp(age / 30 + rng.normal(8, 0.3, N_ROWS))
    job = np.where(age < 15, "none", rng.choice(["desk", "field"], N_ROWS))
    table = pd.DataFrame({"age": age, "pay": pay, "job": job})
    table["pay"] = table["pay"].mask(rng.random(N_ROWS) < 0.2)
    rows = [
        (-5, 1e300, "none"),
        (500, -1.0, "desk"),
        (3, np.nan, "Zed"),
        (1, 0.0, None),
    ]
    tables = [replace_first_row(table, *row) for row in rows]
    worst_table = worst_moments = 0.0
    for seed, first in enumerate(tables):
        second = tables[seed - 1] if neighbors == "replace" else first[1:]
        result, shares = replay_plan(
            (first, second), seed, None, neighbors, monkeypatch
        )
        tables_measured = [m for m in result.measurements if m.kind == "marginal"]
        assert [m.bases is None for m in tables_measured] == [True] * 3 + [False]
        worst_table = max(worst_table, shares["marginals"][-1])
        worst_moments = max(worst_moments, *shares["moments"])

        moments = next(m for m in result.measurements if m.kind == "moments")
        _, pays, jobs = moments.bases
        np.testing.assert_allclose(pays[:, 1], np.log(pays[:, 0]))
        assert pays[-1, 2] == 1  # The indicator of a missing value.
        assert jobs.sum(axis=0).tolist() == [1, 1]
    assert worst_table > 0.999
    assert worst_moments > 0.4


@pytest.mark.parametrize("neighbors", NEIGHBORS)
def test_fitted_objects_and_files_hold_only_the_outputs(
    table, neighbors, monkeypatch, tmp_path
):
    recorders, kept = [], []
    for rows in [*iter_neighbors(table, neighbors)][-1]:
        recorders.append(MechanismRecorder(monkeypatch, *recorders))
        fitted = fit_synthesizer(
            rows[["height", "bounded", "name"]], 3, neighbors=neighbors
        )
        fitted.save(tmp_path / "release")
        kept.append((pickle.dumps(fitted), (tmp_path / "release").read_bytes()))
    assert kept[0] == kept[1]


@pytest.mark.parametrize("neighbors", NEIGHBORS)
def test_announced_analyses_depend_on_rows_only_through_the_noise(
    table, neighbors, monkeypatch
):
    analyses = [
        Regression("flag ~ center(height) + np.log(bounded) + name", "binomial"),
        Description(["coded"], where="code == 1"),
    ]
    columns = ["height", "bounded", "coded", "name", "code", "flag"]
    recorders, releases = [], []
    for rows in [*iter_neighbors(table, neighbors)][1]:
        recorders.append(MechanismRecorder(monkeypatch, *recorders))
        synthesizer = fit_synthesizer(
            rows[columns], 8, domain=DOMAIN, neighbors=neighbors, analyses=analyses
        )
        releases.append(pickle.dumps(synthesizer.release_))
    assert releases[0] == releases[1]
    losses = [*iter_losses(*recorders)]
    assert all(loss <= claim["rho"] for claim, loss in losses)
    assert any(loss for claim, loss in losses if claim["purpose"] == "analyses")
    assert sum(claim["rho"] for claim, _ in losses) <= compute_zcdp_rho(8, 0.5e-9)


@pytest.mark.parametrize("neighbors", NEIGHBORS)
def test_a_group_of_many_heavy_rows_costs_no_more_than_one_row(
    table, neighbors, monkeypatch
):
    columns = ["height", "bounded", "name", "flag"]
    base = table[columns].assign(weight=1.0 + table["code"], person=table.index // 2)
    low, high = (
        pd.concat([base, rows[columns].iloc[[0] * 1000].assign(weight=w, person=-1)])
        for rows, w in zip(
            next(iter_neighbors(table, "replace")), (1, 1e12), strict=True
        )
    )
    analyses = [Regression("flag ~ center(height) + name", "binomial")]
    recorders, releases = [], []
    for rows in high, low if neighbors == "replace" else base:
        recorders.append(MechanismRecorder(monkeypatch, *recorders))
        synthesizer = NoiseAwareSynthesizer(8, neighbors=neighbors, analyses=analyses)
        with monkeypatch.context() as patch:  # Both tables get the same rounding.
            patch.setattr(Noise, "draw_uniforms", lambda _, n: np.arange(n) * 0.618 % 1)
            synthesizer.set_params(noise_seed=0).fit(rows, None, "weight", "person")
        releases.append(pickle.dumps(synthesizer.release_))
    assert releases[0] == releases[1]
    shares = [loss / claim["rho"] for claim, loss in iter_losses(*recorders)]
    assert 0.999 < max(shares) <= 1


@pytest.mark.parametrize(
    ("neighbors", "target", "name", "is_tight"),
    [
        ("replace", "bounded", "Rare", True),
        ("add-remove", "code", "Ann", True),
        ("add-remove", "code", "Rare", False),  # An unpublished name shortens a score.
    ],
)
def test_release_for_prediction_stays_within_its_claimed_rho(
    table, neighbors, target, name, is_tight, monkeypatch
):
    recorders, kept = [], []
    for rows in next(iter_neighbors(table, neighbors)):
        rows = rows.replace({"name": {"Rare": name}})
        recorders.append(MechanismRecorder(monkeypatch, *recorders))
        fitted = fit_synthesizer(
            rows[["flag", "name"]],
            8,
            rows[target],
            marginals="target",
            neighbors=neighbors,
            domain={target: DOMAIN[target]},
        )
        kept.append(pickle.dumps(fitted))
    assert kept[0] == kept[1]

    claims, losses = zip(*iter_losses(*recorders), strict=True)
    rhos = np.array([claim["rho"] for claim in claims])
    is_query = np.array([claim["purpose"] == "prediction" for claim in claims])
    assert (losses <= rhos).all()
    assert ((losses / rhos)[is_query].max() > 0.9) == is_tight
    assert rhos.sum() == pytest.approx(fitted.privacy_.rho)
    assert rhos.sum() <= compute_zcdp_rho(8, 0.5e-9) * (1 + 1e-8)
    assert sum(claim["delta"] for claim, _, _ in recorders[0].thresholds) <= 0.5e-9
