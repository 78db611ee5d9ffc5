"""Time a mixture of 100 emcee posteriors on Adult-10, against plain emcee on rows.

OMP_NUM_THREADS=1 python benchmarks/mixture_emcee.py

The plain loop would take hours, so its time is a product of two measurements: the
seconds that one evaluation on rows takes, and the evaluations that plain emcee needs
per effective draw. The latter come from a run on counts, which has the same target.
It starts in the posterior, and is charged for no warm-up and no data sets. Ours
is all of fit_synthetic. Both use one core, and would gain alike from more.
"""

import timeit
from time import perf_counter

import emcee
import numpy as np
from scipy.special import log_expit
from sklearn.pipeline import make_pipeline
from workloads import (
    ADULT10_FEATURES,
    CONGENIAL_TEN,
    PAPER_PRIOR_SCALE,
    load_adult10,
    make_adult10_encoder,
)

from sksynthbayes import (
    BayesianLogisticRegression,
    EmceeEstimator,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
)
from sksynthbayes.mcmc.diagnostics import compute_diagnostics

N_DATASETS, SIZE_RATIO = 100, 10
N_WALKERS, N_STEPS = 32, 4000


def compute_log_likelihood(theta, X, y):
    return log_expit((2 * y - 1) * (theta[0] + X @ theta[1:]))


def compute_log_prior(theta):
    return -0.5 * theta @ theta / PAPER_PRIOR_SCALE**2


def count_distinct_rows(rows):
    """One synthetic data set, as distinct rows and their counts."""
    counts = rows.value_counts([*ADULT10_FEATURES, "income"])
    cells = counts.index.to_frame(index=False)
    y = cells["income"].factorize(sort=True)[0]
    return make_adult10_encoder().fit_transform(cells), y, counts.to_numpy()


def time_plain_effective_draw(X, y, counts):
    laplace = BayesianLogisticRegression(PAPER_PRIOR_SCALE).fit(X, y, counts)
    start = laplace.sample_posterior(N_WALKERS, random_state=0)
    sampler = emcee.EnsembleSampler(
        *start.shape,
        lambda t: compute_log_prior(t) + counts @ compute_log_likelihood(t, X, y),
    )
    seed = np.random.RandomState(0).get_state()
    sampler.run_mcmc(emcee.State(start, random_state=seed), N_STEPS)
    evaluations = (
        N_WALKERS * N_STEPS / compute_diagnostics(sampler.get_chain().T).min_ess
    )
    rows = X.repeat(counts, axis=0), y.repeat(counts)
    times = timeit.repeat(
        lambda: compute_log_likelihood(start[0], *rows).sum(), number=1, repeat=20
    )
    print(
        f"plain emcee: {evaluations:.0f} evaluations of {min(times) * 1e3:.1f} ms each"
    )
    return evaluations * min(times)


def main():
    table, domain = load_adult10()
    synthesizer = NoiseAwareSynthesizer(
        domain=domain, marginals=CONGENIAL_TEN, noise_seed=0, random_state=0
    ).fit(table)
    X, y, counts = count_distinct_rows(synthesizer.sample(SIZE_RATIO * len(table)))
    plain = time_plain_effective_draw(X, y, counts)
    for model in (
        BayesianLogisticRegression(PAPER_PRIOR_SCALE, method="emcee"),
        EmceeEstimator(
            compute_log_likelihood, compute_log_prior, initial=X.shape[1] + 1
        ),
    ):
        mixture = MixturePosteriorEstimator(
            make_pipeline(make_adult10_encoder(), model),
            n_datasets=N_DATASETS,
            size_ratio=SIZE_RATIO,
            random_state=0,
        )
        start = perf_counter()
        mixture.fit_synthetic(synthesizer, ADULT10_FEATURES, "income")
        elapsed = perf_counter() - start
        fits = [pipeline[-1] for pipeline in mixture.estimators_]
        ess = np.array([fit.diagnostics_.min_ess for fit in fits])
        print(
            f"{type(model).__name__}: {elapsed:.2f} s, "
            f"{sum(fit.reused_chain_ for fit in fits)} chains reused, "
            f"ESS {ess.min():.0f} to {ess.max():.0f}, "
            f"{plain * ess.sum() / elapsed:.0f}x faster than plain emcee "
            f"({plain * ess.sum() / 3600:.0f} hours, extrapolated)"
        )


if __name__ == "__main__":
    main()
