"""Figures 2 to 6: a Gaussian's mean or variance, without privacy."""

import numpy as np
import pandas as pd
from paper_tools import (
    add_shared_legend,
    compute_distances_by_m,
    fit_mixture,
    make_panels,
    plot_distances,
)

from sksynthbayes import BayesianGaussian, GaussianSynthesizer, total_variation
from sksynthbayes.plotting import MixtureDisplay

MEAN, VARIANCE, N_ROWS, SIZE_RATIO = 1.0, 4.0, 100, 20
X = np.random.default_rng(0).normal(MEAN, VARIANCE**0.5, (N_ROWS, 1))
PRIOR_VARIANCE_OF_MEAN = 100.0
WEAK_VARIANCE_PRIOR = {"prior_dof": 1.0, "prior_variance": 1.0}
UNKNOWN_VARIANCE = {"prior_count": 1 / PRIOR_VARIANCE_OF_MEAN, **WEAK_VARIANCE_PRIOR}


def make_known_variance_prior(variance):
    prior_count = variance / PRIOR_VARIANCE_OF_MEAN
    return {"known_variance": variance, "prior_count": prior_count}


def make_known_mean_prior(mean):
    return {"known_mean": mean, **WEAK_VARIANCE_PRIOR}


def run_analysis(provider, analyst, m, c, seed=0):
    release = GaussianSynthesizer(np.inf, **provider).fit(X).release_
    return fit_mixture(BayesianGaussian(**analyst), release, m, c, seed)


def draw_real_posterior(model, n_draws):
    """Draw the first parameter from a party's posterior on the real rows."""
    return BayesianGaussian(**model).fit(X).sample_posterior(n_draws, 0)[:, 0]


def plot_comparison(run, number, provider, analysts, c=SIZE_RATIO):
    """Plot the mixture and both parties' posteriors, for each analyst."""
    figure, (axes,) = make_panels(1, len(analysts), 4.5, 2.8, sharex=True)
    n_draws, rows = 5 * run.sizes.n_draws, {}
    for ax, (title, analyst) in zip(axes, analysts.items(), strict=True):
        mixture = run_analysis(provider, analyst, run.sizes.m, c)
        draws = mixture.sample_posterior(n_draws, 0)[:, 0]
        others = {
            "provider": draw_real_posterior(provider, n_draws),
            "analyst": draw_real_posterior(analyst, n_draws),
        }
        rows[title] = {
            "TV to provider": total_variation(draws, others["provider"])[0],
            "TV to analyst": total_variation(draws, others["analyst"])[0],
            "variance ratio": draws.var() / others["provider"].var(),
            "shift": draws.mean() - others["provider"].mean(),
        }
        if c == 1:
            corrected = mixture.gaussian_approximation("equation16")
            others["equation 16"] = corrected.sample_posterior(n_draws, 1)[:, 0]
            ratio = corrected.sd[0] ** 2 / others["provider"].var()
            rows[title]["ratio with equation 16"] = ratio
        MixtureDisplay.from_estimator(mixture, references=others, ax=ax)
        ax.set_title(title)
        ax.get_legend().remove()
    add_shared_legend(figure, axes[0])
    run.save_figure(number, figure)
    run.print_table(f"Figure {number}", pd.DataFrame(rows).T)


def compute_distances(c, seed, sizes):
    model = make_known_variance_prior(VARIANCE)
    mixture = run_analysis(model, model, sizes.m, c, seed)
    return compute_distances_by_m(
        mixture, draw_real_posterior(model, sizes.n_draws), sizes
    )[:, 0]


def plot_convergence(run):
    """Figure 3: densities at the corners of a grid of m and c, and TV on all of it."""
    sizes, model = run.sizes, make_known_variance_prior(VARIANCE)
    target = {"provider": draw_real_posterior(model, 5 * sizes.n_draws)}
    figure, axes = make_panels(2, 3, 3.4)
    for row, m in zip(axes, (sizes.m_grid[0], sizes.m_grid[-1]), strict=True):
        for ax, c in zip(row, (sizes.c_grid[0], sizes.c_grid[-1]), strict=False):
            MixtureDisplay.from_estimator(
                run_analysis(model, model, m, c),
                references=target,
                n_components=0,
                ax=ax,
            )
            ax.set_title(f"m = {m}, c = {c}")
            ax.get_legend().remove()
    tasks = [(c, s, sizes) for c in sizes.c_grid for s in range(sizes.grid_repeats)]
    tv_values = np.reshape(
        run.map_tasks(compute_distances, tasks),
        (-1, sizes.grid_repeats, len(sizes.m_grid)),
    )
    plot_distances(axes[:, 2], tv_values.mean(axis=1), sizes, y_max=0.6)
    axes[0, 2].set_title("TV to the provider's posterior")
    add_shared_legend(figure, axes[0, 0])
    run.save_figure(3, figure)
    table = pd.DataFrame(tv_values.mean(axis=1), sizes.c_grid, sizes.m_grid)
    run.print_table("Figure 3: TV by c (rows) and m (columns)", table)


def reproduce_figures(run):
    analysts = {
        "analyst takes the variance as 4": make_known_variance_prior(VARIANCE),
        "analyst wrongly takes it as 1": make_known_variance_prior(1.0),
    }
    plot_comparison(run, 2, make_known_variance_prior(VARIANCE), analysts)
    plot_convergence(run)
    plot_comparison(run, 4, UNKNOWN_VARIANCE, analysts)
    plot_comparison(run, 5, make_known_variance_prior(VARIANCE), analysts, c=1)
    analysts = {
        "analyst knows the mean": make_known_mean_prior(MEAN),
        "analyst's mean is off by d = 1": make_known_mean_prior(MEAN - 1),
    }
    plot_comparison(run, 6, make_known_mean_prior(MEAN), analysts)
