"""Empirical coverage of intervals against their nominal level."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.stats import binom

from .._utils.typing import Array
from ..mixture import CalibrationCheck
from ._common import add_to_legend, find_parameter_indices, get_or_create_axes

_MAX_NAMED = 8


class CoverageDisplay:
    """Coverage against level. A curve under the grey band is overconfident.

    The band contains a calibrated parameter's coverage 95% of the time, at each level.

    Parameters
    ----------
    levels : ndarray of shape (n_levels,)
        The intervals' levels.
    coverage : ndarray of shape (n_levels, n_curves)
        The fraction of repeats in which each interval contained the true value.
    names : list of str
        The name of each curve. Of more than 8, only the lowest is labelled.
    n_repeats : int or None, default=None
        The number of repeats, which sets the band.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.
    lines_ : list of Line2D
        The curves.

    Examples
    --------
    >>> from sksynthbayes.plotting import CoverageDisplay
    >>> display = CoverageDisplay([0.5, 0.9], [[0.48], [0.92]], ["slope"], n_repeats=50)
    >>> len(display.plot().lines_)
    1
    """

    def __init__(
        self,
        levels: Array,
        coverage: Array,
        names: Sequence[str],
        *,
        n_repeats: int | None = None,
    ) -> None:
        self.levels = levels
        self.coverage = coverage
        self.names = names
        self.n_repeats = n_repeats

    @classmethod
    def from_check(
        cls, check: CalibrationCheck, parameters: Any = None, *, ax: Any = None
    ) -> Self:
        """Plot the result of `check_calibration`.

        Parameters
        ----------
        check : CalibrationCheck
            The result.
        parameters : list of int or str, default=None
            The indices or names to show; by default all.
        ax : matplotlib Axes or None, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        CoverageDisplay
            The display.
        """
        if not isinstance(check, CalibrationCheck):
            raise ValueError("check must be the result of check_calibration(mixture).")
        shown = find_parameter_indices(
            [*check.parameter_names], parameters, "parameters"
        )
        coverage = check.covered.mean(axis=0)[:, shown]
        names = [*check.parameter_names[shown]]
        return cls(check.levels, coverage, names, n_repeats=len(check.covered)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes or None, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        CoverageDisplay
            This display.
        """
        ax, coverage = get_or_create_axes(ax), np.asarray(self.coverage)
        ax.plot([0, 1], [0, 1], "k:", linewidth=1)
        if len(self.names) <= _MAX_NAMED:
            self.lines_ = ax.plot(self.levels, coverage, marker="o", markersize=3)
            entries = [*zip(self.lines_, self.names, strict=True)]
        else:
            self.lines_ = ax.plot(self.levels, coverage, "C0", linewidth=0.6, alpha=0.4)
            worst = int(coverage.mean(axis=0).argmin())
            self.lines_[worst].set(color="C3", linewidth=1.5, alpha=1, zorder=3)
            (mean,) = ax.plot(self.levels, coverage.mean(axis=1), "k", linewidth=2)
            entries = [(mean, "mean"), (self.lines_[worst], self.names[worst])]
        if self.n_repeats:
            grid = np.linspace(0, 1, 51)
            limits = np.divide(
                binom.interval(0.95, self.n_repeats, grid), self.n_repeats
            )
            band = ax.fill_between(grid, *limits, color="0.9", linewidth=0, zorder=0)
            entries.append((band, "calibrated"))
        ax.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="level", ylabel="coverage")
        add_to_legend(ax, *entries, loc="best")
        self.ax_, self.figure_ = ax, ax.figure
        return self
