"""Credible intervals, one row for each parameter."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from ..mixture import get_final_step
from ._common import (
    add_to_legend,
    escape_mathtext,
    find_parameter_indices,
    get_or_create_axes,
    get_parameter_names,
)

_COLUMNS = ["mean", "lower", "upper"]


def _summarize_posterior(
    name: str, posterior: Any, level: float, names: list[str], rows: list[int]
) -> Any:
    """Return a posterior's means and intervals, for the mixture's `names[rows]`."""
    if isinstance(posterior, pd.DataFrame):
        table = posterior
    elif hasattr(posterior, "summary"):
        table = posterior.summary(level)
    else:
        model = get_final_step(posterior)
        values = np.column_stack(
            [model.posterior_mean_, model.credible_interval(level)]
        )
        table = pd.DataFrame(values, columns=_COLUMNS)
    selected = [names[row] for row in rows]
    if set(selected) <= set(table.index):
        return table.loc[selected]
    if len(table) != len(names):
        raise ValueError(
            f"references[{name!r}] has {len(table)} parameters, and the mixture has "
            f"{len(names)}. Compare fits of the same model."
        )
    return table.set_axis(names).iloc[rows]


class ForestDisplay:
    """A forest plot of means and credible intervals.

    Parameters
    ----------
    summaries : dict of DataFrames
        For each named analysis, the columns "mean", "lower" and "upper". All have
        the same index of parameters.
    level : float, default=0.95
        The intervals' level, for the label.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.
    intervals_ : list of LineCollection
        The intervals of each analysis.

    Examples
    --------
    >>> import pandas as pd
    >>> from sksynthbayes.plotting import ForestDisplay
    >>> table = pd.DataFrame({"mean": [1], "lower": [0], "upper": [3]}, ["slope"])
    >>> ForestDisplay({"mixture": table}).plot().ax_.get_xlabel()
    'mean and 95% interval'
    """

    def __init__(
        self, summaries: Mapping[str, pd.DataFrame], *, level: float = 0.95
    ) -> None:
        self.summaries = summaries
        self.level = level

    @classmethod
    def from_estimator(
        cls,
        mixture: Any,
        parameters: Any = None,
        *,
        level: float = 0.95,
        references: Mapping[str, Any] | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot a fitted mixture.

        Parameters
        ----------
        mixture : MixturePosteriorEstimator or analysis
            Fitted, with an estimator that has a posterior.
        parameters : list of int or str, default=None
            The indices or names to show; by default all.
        level : float, default=0.95
            The probability inside each interval.
        references : dict or None, default=None
            Other fits of the same model, by name: mixtures, Gaussian approximations,
            this library's models and analyses, or tables such as that of
            `combine_estimates`.
        ax : matplotlib Axes or None, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        ForestDisplay
            The display.
        """
        names = get_parameter_names(mixture, allow_analysis=True)
        rows = find_parameter_indices(names, parameters, "parameters")
        summaries = {
            name: _summarize_posterior(name, posterior, level, names, rows)
            for name, posterior in {"mixture": mixture, **(references or {})}.items()
        }
        return cls(summaries, level=level).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes or None, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        ForestDisplay
            This display.
        """
        names, count = next(iter(self.summaries.values())).index, len(self.summaries)
        ax = get_or_create_axes(
            ax, figsize=(6.4, 1.5 + len(names) * (0.15 + 0.1 * count))
        )
        self.intervals_, entries = [], []
        for i, (name, table) in enumerate(self.summaries.items()):
            mean, lower, upper = table[_COLUMNS].to_numpy().T
            rows = np.arange(len(names)) + 0.7 * (i - (count - 1) / 2) / count
            self.intervals_.append(ax.hlines(rows, lower, upper, color=f"C{i}"))
            (points,) = ax.plot(mean, rows, f"C{i}o", markersize=4)
            entries.append((points, name))
        low, high = ax.get_xlim()
        if low < 0 < high:
            ax.axvline(0, color="0.6", linewidth=0.8, zorder=0)
        ax.set_yticks(range(len(names)), [*map(escape_mathtext, names)])
        ax.set_ylim(len(names) - 0.5, -0.5)
        ax.set_xlabel(f"mean and {100 * self.level:g}% interval")
        if count > 1:
            above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}
            add_to_legend(ax, *entries, ncols=min(count, 3), frameon=False, **above)
        self.ax_, self.figure_ = ax, ax.figure
        return self
