"""Figures 7 to 11: a private logistic regression on Toy."""

import numpy as np
import pandas as pd
from baseline_dp_glm import sample_dp_glm
from baseline_exact import sample_exact_posterior
from paper_tools import (
    add_shared_legend,
    compute_coverage_and_width,
    compute_distances_by_m,
    compute_intervals,
    fit_mixture,
    make_panels,
    plot_by_level,
    plot_densities,
    plot_distances,
)
from workloads import PAPER_PRIOR_SCALE, TOY_COEFFICIENTS, TOY_DOMAIN, make_toy_table

from sksynthbayes import BayesianLogisticRegression, NoiseAwareSynthesizer

FEATURES, SIZE_RATIO = ["x1", "x2"], 20


def make_model():
    return BayesianLogisticRegression(PAPER_PRIOR_SCALE, fit_intercept=False)


def run_trial(epsilon, seed, sizes):
    """Return a table, its release, and the posteriors that the library gives."""
    table = make_toy_table(np.random.default_rng([seed, 1]))
    synthesizer = NoiseAwareSynthesizer(
        epsilon,
        delta=len(table) ** -2,
        domain=TOY_DOMAIN,
        marginals=[tuple(table)],
        noise_seed=seed,
        random_state=seed,
    )
    release = synthesizer.fit(table).release_
    fits = {
        "mixture": fit_mixture(
            make_model(), release, sizes.m, SIZE_RATIO, seed, target="y"
        ),
        "non-private": make_model().fit(table[FEATURES], table["y"]),
    }
    endpoints = {name: compute_intervals(fit) for name, fit in fits.items()}
    draws = {name: f.sample_posterior(5000, 0) for name, f in fits.items() if not seed}
    return table, release, endpoints, draws


def draw_baseline_posteriors(tables, releases, sizes):
    """Return draws (repeat, draw, 2). The exact posterior sees the mixture's noise."""
    rng, rows = np.random.default_rng(0), np.array(tables)
    noisy = np.array([release.measurements_[0].values.ravel() for release in releases])
    sd, rho = releases[0].measurements_[0].noise_scale, releases[0].privacy_.rho
    return {
        "exact posterior": sample_exact_posterior(
            noisy, sd, rows.shape[1], sizes.n_steps, sizes.n_draws, rng
        ),
        "DP-GLM": sample_dp_glm(
            rows[..., :2], rows[..., 2], rho, sizes.n_draws // 4, rng
        ),
    }


def compute_distances(release, target, c, seed, sizes):
    mixture = fit_mixture(make_model(), release, sizes.m, c, seed, target="y")
    return compute_distances_by_m(mixture, target, sizes)


def plot_convergence(run, number, epsilon, releases, targets):
    """Draw the TV to the exact posterior, over m and c."""
    sizes, repeats = run.sizes, range(run.sizes.grid_repeats)
    tasks = [
        (releases[s], targets[s], c, s, sizes) for s in repeats for c in sizes.c_grid
    ]
    tv_values = np.mean(
        np.split(np.array(run.map_tasks(compute_distances, tasks)), len(repeats)),
        axis=0,
    )
    figure, (axes,) = make_panels(1, 4, 2.7, sharey=True)
    for j, name in enumerate(FEATURES):
        plot_distances(axes[2 * j :], tv_values[..., j], sizes, 1.35 * tv_values.max())
        for ax in axes[2 * j : 2 * j + 2]:
            ax.set_title(f"{name}, ε = {epsilon:g}")
    axes[0].set_ylabel("TV to the exact posterior")
    run.save_figure(number, figure)
    table = pd.DataFrame(tv_values.mean(axis=-1), sizes.c_grid, sizes.m_grid)
    run.print_table(f"Figure {number}: ε = {epsilon:g}, TV by c (rows) and m", table)


def reproduce_figures(run):
    sizes, summary = run.sizes, {}
    densities, density_axes = make_panels(2, len(sizes.toy_epsilons))
    calibration, calibration_axes = make_panels(len(sizes.toy_epsilons), 4, 2.6, 2.1)
    for i, epsilon in enumerate(sizes.toy_epsilons):
        tasks = [(epsilon, seed, sizes) for seed in range(sizes.toy_repeats)]
        tables, releases, endpoints, draws = zip(
            *run.map_tasks(run_trial, tasks), strict=True
        )
        others = draw_baseline_posteriors(tables, releases, sizes)
        first = draws[0] | {name: each[0] for name, each in others.items()}
        by_method = {name: [each[name] for each in endpoints] for name in endpoints[0]}
        by_method |= {
            name: [*map(compute_intervals, each)] for name, each in others.items()
        }
        results = {
            name: compute_coverage_and_width(each, TOY_COEFFICIENTS)
            for name, each in by_method.items()
        }
        for name, (coverage, width) in results.items():
            median = np.median(np.ptp(by_method[name], axis=-1), axis=0)
            summary[epsilon, name] = [*coverage[-1], *width[-1], *median[-1]]
        for j, feature in enumerate(FEATURES):
            ax = density_axes[j, i]
            plot_densities(ax, {name: d[:, j] for name, d in first.items()}, first)
            ax.axvline(TOY_COEFFICIENTS[j], color="k", linestyle=":", linewidth=0.8)
            ax.set_title(f"{feature}, ε = {epsilon:g}")
            for k, kind in enumerate(["coverage", "width"]):
                ax = calibration_axes[i, 2 * k + j]
                curves = {name: pair[k][:, j] for name, pair in results.items()}
                plot_by_level(ax, curves, kind == "coverage")
                ax.set_title(f"{kind} of {feature}, ε = {epsilon:g}", size="medium")
        plot_convergence(run, 9 + i, epsilon, releases, others["exact posterior"])
    add_shared_legend(densities, density_axes[0, 0])
    add_shared_legend(calibration, calibration_axes[0, 0])
    calibration.supxlabel("level")
    run.save_figure(7, densities)
    run.save_figure(8, calibration)
    kinds = "coverage", "mean width", "median width"
    columns = [f"{kind} {name}" for kind in kinds for name in FEATURES]
    run.print_table("Figure 8: 95% intervals", pd.DataFrame(summary, columns).T)
