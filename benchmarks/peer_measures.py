"""The measures of accuracy and coverage that `peers.py` applies to every package."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
from peer_runners.protocol import decode_levels, encode_levels
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from workloads import (
    PAPER_PRIOR_SCALE,
    load_adult10,
)

from sksynthbayes import (
    BayesianLogisticRegression,
    MixturePosteriorEstimator,
)


def format_mean_and_error(values):
    error = f" ± {pd.Series(values).sem():.4f}" if len(values) > 1 else ""
    return f"{np.mean(values):.4f}{error}"


def summarize_coverage(intervals, truths, real_intervals):
    """Return the share of intervals that contain the truth, and their median width."""
    (low, high), truth = np.concatenate(intervals).T, np.concatenate(truths)
    ratio = np.median((high - low) / np.ptp(np.concatenate(real_intervals), axis=1))
    is_covered = (low <= truth) & (truth <= high)
    return {
        "coverage": f"{is_covered.mean():.2f} of {is_covered.size}",
        "width": f"{ratio:.2f}",
    }


class CodedTable:
    """A table of levels as the codes `train`, and the pair TV of copies of it."""

    def __init__(self, table, levels):
        self.table, self.levels = table, levels
        self.job = SimpleNamespace(levels=levels)
        self.train = encode_levels(self.job, table)

    def compute_pair_tv(self, codes):
        """Return the total variation to the training rows, averaged over pairs."""
        base = max(map(len, self.levels.values()))

        def compute_cell_shares(rows, pair):
            return np.bincount(rows[:, pair] @ [base, 1], minlength=base**2) / len(rows)

        pairs = map(list, combinations(range(len(self.levels)), 2))
        distances = [
            abs(
                compute_cell_shares(codes, p) - compute_cell_shares(self.train, p)
            ).sum()
            for p in pairs
        ]
        return np.mean(distances) / 2

    def summarize_accuracy(self, samples):
        """Return the mean pair TV of several samples."""
        return {"pair TV": format_mean_and_error([*map(self.compute_pair_tv, samples)])}

    def measure_coverage(self, source):
        """Return nothing, as this table has no analyses."""
        return {}


class AdultSplit(CodedTable):
    """An 80% split of Adult-10, which adds the measures of predicting income."""

    def __init__(self):
        super().__init__(*load_adult10())
        self.train, self.test = train_test_split(
            self.train, test_size=0.2, random_state=0
        )

    def compute_auc(self, codes):
        """Return the test AUC of a one-hot logistic regression fitted to `codes`."""
        categories = [list(range(len(levels))) for levels in self.levels.values()]
        model = make_pipeline(
            OneHotEncoder(categories=categories[:-1]),
            LogisticRegression(solver="newton-cholesky"),
        ).fit(codes[:, :-1], codes[:, -1])
        scores = model.decision_function(self.test[:, :-1])
        return roc_auc_score(self.test[:, -1], scores)

    def summarize_accuracy(self, samples):
        """Return the mean AUC and pair TV of several samples."""
        auc = format_mean_and_error([*map(self.compute_auc, samples)])
        return {"AUC": auc} | super().summarize_accuracy(samples)

    def measure_coverage(self, source, n_analyses=12):
        """Regress income on random triples of columns, from a release or a table."""
        rng, results = np.random.default_rng(0), []
        for _ in range(n_analyses):
            names = rng.choice(list(self.levels)[:-1], 3, replace=False).tolist()
            encoder = OneHotEncoder(
                categories=[self.levels[name] for name in names],
                drop=[self.table[name].mode()[0] for name in names],
            )
            model = make_pipeline(
                encoder, BayesianLogisticRegression(PAPER_PRIOR_SCALE)
            )

            def fit_real_posterior(rows, model=model, names=names):
                rows = pd.DataFrame(rows)
                return clone(model).fit(rows[names], rows["income"])[-1]

            if isinstance(source, np.ndarray):
                posterior = fit_real_posterior(decode_levels(self.job, source))
            else:
                posterior = MixturePosteriorEstimator(model, random_state=0)
                posterior.fit_synthetic(source, features=names, target="income")
            real = fit_real_posterior(
                decode_levels(self.job, self.train)
            ).credible_interval()
            truth = fit_real_posterior(self.table).posterior_mean_
            results.append((posterior.credible_interval(), truth, real))
        return summarize_coverage(*zip(*results, strict=True))
