"""All that the engine knows: the columns, the noisy sums and the rules."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from .._utils.typing import Array
from .features import (
    Axis,
    MomentFeatures,
    ScoreFeatures,
    StackedFeatures,
    TableFeatures,
)

type Columns = tuple[int, ...]

EXCLUDED = -1e4
"""The log weight of what cannot occur: finite, though its exponential is 0."""

HIDDEN_SIGNAL = 0.5
"""In noise sds, a change that a measurement cannot show: it adds 12% to its error."""

_WINSORIZED_SDS = 4.0  # Past this, a small change of curvature would inflate a tail.
_UNLIMITED_RADIUS = 1e6
_COLLINEAR_STRETCH = 1.8  # A whitening that stretches a number so much found a ridge.
_MAX_RIDGE_DIMENSION = 24  # The moments' cost grows with its square.


@dataclass(frozen=True, eq=False)
class Variable:
    """One coded column.

    Attributes
    ----------
    probabilities : ndarray of shape (n_codes,)
        The base measure, which is positive.
    values : ndarray of shape (n_codes,)
        What orders the codes; NaN for levels and for the missing value.
    is_range : ndarray of shape (n_codes,)
        Marks the adjoining ranges of a number, which come first.
    draw_log_ratios : callable or None
        Maps a generator to a posterior draw of the tails and the support, as a log
        density relative to `probabilities`.
    """

    probabilities: Array
    values: Array
    is_range: Array
    draw_log_ratios: Callable[[np.random.Generator], Array] | None = None

    @property
    def size(self) -> int:
        """The number of codes."""
        return len(self.probabilities)

    def draw_tails(self, rng: np.random.Generator) -> Array:
        """Return a draw of `draw_log_ratios`, or zeros if the support is known."""
        if self.draw_log_ratios is None:
            return np.zeros(self.size)
        return self.draw_log_ratios(rng)

    @cached_property
    def scores(self) -> Array:
        """The codes' normal scores; NaN for levels and for the missing value."""
        return self.compute_scores(0)

    def compute_scores(self, tail_share: float) -> Array:
        """Return the codes' normal scores, constant in the outer `tail_share`."""
        order = np.argsort(self.values)[: np.isfinite(self.values).sum()]
        masses = self.probabilities[order]
        ranks = (masses.cumsum() - masses / 2) / masses.sum()
        scores = np.full(self.size, np.nan)
        scores[order] = ndtri(
            ranks.clip(min(tail_share, 0.1), max(1 - tail_share, 0.9))
        )
        return scores


@dataclass(frozen=True, eq=False)
class Rule:
    """A known factor of the base measure.

    Attributes
    ----------
    bins : dict
        For each of its columns, the bin of each code.
    shares : ndarray
        For each combination of bins, the share of its values that can occur.
    """

    bins: Mapping[int, Array]
    shares: Array

    @classmethod
    def from_masks(cls, masks: Mapping[int, Array]) -> Self:
        """Return the rule that no row matches the mask of every column."""
        shares = np.ones((2,) * len(masks))
        shares.flat[-1] = 0
        return cls({column: mask.astype(int) for column, mask in masks.items()}, shares)

    def get_shares(self, codes: Array) -> Array:
        """Return the share of each row of `codes`."""
        return self.shares[tuple(bins[codes[c]] for c, bins in self.bins.items())]

    @cached_property
    def term(self) -> tuple[TableFeatures, Array]:
        """The rule as a part of a log density."""
        axes = map(
            Axis.from_bins,
            self.bins,
            self.bins.values(),
            self.shares.shape,
            strict=True,
        )
        with np.errstate(divide="ignore"):
            logs = np.log(self.shares.ravel()).clip(EXCLUDED)
        return TableFeatures([tuple(axes)]), logs


@dataclass(frozen=True, eq=False)
class NoisySum:
    """A sum over the real rows of some features, with independent normal noise.

    `features` is the axes of a table, moments or scores. `values` and `noise_sds` are
    flat. An infinite sd marks a value that was not measured.
    """

    features: tuple[Axis, ...] | MomentFeatures | ScoreFeatures
    values: Array
    noise_sds: Array

    @property
    def columns(self) -> Columns:
        """The columns that the features depend on."""
        if isinstance(self.features, tuple):
            return tuple(axis.column for axis in self.features)
        return tuple(self.features.columns)


class Problem:
    """The measurements of some columns, stacked into one vector.

    The vector starts with a table of each column's codes, which may be unmeasured.
    """

    def __init__(
        self,
        variables: Sequence[Variable],
        sums: Sequence[NoisySum],
        rules: Sequence[Rule],
        n_rows: float,
    ) -> None:
        self.variables, self.rules, self.n_rows = variables, rules, n_rows
        tables = [s for s in sums if isinstance(s.features, tuple)]
        moments = [s for s in sums if isinstance(s.features, MomentFeatures)]
        scores = [s for s in sums if isinstance(s.features, ScoreFeatures)]
        margins = [self._find_margin(c, tables) for c in range(len(variables))]
        tables = [*margins, *(table for table in tables if table not in margins)]
        moments += [self._build_unclipped_moments(own.features) for own in moments[-1:]]
        self.sums = [*tables, *moments, *scores]
        axes = [s.features for s in tables if isinstance(s.features, tuple)]
        others = [s.features for s in self.sums if not isinstance(s.features, tuple)]
        self.features = StackedFeatures([TableFeatures(axes), *others])
        self.starts = np.cumsum([0, *(len(s.values) for s in self.sums)])
        sds = np.concatenate([s.noise_sds for s in self.sums])
        self.is_measured = np.isfinite(sds)
        self.noise_sds = np.where(self.is_measured, sds, 0.0)
        self.values = np.concatenate([s.values for s in self.sums])

    def _find_margin(self, column: int, tables: Sequence[NoisySum]) -> NoisySum:
        size = self.variables[column].size
        for table in tables:
            if table.columns == (column,) and isinstance(table.features, tuple):
                axis = table.features[0]
                if axis.size == size and (axis.indices == np.arange(size)).all():
                    return table
        axis = Axis.from_bins(column, np.arange(size), size)
        return NoisySum((axis,), np.zeros(size), np.full(size, np.inf))

    def _build_unclipped_moments(self, features: Any) -> NoisySum:
        """Return unmeasured moments whose quadratic form can decay as a normal does.

        A form in clipped rows is constant far from a ridge of collinear columns, and
        would leave rows there. Each number is winsorised instead. Any level may
        shift such a ridge, so the other columns of few levels then join.
        """
        loadings, stretch = {}, 0.0
        for column, own in zip(features.columns, features.loadings, strict=True):
            variable, norms = self.variables[column], np.linalg.norm(own, axis=1)
            spread = np.sqrt(variable.probabilities @ norms**2)
            if variable.is_range.any():
                limit, stretch = _WINSORIZED_SDS * spread, max(stretch, spread)
                own = own * (limit / norms.clip(limit + 1e-12))[:, None]
            loadings[column] = own
        for column, variable in enumerate(self.variables):
            size = next(iter(loadings.values())).shape[1]
            is_small = 1 < variable.size <= _MAX_RIDGE_DIMENSION - size
            if stretch > _COLLINEAR_STRETCH and is_small and column not in loadings:
                added = (np.eye(variable.size) - variable.probabilities)[:, 1:]
                padding = [(0, 0), (0, variable.size - 1)]
                loadings = {c: np.pad(own, padding) for c, own in loadings.items()}
                loadings[column] = np.pad(added, [(0, 0), (size, 0)])
        unclipped = MomentFeatures([*loadings], [*loadings.values()], _UNLIMITED_RADIUS)
        return NoisySum(
            unclipped, np.zeros(unclipped.size), np.full(unclipped.size, np.inf)
        )

    def stack_margins(self, values: Sequence[Array]) -> Array:
        """Return the coefficients that add `values[column][code]` to a row."""
        flat = np.concatenate(values).clip(EXCLUDED)
        return np.pad(flat, (0, self.features.size - len(flat)))

    @cached_property
    def base_coefficients(self) -> Array:
        """The coefficients of the base measure, in which columns are independent."""
        return self.stack_margins([np.log(v.probabilities) for v in self.variables])

    @cached_property
    def min_shares(self) -> Array:
        """For each column, the least share of the rows that its counts can show."""
        sds = np.full(len(self.variables), np.inf)
        for own in self.sums:
            if isinstance(own.features, tuple):
                np.minimum.at(sds, [*own.columns], own.noise_sds.min())
        return np.maximum(sds, 1) / self.n_rows

    @cached_property
    def far_tails(self) -> Array:
        """The indices of the codes in tails that hold too few rows to show."""
        masks = []
        for variable, share in zip(self.variables, self.min_shares, strict=True):
            masses = variable.probabilities * variable.is_range
            outer = np.minimum(masses.cumsum(), masses[::-1].cumsum()[::-1])
            masks.append(variable.is_range & (outer < HIDDEN_SIGNAL * share))
        return np.flatnonzero(np.concatenate(masks))

    def compute_sampling_variances(self, fitted: Array) -> Array:
        """Return the rough variance of each sum between samples of `n_rows` rows."""
        variances = fitted.clip(0) + 1
        for part, rows in zip(self.features.parts, self.features.slices, strict=True):
            if isinstance(part, MomentFeatures | ScoreFeatures):
                i, j = part.triangle
                squares = np.r_[self.n_rows, variances[rows][i == j]]
                variances[rows] = squares[i] * squares[j] / self.n_rows + 1
        return variances

    def compute_skews(self, fitted: Array, variances: Array) -> Array:
        """Return what to subtract from the values, so that the mode becomes the mean.

        A count's posterior has a long lower tail on the log scale, so its mode fits
        too much of the positive noise. The term is that of a variational normal
        approximation, in which a count above its value is also more constrained.
        """
        counts = fitted.clip(np.finfo(np.float32).tiny)
        skews = variances / (counts + (counts - self.values).clip(0))
        skews[self.features.slices[0].stop :] = 0  # Moments are not counts.
        return np.minimum(skews, self.noise_sds)
