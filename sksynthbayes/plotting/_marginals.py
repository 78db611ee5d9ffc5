"""Synthetic against released marginals."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .._utils.typing import Seed
from ..mixture import ModelCheck, check_model
from ._common import add_to_legend, escape_mathtext, get_or_create_axes

_MAX_NAMED_CELLS = 60
_MAX_POINTS = 20_000
_MAX_Z_SCORE = 4


class MarginalDisplay:
    """The released noisy values, beside the same values of synthetic rows.

    A table of up to 60 named cells gets a row for each, with bars of two standard
    deviations. More cells are shown as their standardised residuals, against their
    size.

    Parameters
    ----------
    cells : DataFrame
        As `ModelCheck.cells` returns, or several of `ModelCheck.values` joined.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.

    Examples
    --------
    >>> from sksynthbayes import NoiseAwareSynthesizer
    >>> from sksynthbayes.datasets import load_adult
    >>> from sksynthbayes.plotting import MarginalDisplay
    >>> synthesizer = NoiseAwareSynthesizer().fit(load_adult()[["gender", "income"]])
    >>> MarginalDisplay.from_release(synthesizer, ["gender", "income"]).cells.shape
    (4, 5)
    """

    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells

    @classmethod
    def from_check(
        cls, check: ModelCheck, columns: Any = None, *, ax: Any = None
    ) -> Self:
        """Plot the result of `check_model`.

        Parameters
        ----------
        check : ModelCheck
            The result.
        columns : list or None, default=None
            The columns of one measured table; by default all cells of all of them.
            Of several tables of these columns, the first is drawn; for another, use
            `MarginalDisplay(check.cells(columns, index)).plot()`.
        ax : matplotlib Axes or None, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        MarginalDisplay
            The display.
        """
        if not isinstance(check, ModelCheck):
            raise ValueError("check must be the result of check_model(release).")
        if columns is None:
            return cls(pd.concat(check.values, ignore_index=True)).plot(ax)
        return cls(check.cells(columns)).plot(ax)

    @classmethod
    def from_release(
        cls, source: Any, columns: Any = None, *, random_state: Seed = 0, ax: Any = None
    ) -> Self:
        """Run `check_model`, and plot its result.

        Parameters
        ----------
        source : Release, fitted synthesizer or fitted mixture
            What to check.
        columns : list or None, default=None
            As in `from_check`.
        random_state : int, Generator or None, default=0
            Seeds the synthetic rows.
        ax : matplotlib Axes or None, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        MarginalDisplay
            The display.
        """
        check = check_model(source, random_state=random_state)
        return cls.from_check(check, columns, ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes or None, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        MarginalDisplay
            This display.
        """
        is_named = isinstance(self.cells.index, pd.MultiIndex)
        if is_named and len(self.cells) <= _MAX_NAMED_CELLS:
            ax = get_or_create_axes(ax, figsize=(6.4, 1.5 + 0.25 * len(self.cells)))
            self._plot_rows(ax)
        else:
            ax = get_or_create_axes(ax)
            self._plot_residuals(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _scale_counts(self, ax: Any) -> None:
        """Make the x axis linear within the noise, and logarithmic beyond it."""
        linear = 10 ** np.ceil(np.log10(max(2 * self.cells["noise_sd"].median(), 1)))
        # Just over a power of ten, or rounding adds a tick a decade too low.
        ax.set_xscale("symlog", linthresh=1.001 * linear)
        ax.xaxis.set_major_formatter("{x:,.0f}")

    def _plot_rows(self, ax: Any) -> None:
        cells, rows, entries = self.cells, np.arange(len(self.cells)), []
        self._scale_counts(ax)
        for name, sd, shift in (
            ("released", "noise_sd", -0.17),
            ("synthetic", "synthetic_sd", 0.17),
        ):
            bars = ax.errorbar(
                cells[name], rows + shift, xerr=2 * cells[sd], fmt="o", markersize=3
            )
            entries.append((bars, f"{name} ± 2 sd"))
        ax.set_yticks(
            rows, [escape_mathtext(", ".join(levels)) for levels in cells.index]
        )
        ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel="rows")
        ax.set_ylabel(escape_mathtext(", ".join(map(str, cells.index.names))))
        add_to_legend(ax, *entries)

    def _plot_residuals(self, ax: Any) -> None:
        cells = self.cells
        is_large = cells["z"].abs() > _MAX_Z_SCORE
        # Subsample the cells with small residuals, and keep all with large ones.
        small_residuals = cells[~is_large].iloc[:: len(cells) // _MAX_POINTS + 1]
        self._scale_counts(ax)
        entries = [(ax.axhspan(-2, 2, color="0.9", zorder=0), "± 2 sd")]
        for part, colour, name in (
            (small_residuals, "C0", "cells"),
            (cells[is_large], "C3", f"beyond {_MAX_Z_SCORE} sd"),
        ):
            if len(part):
                points = ax.scatter(part["synthetic"], part["z"], 8, colour, alpha=0.6)
                entries.append((points, name))
        y_limit = 1.1 * max(cells["z"].abs().max(), _MAX_Z_SCORE)
        ax.set(ylim=(-y_limit, y_limit), xlabel="synthetic value")
        ax.set_ylabel("(released − synthetic) / sd")
        add_to_legend(ax, *entries)
