"""Coverage and width of 95% intervals, from declared domains and listed marginals."""

import numpy as np
from reporting import (
    parse_arguments,
    print_coverage,
    record_intervals,
    run_repeats,
    summarize_by_coefficient,
)
from sklearn.pipeline import make_pipeline
from workloads import (
    ADULT10_FEATURES,
    CONGENIAL_TEN,
    PAPER_PRIOR_SCALE,
    TOY_COEFFICIENTS,
    TOY_DOMAIN,
    draw_bootstrap_sample,
    load_adult10,
    make_adult10_encoder,
    make_toy_table,
)

from sksynthbayes import (
    BayesianLogisticRegression,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
)

# Read off the figures of Räisä, Jälkö and Honkela (2025), to about 5%.
PAPER_WIDTHS = {
    1.0: [0.24, 0.0042, 5.5, 0.43, 0.28, 8.3, 0.18],
    0.25: [0.67, 0.0105, 11.7, 4.0, 0.87, 11, 0.56],
}


def run_analysis(table, settings, estimator, sizes, truth, real, seed, **columns):
    synthesizer = NoiseAwareSynthesizer(
        **settings, delta=len(table) ** -2, noise_seed=seed, random_state=seed
    ).fit(table)
    for m, c in sizes:
        mixture = MixturePosteriorEstimator(
            estimator, n_datasets=m, size_ratio=c, random_state=seed
        ).fit_synthetic(synthesizer, **columns)
        yield record_intervals(
            f"m={m} c={c}", mixture, truth, np.ptp(real.credible_interval(), 1)
        )


def run_toy_trial(epsilon, seed):
    table = make_toy_table(np.random.default_rng([seed, 1]))
    model = BayesianLogisticRegression(PAPER_PRIOR_SCALE, fit_intercept=False)
    real = model.fit(table[["x1", "x2"]], table["y"])
    settings = {"epsilon": epsilon, "domain": TOY_DOMAIN, "marginals": [tuple(table)]}
    sizes = [(400, 20), (10, 20)]
    return run_analysis(
        table, settings, model, sizes, TOY_COEFFICIENTS, real, seed, target="y"
    )


def run_adult_trial(epsilon, seed):
    population, domain = load_adult10()
    model = make_pipeline(
        make_adult10_encoder(), BayesianLogisticRegression(PAPER_PRIOR_SCALE)
    )
    real = model.fit(population, population["income"])[-1]
    return run_analysis(
        draw_bootstrap_sample(population, np.random.default_rng([seed, 1])),
        {"epsilon": epsilon, "domain": domain, "marginals": CONGENIAL_TEN},
        model,
        [(100, 100), (10, 10)],
        real.posterior_mean_,
        real,
        seed,
        features=ADULT10_FEATURES,
        target="income",
    )


CASES = {
    "toy": (run_toy_trial, [0.1, 0.5, 1.0]),
    "adult": (run_adult_trial, [0.25, 1.0]),
}

if __name__ == "__main__":
    args = parse_arguments(__doc__, 100, CASES)
    for case in args.cases:
        trial, epsilons = CASES[case]
        for epsilon in args.epsilons or epsilons:
            records = run_repeats(trial, epsilon, args.repeats, args.jobs)
            print_coverage(f"{case} ε={epsilon:g}", records, args.details)
            widths = summarize_by_coefficient(records)["width"].loc[
                records["analysis"].iloc[0]
            ]
            print("  mean widths:", widths.round(4).tolist())
            if case == "adult" and epsilon in PAPER_WIDTHS:
                gain = np.exp(np.log(PAPER_WIDTHS[epsilon] / widths).mean())
                print(f"  {gain:.2f} times narrower than the paper's")
