"""Floating-point extremes, threads and forks leave a holder within its epsilon."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from scipy.special import expit

from sksynthbayes import PrivacyBudget
from sksynthbayes.direct import (
    AdaptiveTruncationSMC,
    Respondent,
    Statistic,
    StatisticHolder,
)
from sksynthbayes.privacy.mechanisms.statistics import Mechanism


@pytest.mark.parametrize(
    ("statistic", "epsilon", "message"),
    [
        (Statistic((0, 10), power=305), 1.0, "could overflow"),
        (Statistic((0, 1e308), aggregate="max"), 1.0, "could overflow"),
        (Statistic((-1e307, 1e307), aggregate="each"), 1.0, "could overflow"),
        (Statistic((0, 1e100)), 1e-250, "noise scale"),
        (Statistic((0, 1e-150)), 1e200, "noise scale"),
    ],
)
def test_overflowing_statistic_raises_before_the_charge(statistic, epsilon, message):
    budget = PrivacyBudget(1e201)
    holder = StatisticHolder(np.full(5000, 10.0), epsilon, budget=budget)
    with pytest.raises(ValueError, match=message):
        holder.release(statistic)
    assert (holder.n_unused, budget.spent_epsilon) == (5000, 0)


def test_overflowing_interval_raises_before_the_charge():
    budget = PrivacyBudget(1.0)
    with pytest.raises(ValueError, match="could overflow"):
        Respondent(budget=budget).answer(1.0, (0, 1e308))
    with pytest.raises(ValueError, match="could overflow"):
        AdaptiveTruncationSMC(interval=(0, 1e250), budget=budget).fit([1.0, 2.0])
    assert budget.spent_epsilon == 0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("low", [0.3, 0.1, 1e15, -7.0])
def test_randomized_response_keeps_epsilon_on_adjacent_floats(low, seed):
    bounds, row_count = (low, np.nextafter(low, np.inf)), 20_000
    statistic = Statistic(bounds, aggregate="each", noise="randomized-response")
    tolerance = 5 * (expit(3) * expit(-3) / row_count) ** 0.5
    for record, expected in zip(bounds, expit([-3, 3]), strict=True):
        holder = StatisticHolder(np.full(row_count, record), 3.0, noise_seed=seed)
        fraction = np.mean(holder.release(statistic).values)
        assert fraction == pytest.approx(expected, abs=tolerance)


def test_concurrent_releases_use_each_record_once(monkeypatch):
    barrier, validate = threading.Barrier(2), Mechanism.check_float_range

    def validate_after_barrier(mechanism):
        # Without a lock, both threads pass the check of unused records and meet here.
        with suppress(threading.BrokenBarrierError):
            barrier.wait(timeout=0.3)
        validate(mechanism)

    monkeypatch.setattr(Mechanism, "check_float_range", validate_after_barrier)
    holder = StatisticHolder(np.arange(100.0))
    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(holder.release, Statistic((0, 99))) for _ in range(2)]
    (error,) = [future.exception() for future in futures if future.exception()]
    assert "Only 0 records are unused" in str(error)


FORK_SCRIPT = """
import os
from sksynthbayes.direct import Statistic, StatisticHolder

holder = StatisticHolder([1.0, 2.0, 3.0])
if os.fork():
    os.wait()
try:
    print(holder.release(Statistic((0, 5))).n_records)
except RuntimeError as error:
    print(error)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Needs os.fork.")
def test_only_the_parent_releases_after_a_fork():
    output = subprocess.check_output([sys.executable, "-c", FORK_SCRIPT], text=True)
    child, parent = output.splitlines()
    assert "cannot release in a forked process" in child
    assert parent == "3"
