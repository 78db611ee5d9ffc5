"""One parameter's mixed posterior, with its components."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .._utils.typing import Array, Seed
from .._utils.validation import check_count, make_rng
from ..analysis import Analysis
from ..mixture import draw_parameters, get_final_step
from ._common import (
    add_to_legend,
    escape_mathtext,
    find_parameter_indices,
    get_or_create_axes,
    get_parameter_names,
)

_N_POINTS = 600
_N_DRAWS = 2000  # From each component.
_N_REFERENCE_DRAWS = 50_000
_COMPONENT_HEIGHT = 0.35  # Relative to the mixture's.


def _select_bandwidth(draws: Array) -> float:
    spread = min(draws.std(), np.ptp(np.quantile(draws, [0.25, 0.75])) / 1.34)
    return spread * len(draws) ** -0.2


def estimate_density(draws: Array, grid: Array, min_bandwidth: float = 0.0) -> Array:
    """Return a Gaussian kernel estimate of the density on an even `grid`."""
    step = grid[1] - grid[0]
    limits = grid[0] - step / 2, grid[-1] + step / 2
    counts = np.histogram(draws, len(grid), limits)[0] / (len(draws) * step)
    bandwidth = np.clip(
        max(_select_bandwidth(draws), min_bandwidth) / step, 1, len(grid)
    )
    return gaussian_filter1d(counts, bandwidth, mode="nearest")


class MixtureDisplay:
    """The density of one parameter under a mixture, and under its components.

    Components that are narrow relative to the mixture mean that the data sets are large
    enough. A multimodal mixture means that there are too few of them.

    Parameters
    ----------
    grid : ndarray of shape (n_points,)
        Values of the parameter.
    densities : ndarray of shape (n_datasets, n_points)
        The density of each component.
    parameter_name : str, default=""
        The label of the axis.
    interval : array-like of shape (2,), default=None
        A range to shade.
    references : dict of ndarrays of shape (n_points,), default=None
        Other densities, by name.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.
    line_ : matplotlib Line2D
        The mixture's density.
    component_lines_ : list of Line2D
        The components' densities, scaled down together.

    Examples
    --------
    >>> from sksynthbayes import MixturePosteriorEstimator
    >>> from sksynthbayes.datasets import load_adult
    >>> from sksynthbayes.plotting import MixtureDisplay
    >>> table = load_adult()
    >>> mixture = MixturePosteriorEstimator().fit(table[["gender"]], table["income"])
    >>> MixtureDisplay.from_estimator(mixture, "intercept").ax_.get_xlabel()
    'intercept'
    """

    def __init__(
        self,
        grid: Array,
        densities: Array,
        *,
        parameter_name: str = "",
        interval: Any = None,
        references: Mapping[str, Array] | None = None,
    ) -> None:
        self.grid = grid
        self.densities = densities
        self.parameter_name = parameter_name
        self.interval = interval
        self.references = references

    @classmethod
    def from_estimator(
        cls,
        mixture: Any,
        parameter: int | str = 0,
        *,
        level: float = 0.95,
        references: Mapping[str, Any] | None = None,
        n_components: int = 30,
        random_state: Seed = 0,
        ax: Any = None,
    ) -> Self:
        """Plot a fitted mixture.

        Parameters
        ----------
        mixture : MixturePosteriorEstimator
            Fitted, with an estimator that has a posterior.
        parameter : int or str, default=0
            The parameter's index or name.
        level : float, default=0.95
            The level of the shaded credible interval.
        references : dict or None, default=None
            Posteriors to compare with, by name. Each has `sample_posterior`, and
            the same parameters, or is an array of draws of this parameter.
        n_components : int, default=30
            How many components to show.
        random_state : int, Generator or None, default=0
            Seeds the draws for the density estimates.
        ax : matplotlib Axes or None, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        MixtureDisplay
            The display.
        """
        names, rng = get_parameter_names(mixture), make_rng(random_state)
        (index,) = find_parameter_indices(names, [parameter])
        interval = mixture.credible_interval(level)[index]

        def sample_parameter(posterior: Any, n_draws: int) -> Array:
            if isinstance(posterior, np.ndarray | list) or hasattr(posterior, "iloc"):
                return np.ravel(posterior)
            return draw_parameters(get_final_step(posterior), n_draws, rng)[:, index]

        components = [sample_parameter(each, _N_DRAWS) for each in mixture.estimators_]
        others = {
            name: sample_parameter(posterior, _N_REFERENCE_DRAWS)
            for name, posterior in (references or {}).items()
        }
        shown = [np.ravel(components), *others.values()]
        limits = np.r_[interval, *(np.quantile(d, [0.005, 0.995]) for d in shown)]
        margin = 0.15 * np.ptp(limits) or 1.0
        grid = np.linspace(limits.min() - margin, limits.max() + margin, _N_POINTS)
        bandwidth = 0.0
        if isinstance(mixture.estimator, Analysis):  # Its components are nearly points.
            bandwidth = _select_bandwidth(np.mean(components, axis=1))
        return cls(
            grid,
            np.array(
                [estimate_density(draws, grid, bandwidth) for draws in components]
            ),
            parameter_name=names[index],
            interval=interval,
            references={
                name: estimate_density(draws, grid) for name, draws in others.items()
            },
        ).plot(ax, n_components=n_components)

    def plot(self, ax: Any = None, *, n_components: int = 30) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes or None, default=None
            Where to draw; by default a new figure.
        n_components : int, default=30
            How many components to show.

        Returns
        -------
        MixtureDisplay
            This display.
        """
        shown = self.densities[: check_count("n_components", n_components, minimum=0)]
        ax, mixed = get_or_create_axes(ax), self.densities.mean(axis=0)
        (self.line_,) = ax.plot(self.grid, mixed, color="C0", linewidth=2, zorder=3)
        entries = [(self.line_, "mixture")]
        scale = _COMPONENT_HEIGHT * mixed.max() / np.median(self.densities.max(axis=1))
        self.component_lines_ = ax.plot(
            self.grid, scale * shown.T, color="0.45", linewidth=0.6, alpha=0.5
        )
        entries += [(line, "components, scaled") for line in self.component_lines_[:1]]
        if self.interval is not None:
            inside = (self.interval[0] <= self.grid) & (self.grid <= self.interval[1])
            shade = ax.fill_between(
                self.grid, mixed, where=inside, color="C0", alpha=0.12, linewidth=0
            )
            entries.append((shade, "credible interval"))
        for i, (name, values) in enumerate((self.references or {}).items(), start=1):
            (line,) = ax.plot(self.grid, values, f"C{i}--", zorder=4)
            entries.append((line, name))
        ax.set(xlabel=escape_mathtext(self.parameter_name), ylabel="density")
        ax.set(xlim=self.grid[[0, -1]], ylim=(0, None))
        add_to_legend(ax, *entries)
        self.ax_, self.figure_ = ax, ax.figure
        return self
