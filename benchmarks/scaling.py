"""How time and memory grow with columns, rows and workers, and the first run's time.

OMP_NUM_THREADS=1 python benchmarks/scaling.py STUDY [SIZE ...]
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from timing import Stopwatch, run_in_subprocess
from workloads import simulate_table

from sksynthbayes import MixturePosteriorEstimator, NoiseAwareSynthesizer
from sksynthbayes.datasets import load_adult


def time_release(table):
    """Time a release, with the kernels loaded beforehand, and return it."""
    warnings.simplefilter("ignore", UserWarning)
    NoiseAwareSynthesizer().fit(simulate_table(5000, 3, [3])).sample(10)
    watch = Stopwatch(f"{len(table):,} rows, {table.shape[1]} columns")
    release = watch("fit", NoiseAwareSynthesizer().fit, table).release_
    watch("solve", getattr, release, "diagnostics_")
    watch("sample", release.sample)
    return watch, release


def time_columns(n_columns):
    n_numbers = n_columns // 5
    levels = np.resize([2, 3, 5], n_columns - n_numbers - 1)
    time_release(simulate_table(50_000, n_numbers, levels))[0].print_times("fit")


def time_rows(n_rows):
    table = simulate_table(n_rows, 2, [3, 8])
    watch, release = time_release(table)
    mixture = MixturePosteriorEstimator(n_datasets=16)
    watch("mixture of 16", mixture.fit_synthetic, release, target="y")
    watch("predict_proba", mixture.predict_proba, table.drop(columns="y"))
    watch.print_times("fit")


def time_workers(n_jobs):
    """Time the default mixture on Adult, and print a number that must not change."""
    warnings.simplefilter("ignore", UserWarning)
    X, watch = load_adult(), Stopwatch(f"n_jobs={n_jobs}")
    y, synthesizer = X.pop("income"), NoiseAwareSynthesizer(noise_seed=0)
    mixture = MixturePosteriorEstimator(
        None, synthesizer, n_jobs=n_jobs, random_state=0
    )
    watch("fit", mixture.fit, X, y)
    watch("fit_synthetic, once solved", mixture.fit_synthetic, mixture.synthesizer_)
    watch.print_times("fit")
    print(f"  The coefficients sum to {mixture.coef_.sum()!r}.")


def time_first_runs(checkouts):
    """Time each checkout's README snippet, without and then with compiled kernels."""
    watch = Stopwatch("The README's snippet, in a new process")
    for checkout in checkouts:
        readme = (checkout / "README.md").read_text()
        command = [sys.executable, "-c", re.search(r"(?s)```python(.*?)```", readme)[1]]
        with tempfile.TemporaryDirectory() as directory:
            paths = {
                "PYTHONPATH": str(checkout.resolve()),
                "NUMBA_CACHE_DIR": directory,
            }
            options = {"cwd": directory, "env": os.environ | paths}
            for run in ("first", "second"):
                label = f"{checkout.name}, {run} run"
                watch(label, subprocess.check_output, command, **options)
    watch.print_times(f"{checkouts[-1].name}, first run")


STUDIES = {
    "columns": (time_columns, [10, 25, 50, 100]),
    "rows": (time_rows, [100_000, 1_000_000, 10_000_000]),
    "workers": (time_workers, [1, 2]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=[*STUDIES, "first-run"])
    parser.add_argument("sizes", nargs="*", type=int)
    parser.add_argument(
        "--baseline", type=Path, nargs="*", default=[], help="checkouts, for first-run"
    )
    args = parser.parse_args()
    if args.study == "first-run":
        time_first_runs([Path(__file__).resolve().parents[1], *args.baseline])
    else:
        function, sizes = STUDIES[args.study]
        for size in args.sizes or sizes:
            run_in_subprocess(function, size)
