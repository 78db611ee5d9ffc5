"""Linearised draws keep the uncertainty of the tails."""

import numpy as np
import pytest

from sksynthbayes.inference.features import Axis
from sksynthbayes.inference.posterior import Posterior
from sksynthbayes.inference.problem import NoisySum, Problem, Variable
from sksynthbayes.inference.unmeasured import UnmeasuredTerms


def test_the_solver_does_not_undo_the_draw_of_a_far_tail():
    rng, counts, factors = np.random.default_rng(0), np.array([5000, 4992, 8.0]), []

    def draw_log_ratios(rng):
        factors.append(rng.choice([0.7, 1.3]))
        return np.log([1, 1, factors[-1]])

    shares = counts / counts.sum()
    variable = Variable(shares, np.arange(3.0), np.ones(3, bool), draw_log_ratios)
    axis, noise = Axis.from_bins(0, np.arange(3), 3), np.array([-16, -16, 32])
    table = NoisySum((axis,), counts + noise, np.full(3, 20.0))
    posterior = Posterior(Problem([variable], [table], [], counts.sum()), rng)
    batches = [posterior.start_draws(UnmeasuredTerms(), rng) for _ in range(60)]
    tails = [draw.targets[2] for batch in batches for draw in batch]
    # The count's own noise gives the slope an error of 2.
    expected = min(posterior.centre.fitted[2], 3 * counts[2])
    assert np.polyfit(factors, tails, 1)[0] == pytest.approx(expected, abs=7)
