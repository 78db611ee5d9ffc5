"""What domain learning spends, and the sensitivity of each of its mechanisms."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

from sksynthbayes.domain.containers import read_table
from sksynthbayes.domain.validation.specs import read_column_specs
from sksynthbayes.privacy.accounting.accountant import compute_zcdp_rho
from sksynthbayes.privacy.domain_learning import check_feasible
from tests.learning_tools import DELTA, learn_table
from tests.privacy.test_replay import (
    DOMAIN,
    N_ROWS,
    MechanismRecorder,
    iter_losses,
    iter_neighbors,
    table,
)

__all__ = ["table"]  # A fixture.


def build_frame(n_rows, n_numbers=3, n_levels=4):
    rng = np.random.default_rng(0)
    numbers = {f"x{i}": rng.lognormal(size=n_rows) for i in range(n_numbers)}
    levels = {f"c{i}": rng.choice(["a", "b", "c"], n_rows) for i in range(n_levels)}
    return pd.DataFrame(numbers | levels)


@pytest.mark.parametrize(
    ("n_rows", "epsilon", "max_share"),
    [(1500, 1, 0.65), (20_000, 1, 0.28), (20_000, 10, 0.12)],
)
def test_the_share_of_the_budget_falls_with_the_signal(n_rows, epsilon, max_share):
    for seed in range(3):
        _, accountant = learn_table(build_frame(n_rows), epsilon, seed)
        assert max_share / 3 < accountant.spent["domain"] / accountant.rho <= max_share


def test_declared_levels_cost_nothing():
    frame = build_frame(1000, n_numbers=0)
    _, accountant = learn_table(frame, domain=dict.fromkeys(frame, ("a", "b", "c")))
    assert not accountant.spent


def test_the_error_states_the_minimum_accepted_row_count():
    specs = read_column_specs(read_table(build_frame(200)), None, False)
    settings = compute_zcdp_rho(1, DELTA), DELTA, "replace", None
    with pytest.raises(ValueError, match="too few samples") as error:
        check_feasible(specs, 200, *settings)
    row_count = int(re.search(r"needs about (\d+) rows", str(error.value))[1])
    check_feasible(specs, row_count, *settings)
    with pytest.raises(ValueError, match="Declare them in domain"):
        check_feasible(specs, row_count - 1, *settings)


@pytest.mark.parametrize("neighbors", ["replace", "add-remove"])
@pytest.mark.parametrize("epsilon", [1, 8])
def test_neighbours_replay_to_the_same_columns(table, neighbors, epsilon, monkeypatch):
    worst = 0.0
    for seed, pair in enumerate(iter_neighbors(table, neighbors)):
        recorders, results = [], []
        for rows in pair:
            recorders.append(MechanismRecorder(monkeypatch, *recorders))
            columns, accountant = learn_table(
                rows, epsilon, seed, DOMAIN, "name", neighbors=neighbors, n_rows=N_ROWS
            )
            results.append(pickle.dumps(columns))
        assert results[0] == results[1]
        claims = [*iter_losses(*recorders)]
        assert all(loss <= claim["rho"] for claim, loss in claims)
        claimed_rho = sum(claim["rho"] for claim, _ in claims)
        assert claimed_rho == pytest.approx(accountant.spent["domain"])
        assert sum(claim["delta"] for claim, _, _ in recorders[0].thresholds) <= DELTA
        worst = max(worst, *(loss / claim["rho"] for claim, loss in claims))
    assert worst > 0.999
