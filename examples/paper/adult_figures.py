"""Figures 12 to 14: a private logistic regression on Adult-10."""

from functools import cache

import numpy as np
import pandas as pd
from baseline_dpvi import fit_dpvi
from paper_tools import (
    add_shared_legend,
    compute_coverage_and_width,
    compute_intervals,
    fit_mixture,
    make_panels,
    plot_by_level,
    plot_densities,
)
from sklearn.pipeline import make_pipeline
from workloads import (
    ADULT10_FEATURES,
    CONGENIAL_TEN,
    PAPER_PRIOR_SCALE,
    draw_bootstrap_sample,
    load_adult10,
    make_adult10_encoder,
)

from sksynthbayes import BayesianLogisticRegression, NoiseAwareSynthesizer

SIZE_RATIO, ANALYSED = 10, [*ADULT10_FEATURES, "income"]
PAPER_TEN = [("race", "gender") if len(m) == 3 else m for m in CONGENIAL_TEN]
MARGINALS = {"mixture": CONGENIAL_TEN, "paper's marginals": PAPER_TEN}
AGE_CENTRE, AGE_UNIT = (
    40.0,
    15.0,
)  # Public guesses, which put DPVI's steps on one scale.

load_population = cache(load_adult10)


def make_model():
    return make_pipeline(
        make_adult10_encoder(), BayesianLogisticRegression(PAPER_PRIOR_SCALE)
    )


def run_trial(epsilon, seed, sizes):
    """Return a table's counts, its ρ, and the posteriors that the library gives."""
    population, domain = load_population()
    columns = [*dict.fromkeys([*ANALYSED, *population])][: sizes.adult_columns]
    table = draw_bootstrap_sample(population[columns], np.random.default_rng([seed, 1]))
    fits = {"non-private": make_model().fit(table, table["income"])[-1]}
    for name, marginals in MARGINALS.items():
        synthesizer = NoiseAwareSynthesizer(
            epsilon,
            delta=len(table) ** -2,
            domain={column: domain[column] for column in columns},
            marginals=[m for m in marginals if set(m) <= set(columns)],
            noise_seed=seed,
            random_state=seed,
        ).fit(table)
        column_options = {"features": ADULT10_FEATURES, "target": "income"}
        fits[name] = fit_mixture(
            make_model(), synthesizer, sizes.adult_m, SIZE_RATIO, seed, **column_options
        )
    fits["equation 16"] = fits["mixture"].gaussian_approximation("equation16")
    endpoints = {name: compute_intervals(fit) for name, fit in fits.items()}
    draws = {name: f.sample_posterior(5000, 0) for name, f in fits.items() if not seed}
    return table[ANALYSED].value_counts(), synthesizer.privacy_.rho, endpoints, draws


def draw_dpvi_posteriors(counts, encoder, rho, sizes):
    """Return draws (repeat, draw, coefficient), in the units of the other methods."""
    counts, rng = pd.concat(counts, axis=1).fillna(0), np.random.default_rng(0)
    rows = counts.index.to_frame(index=False)
    X = np.column_stack([np.ones(len(rows)), encoder.transform(rows)])
    standardise = np.eye(X.shape[1])
    standardise[:2, 1] = -AGE_CENTRE / AGE_UNIT, 1 / AGE_UNIT
    y = (rows["income"] == ">50K").to_numpy()
    mean, sd = fit_dpvi(
        X @ standardise, y, counts.to_numpy().T, rho, 5 * sizes.n_steps, rng
    )
    innovations = rng.standard_normal((len(mean), sizes.n_draws, X.shape[1]))
    return (mean[:, None] + sd[:, None] * innovations) @ standardise.T


def reproduce_figures(run):
    sizes, population = run.sizes, load_population()[0]
    real = make_model().fit(population[ANALYSED], population["income"])
    truth = real[-1].posterior_mean_
    names = ["intercept", *real[0].get_feature_names_out()]
    names = [name.split("_")[-1][:11] for name in names]
    shape = len(sizes.adult_epsilons), len(names)
    figures = {number: make_panels(*shape, 1.75, 1.7) for number in (12, 13, 14)}
    coverages, widths = {}, {}
    for i, epsilon in enumerate(sizes.adult_epsilons):
        tasks = [(epsilon, seed, sizes) for seed in range(sizes.adult_repeats)]
        counts, rhos, endpoints, draws = zip(
            *run.map_tasks(run_trial, tasks), strict=True
        )
        variational = draw_dpvi_posteriors(counts, real[0], rhos[0], sizes)
        first = draws[0] | {"DPVI": variational[0]}
        by_method = {name: [each[name] for each in endpoints] for name in endpoints[0]}
        by_method["DPVI"] = [*map(compute_intervals, variational)]
        results = {
            n: compute_coverage_and_width(each, truth) for n, each in by_method.items()
        }
        for method, (coverage, width) in results.items():
            coverages[epsilon, method], widths[epsilon, method] = (
                coverage[-1],
                width[-1],
            )
        for j, name in enumerate(names):
            density, coverage, width = (axes[i, j] for _, axes in figures.values())
            range_methods = ["mixture", "non-private"]
            plot_densities(
                density, {m: d[:, j] for m, d in first.items()}, range_methods, 3
            )
            density.axvline(truth[j], color="k", linestyle=":", linewidth=0.8)
            for k, ax in enumerate([coverage, width]):
                curves = {method: pair[k][:, j] for method, pair in results.items()}
                plot_by_level(ax, curves, ax is coverage)
            width.set_yscale("log")
            width.minorticks_off()
            for ax in (density, coverage, width):
                ax.set_title(name if i == 0 else "", size="medium")
                ax.set_ylabel(f"ε = {epsilon:g}" if j == 0 else "")
                ax.tick_params(labelsize="x-small")
    figures[13][0].supxlabel("coverage against level")
    figures[14][0].supxlabel("width against level")
    for number, (figure, axes) in figures.items():
        add_shared_legend(figure, axes[0, 0])
        run.save_figure(number, figure)
    run.print_table(
        "Figure 13: coverage of 95% intervals", pd.DataFrame(coverages, names).T
    )
    run.print_table("Figure 14: width of 95% intervals", pd.DataFrame(widths, names).T)
