"""The whole Adult-10 job, against 100 scikit-learn fits of the same size alone.

OMP_NUM_THREADS=1 python benchmarks/main_job.py
"""

import os
import tempfile

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from timing import Stopwatch, run_in_subprocess
from workloads import (
    ADULT10_FEATURES,
    CONGENIAL_TEN,
    PAPER_PRIOR_SCALE,
    load_adult10,
    make_adult10_encoder,
)

from sksynthbayes import (
    BayesianLogisticRegression,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
)

N_SAMPLED = 2_000_000
BASELINE = "100 newton-cholesky fits"


def run_job(table, domain):
    synthesizer = NoiseAwareSynthesizer(
        delta=len(table) ** -2, domain=domain, marginals=CONGENIAL_TEN
    ).fit(table)
    model = make_pipeline(
        make_adult10_encoder(), BayesianLogisticRegression(PAPER_PRIOR_SCALE)
    )
    mixture = MixturePosteriorEstimator(model)
    mixture.fit_synthetic(synthesizer, ADULT10_FEATURES, "income").credible_interval()
    return synthesizer


def time_job(title):
    watch = Stopwatch(title)
    synthesizer = watch(title, run_job, *load_adult10())
    print(synthesizer.diagnostics_)
    return watch, synthesizer.release_


def fit_point_estimates(X, y):
    for _ in range(100):
        LogisticRegression(solver="newton-cholesky").fit(X, y)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        first, _ = run_in_subprocess(time_job, "first job ever, with compiling")
        watch, release = run_in_subprocess(time_job, "whole job, in a new process")
    watch.seconds |= first.seconds
    watch.peak_mb |= first.peak_mb
    rows = release.sample(10 * release.n_samples_)
    X, y = make_adult10_encoder().fit_transform(rows), rows["income"].factorize()[0]
    watch(f"sample({N_SAMPLED:,})", release.sample, N_SAMPLED)
    watch("  again", release.sample, N_SAMPLED)
    watch(BASELINE, fit_point_estimates, X, y)
    watch.print_times(BASELINE)
