"""The posterior over curves, against a loop over its grid."""

import numpy as np
from scipy.special import softmax

from sksynthbayes.domain.density import curves
from sksynthbayes.domain.density.tails import build_tail_prior


def test_mean_matches_brute_force(monkeypatch):
    monkeypatch.setattr(curves, "_MODEL_ERRORS", (0.3,))
    monkeypatch.setattr(curves, "_MIN_WEIGHT", 1e-12)
    estimate = 400 * 0.4 ** np.arange(8)
    design = np.vstack([np.repeat(np.eye(4), 2, axis=1), np.eye(8)[1:4]])
    counts = design @ estimate + np.random.default_rng(0).normal(0, 10, len(design))
    bins = curves.Bins(design, counts, np.full(7, 10.0), np.zeros(7, bool))
    prior = build_tail_prior(np.arange(9.0), estimate, 3, 5, np.inf)
    variances = 100 + design @ estimate + (0.3 * design @ estimate) ** 2

    def stop_curve(shares, stop, is_censored):
        kept = shares * (np.arange(9) < stop)
        kept[stop - 1] += is_censored * shares[stop:].sum()
        return np.r_[kept[:7], kept[7:].sum()]

    logs, cells = [], []
    for (curve, k), log_prior in np.ndenumerate(prior.log_weights):
        shares, is_censored = prior.shares[curve], prior.is_censored[k]
        own = stop_curve(shares, prior.stops[k], is_censored)
        predicted = design @ own / own.sum()
        information = predicted**2 @ (1 / variances)
        total = predicted @ (counts / variances) / information
        misfit = (counts - total * predicted) ** 2 @ (1 / variances)
        logs.append(log_prior - (misfit + np.log(information)) / 2)
        rows = shares * total / own.sum()
        n_occupied = sum(rows[j:].sum() > np.log(2) for j in range(9))
        end = np.clip(n_occupied, 3, prior.stops[k])
        cells.append(stop_curve(rows, end, is_censored))
    np.testing.assert_allclose(
        curves.fit_curves(prior, bins, estimate).compute_mean(),
        softmax(logs) @ cells,
        rtol=1e-6,
    )
