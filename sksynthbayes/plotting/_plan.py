"""The expected width and power of analyses against ε."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ..evaluation import ReleasePlan
from ._common import add_to_legend, get_or_create_axes


class PlanDisplay:
    """Width and power against ε. A dotted line is the value without privacy.

    Parameters
    ----------
    summary : DataFrame
        The columns "width_ratio", "power" and "real_power", with an index of
        "epsilon" and "analysis".

    Attributes
    ----------
    axes_ : ndarray of two matplotlib Axes
        Those of the width ratio and of the power.
    figure_ : matplotlib Figure
        The figure.
    lines_ : list of pairs of Line2D
        Each analysis's width ratio and power.

    Examples
    --------
    >>> import pandas as pd
    >>> from sksynthbayes.plotting import PlanDisplay
    >>> rows = {"epsilon": [1, 5], "analysis": "wages", "width_ratio": [3, 1.5]}
    >>> summary = pd.DataFrame(rows | {"power": [0.6, 0.9], "real_power": 1.0})
    >>> len(PlanDisplay(summary.set_index(["epsilon", "analysis"])).plot().lines_)
    1
    """

    def __init__(self, summary: pd.DataFrame) -> None:
        self.summary = summary

    @classmethod
    def from_plan(cls, plan: ReleasePlan, *, ax: Any = None) -> Self:
        """Plot the result of `plan_release`.

        Parameters
        ----------
        plan : ReleasePlan
            The result.
        ax : pair of matplotlib Axes or None, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        PlanDisplay
            The display.
        """
        return cls(plan.summary).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : pair of matplotlib Axes or None, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        PlanDisplay
            This display.
        """
        axes = np.ravel(get_or_create_axes(ax, 2, sharex=True, figsize=(9, 3.8)))
        if len(axes) != 2:
            raise ValueError(f"ax must be a pair of Axes, got {len(axes)}.")
        width_ax, power_ax = axes
        self.lines_, entries = [], []
        groups = self.summary.reset_index().groupby("analysis", sort=False)
        for i, (name, rows) in enumerate(groups):
            epsilons, color = rows["epsilon"], f"C{i}"
            (width,) = width_ax.plot(epsilons, rows["width_ratio"], "o-", color=color)
            (power,) = power_ax.plot(epsilons, rows["power"], "o-", color=color)
            power_ax.axhline(rows["real_power"].iloc[0], color=color, linestyle=":")
            self.lines_.append((width, power))
            entries.append((width, name))
        width_ax.axhline(1, color="0.5", linestyle=":")
        width_ax.set(ylabel="median width, over that without privacy", ylim=(0, None))
        power_ax.set(ylabel="mean power", ylim=(0, 1.03))
        ticks = self.summary.index.unique("epsilon")
        for own in axes:
            own.set(xlabel="ε", xscale="log")
            own.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
            own.minorticks_off()
        add_to_legend(width_ax, *entries)
        self.axes_, self.figure_ = axes, width_ax.figure
        return self
