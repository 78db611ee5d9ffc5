"""The posterior of which cells are structural zeros, such as married children.

Under a smooth prior each such cell keeps a fraction of a noise sd of rows. The cells
are nearly independent, so their total is biased by several posterior sds. Here a cell
that is far below independence may be a zero, at a rate that its table's cells share.
"""

from functools import reduce

import numpy as np
from scipy.special import expit, softmax
from scipy.stats import exponnorm, norm

from ..._utils.typing import Array
from ..problem import Problem

# Of a cell's count under independence. A cell at this share is a zero at half its
# table's rate. One that is no zero has an exponential count, of about this mean.
_RARE_SHARE = 0.1
_POWER = 3  # At a third of the count under independence, 3% of the rate is left.
# Quantiles of Jeffreys' prior: most tables have no zeros, or are explained by them.
_RATES = np.sin(np.pi / 2 * (np.arange(16) + 0.5) / 16) ** 2
# A zero keeps 5% of its rows, so that a log odds ratio of the draw stays finite.
_LOG_RATIO = -3.0
_MIN_PRIOR = 0.01  # Other cells are no candidates, which saves time.
_MIN_COUNT = 1e-12


class StructuralZeros:
    """The candidate cells of all tables, given the centre's `fitted` sums."""

    def __init__(self, problem: Problem, fitted: Array) -> None:
        self._size, sds = len(fitted), np.hypot(problem.noise_sds, 1)
        priors, expected = np.zeros((2, len(fitted)))
        for own, start in zip(problem.sums, problem.starts, strict=False):
            if isinstance(own.features, tuple) and len(own.features) > 1:
                span = slice(start, start + len(own.values))
                counts = fitted[span].clip(_MIN_COUNT)
                expected[span] = _multiply_margins(
                    counts.reshape([axis.size for axis in own.features])
                )
                priors[span] = _compute_priors(counts, expected[span], sds[span])
        cells = np.flatnonzero(problem.is_measured & (priors > _MIN_PRIOR))
        tables = np.searchsorted(problem.starts, cells, "right")
        labels, self._tables = np.unique(tables, return_inverse=True)
        self._cells = cells

        signals = problem.values[cells] / sds[cells]
        means = (_RARE_SHARE * expected[cells] / sds[cells]).clip(1e-3)
        prior = np.outer(priors[cells], _RATES)
        empty = np.log(prior) + norm.logpdf(signals)[:, None]
        filled = np.log1p(-prior) + exponnorm.logpdf(signals, means)[:, None]
        self._probabilities = expit(empty - filled)
        logs = np.zeros((len(labels), len(_RATES)))
        np.add.at(logs, self._tables, np.logaddexp(empty, filled))
        self._posteriors = softmax(logs, axis=1)

    def _convert_to_coefficients(self, probabilities: Array) -> Array:
        coefficients = np.zeros(self._size)
        coefficients[self._cells] = np.log1p(probabilities * np.expm1(_LOG_RATIO))
        return coefficients

    def compute_mean_coefficients(self) -> Array:
        """Return the coefficients that scale each cell to its posterior mean."""
        return self._convert_to_coefficients(
            np.vecdot(self._probabilities, self._posteriors[self._tables])
        )

    def draw_coefficients(self, rng: np.random.Generator) -> Array:
        """Return the coefficients that empty one posterior draw of the zeros."""
        rates = rng.multinomial(1, self._posteriors)[self._tables]
        probabilities = np.vecdot(self._probabilities, rates)
        return self._convert_to_coefficients(rng.random(len(rates)) < probabilities)


def _multiply_margins(counts: Array) -> Array:
    """Return the flat counts under independence."""
    total, axes = counts.sum(), range(counts.ndim)
    margins = (counts.sum(tuple(a for a in axes if a != k)) / total for k in axes)
    return total * reduce(np.multiply.outer, margins).ravel()


def _compute_priors(counts: Array, expected: Array, noise_sds: Array) -> Array:
    """Return each cell's probability of a zero, if its table's rate is 1."""
    shares = counts / expected
    priors = expit(_POWER * np.log(_RARE_SHARE / shares))
    # Noise can empty a few small cells. So the shares rise by the error of their mean.
    error = np.linalg.norm(priors * noise_sds) / (priors @ expected)
    return expit(_POWER * np.log(_RARE_SHARE / (shares + error)))
