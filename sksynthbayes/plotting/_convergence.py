"""Convergence of an interval in the number and the size of the data sets."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
lazy from matplotlib.ticker import LogLocator, NullLocator

from .._utils.typing import Array, Seed
from .._utils.validation import check_positive, make_rng
from ..mixture import (
    compute_parameter_interval,
    get_state,
    make_reanalysis,
    require_release,
)
from ._common import (
    escape_mathtext,
    find_parameter_indices,
    get_or_create_axes,
    get_parameter_names,
)

_MIN_DATASETS, _N_POINTS = 5, 25


class ConvergenceDisplay:
    """One parameter's interval against `n_datasets` (m) and `size_ratio` (c).

    Where the limits have converged, a larger setting does not change the interval.

    Parameters
    ----------
    by_n_datasets : dict
        The lower limit, the mean and the upper limit at each m.
    by_size_ratio : dict or None, default=None
        The same at each c, for a second panel.
    parameter_name : str, default=""
        The label of the axis.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes
        One for each panel.
    figure_ : matplotlib Figure
        The figure.
    lines_ : list of lists of Line2D
        Each panel's lower limit, mean and upper limit.

    Examples
    --------
    >>> from sksynthbayes.plotting import ConvergenceDisplay
    >>> ConvergenceDisplay({10: (0, 1, 2), 100: (0.2, 1, 1.8)}).plot().axes_.shape
    (1,)
    """

    def __init__(
        self,
        by_n_datasets: Mapping[float, Any],
        by_size_ratio: Mapping[float, Any] | None = None,
        *,
        parameter_name: str = "",
    ) -> None:
        self.by_n_datasets = by_n_datasets
        self.by_size_ratio = by_size_ratio
        self.parameter_name = parameter_name

    @classmethod
    def from_estimator(
        cls,
        mixture: Any,
        parameter: int | str = 0,
        *,
        size_ratios: Sequence[float] = (1, 2, 5, 10, 20),
        level: float = 0.95,
        random_state: Seed = 0,
        ax: Any = None,
    ) -> Self:
        """Plot a mixture's first m components, and refit it at each size ratio.

        Parameters
        ----------
        mixture : MixturePosteriorEstimator
            Fitted, with an estimator that has a posterior. It is left unchanged.
        parameter : int or str, default=0
            The parameter's index or name.
        size_ratios : list of float, default=(1, 2, 5, 10, 20)
            Each costs one fit of the mixture, and no budget. If there are none, or
            the mixture was fitted to plain tables, there is no second panel.
        level : float, default=0.95
            The probability inside each interval.
        random_state : int, Generator or None, default=0
            Seeds the refits.
        ax : list of matplotlib Axes or None, default=None
            One for each panel; by default a new figure.

        Returns
        -------
        ConvergenceDisplay
            The display.
        """
        names, rng = get_parameter_names(mixture), make_rng(random_state)
        (index,) = find_parameter_indices(names, [parameter])
        ratios = sorted(check_positive("Each of size_ratios", c) for c in size_ratios)

        def summarize_draws(draws: Array) -> tuple[float, float, float]:
            is_positive = get_state(mixture).require_posterior().is_positive[[index]]
            lower, upper = compute_parameter_interval(
                draws[..., [index]], is_positive, level
            )[0]
            return lower, draws[..., index].mean(), upper

        draws = mixture.component_draws_
        sizes = np.geomspace(min(_MIN_DATASETS, len(draws)), len(draws), _N_POINTS)
        by_m = {
            m: summarize_draws(draws[:m]) for m in sizes.round().astype(int).tolist()
        }
        by_c = {}
        if ratios and mixture.synthesizer_ is not None:
            release = require_release(mixture)
            analysis, seed = make_reanalysis(mixture, release, rng), rng.integers(2**63)
            for c in ratios:  # One seed gives the same populations, so only c differs.
                ratio_rng = np.random.default_rng(seed)
                by_c[c] = summarize_draws(
                    analysis.fit_release(release, len(draws), c, ratio_rng)
                )
        return cls(by_m, by_c, parameter_name=names[index]).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : list of matplotlib Axes or None, default=None
            One for each panel; by default a new figure.

        Returns
        -------
        ConvergenceDisplay
            This display.
        """
        panels = {"n_datasets (m)": self.by_n_datasets}
        if self.by_size_ratio:
            panels["size_ratio (c)"] = self.by_size_ratio
        size = (1 + 3.5 * len(panels), 3.5)
        axes = np.ravel(get_or_create_axes(ax, len(panels), sharey=True, figsize=size))
        if len(axes) != len(panels):
            raise ValueError(f"ax must hold {len(panels)} axes, got {len(axes)}.")
        self.lines_ = []
        for panel_ax, (label, points) in zip(axes, panels.items(), strict=True):
            x, y = [*points], np.array([*points.values()])
            panel_ax.fill_between(
                x, y[:, 0], y[:, 2], color="C0", alpha=0.12, linewidth=0
            )
            self.lines_.append(panel_ax.plot(x, y, "C0.-", linewidth=1))
            self.lines_[-1][1].set(linestyle="--", marker="")
            panel_ax.set(xscale="log", xlabel=label)
            _label_round_numbers(panel_ax.xaxis)
        axes[0].set_ylabel(escape_mathtext(self.parameter_name))
        self.axes_, self.figure_ = axes, axes[0].figure
        return self


def _label_round_numbers(axis: Any) -> None:
    axis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
    axis.set_major_formatter("{x:g}")
