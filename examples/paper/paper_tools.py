"""The sizes of a run, and what the figures have in common."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from PIL import Image
from scipy.stats import gaussian_kde

from sksynthbayes import MixturePosteriorEstimator, total_variation

LEVELS = np.array([0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95])
COLOURS = {
    "mixture": "C0",
    "exact posterior": "C1",
    "DP-GLM": "C2",
    "DPVI": "C2",
    "equation 16": "C3",
    "paper's marginals": "C4",
    "non-private": "0.3",
}


@dataclass(frozen=True)
class ExperimentSizes:
    """How much work a run does. m is the number of data sets, and c their size."""

    m: int
    m_grid: tuple
    c_grid: tuple
    grid_repeats: int
    toy_epsilons: tuple
    toy_repeats: int
    adult_epsilons: tuple
    adult_repeats: int
    adult_m: int
    adult_columns: int
    n_steps: int  # Of the exact sampler, and of DPVI.
    n_draws: int


FULL = ExperimentSizes(
    m=400,
    m_grid=(10, 25, 50, 100, 200, 400),
    c_grid=(1, 2, 5, 20, 100),
    grid_repeats=4,
    toy_epsilons=(0.1, 0.5, 1.0),
    toy_repeats=100,
    adult_epsilons=(0.25, 0.5, 1.0),
    adult_repeats=20,
    adult_m=100,
    adult_columns=10,
    n_steps=2000,
    n_draws=20_000,
)
QUICK = ExperimentSizes(
    m=8,
    m_grid=(4, 8),
    c_grid=(1, 20),
    grid_repeats=1,
    toy_epsilons=(0.1, 0.5, 1.0),
    toy_repeats=1,
    adult_epsilons=(1.0,),
    adult_repeats=1,
    adult_m=4,
    adult_columns=4,
    n_steps=100,
    n_draws=400,
)


@dataclass(frozen=True)
class ExperimentRun:
    """One reproduction: its sizes, its output directory and its number of workers."""

    sizes: ExperimentSizes
    output_directory: Path
    n_jobs: int

    def map_tasks(self, function, tasks):
        """Return `function(*task)` for each task."""
        return Parallel(self.n_jobs)(
            delayed(_call_without_warnings)(function, *t) for t in tasks
        )

    def save_figure(self, number, figure):
        """Write a figure as a small PNG."""
        buffer = io.BytesIO()
        figure.savefig(buffer, dpi=80)
        image = Image.open(buffer).convert("RGB")
        small = image.quantize(64, Image.Quantize.FASTOCTREE)
        small.save(self.output_directory / f"figure{number:02}.png", optimize=True)

    def print_table(self, title, table):
        """Print the numbers that a figure plots."""
        text = pd.DataFrame(table).to_string(float_format="{:.3g}".format)
        print(f"\n{title}\n{text}", flush=True)


def _call_without_warnings(function, *arguments):
    # The paper's own marginals leave pairs unmeasured, which raises a warning.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return function(*arguments)


def make_panels(n_rows, n_columns, width=3.2, height=2.3, **options):
    size = n_columns * width, n_rows * height + 0.4
    figure = Figure(size, layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, squeeze=False, **options)


def add_shared_legend(figure, ax):
    entries = ax.get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=6, frameon=False)


def fit_mixture(estimator, release, m, c, seed, **columns):
    mixture = MixturePosteriorEstimator(
        estimator, n_datasets=m, size_ratio=c, random_state=seed
    )
    return mixture.fit_synthetic(release, **columns)


def compute_intervals(posterior):
    """Return the endpoints (level, parameter, 2) of a fitted model, or of draws."""
    if hasattr(posterior, "credible_interval"):
        return np.array([posterior.credible_interval(level) for level in LEVELS])
    endpoints = np.quantile(posterior, 0.5 + np.outer(LEVELS, [-0.5, 0.5]), axis=0)
    return endpoints.transpose(0, 2, 1)


def compute_coverage_and_width(endpoints, truth):
    """Average `compute_intervals` over repeats, to two arrays (level, parameter)."""
    endpoints = np.array(endpoints)
    covered = (endpoints[..., 0] <= truth) & (truth <= endpoints[..., 1])
    return covered.mean(axis=0), np.ptp(endpoints, axis=-1).mean(axis=0)


def plot_densities(ax, draws_by_method, range_methods, n_ticks="auto"):
    """Draw one parameter's posteriors, over the range of `range_methods`."""
    endpoints = [
        np.quantile(draws_by_method[name], [0.005, 0.995]) for name in range_methods
    ]
    grid = np.linspace(np.min(endpoints), np.max(endpoints), 200)
    for name, draws in draws_by_method.items():
        density = gaussian_kde(draws[:5000])(grid)
        ax.plot(grid, density, color=COLOURS[name], label=name, linewidth=1.3)
    ax.set(yticks=[], ylim=(0, None))
    ax.locator_params("x", nbins=n_ticks)


def plot_by_level(ax, curves_by_method, is_coverage):
    """Draw one parameter's coverage, or width, at each level."""
    for name, curve in curves_by_method.items():
        ax.plot(LEVELS, curve, color=COLOURS[name], label=name, linewidth=1.3)
    if is_coverage:
        ax.plot([0, 1], [0, 1], "k:", linewidth=0.8)


def compute_distances_by_m(mixture, target, sizes):
    """Return the TV (m, parameter) from the first m components to `target` draws."""
    n_each = max(sizes.n_draws // min(sizes.m_grid), 100)
    draws = np.array([each.sample_posterior(n_each) for each in mixture.estimators_])
    return np.array(
        [
            total_variation(np.vstack(draws[:m, : sizes.n_draws // m]), target)
            for m in sizes.m_grid
        ]
    )


def plot_distances(axes, distances, sizes, y_max):
    """Draw TV (c, m) against m, and against c, on axes that reach `y_max`."""
    for ax, x, rows, others, (along, across) in (
        (axes[0], sizes.m_grid, distances, sizes.c_grid, "mc"),
        (axes[1], sizes.c_grid, distances.T, sizes.m_grid, "cm"),
    ):
        for row, other in zip(rows, others, strict=True):
            ax.plot(x, row, ".-", label=f"{across} = {other}")
        ax.set(xscale="log", xlabel=along, ylim=(0, y_max))
        ax.set_xticks(x, map(str, x))
        ax.minorticks_off()
        ax.legend(fontsize="x-small", ncols=2)
