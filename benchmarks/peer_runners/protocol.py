"""What every runner does: read a job, time the work, and write the outcome.

A job is a directory with `settings.json` and `tables.npz`. The arrays `train` and
`test` hold one table for each repeat, with the target last. Discrete columns hold
positions in their lists of levels. Only NumPy is needed, as each peer has its own
environment.
"""

import json
import resource
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def time_call(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def get_peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, ru_maxrss also counts the parent process.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2


def run_job(fit, sample=None, score=None):
    """Fit each table, then score the test rows if there are any, or else sample.

    `fit(job, table)` returns a model. `sample(job, model)` returns `job.n_datasets`
    tables of `job.n_rows` rows, and `score(job, model, features)` one number a row.
    """
    directory = Path(sys.argv[1])
    job = SimpleNamespace(**json.loads((directory / "settings.json").read_text()))
    job.directory, job.skipped_seconds = directory, 0.0
    tables = np.load(directory / "tables.npz")
    outputs, fit_seconds, output_seconds = [], [], []
    for job.repeat, table in enumerate(tables["train"]):
        model, seconds = time_call(fit, job, table)
        fit_seconds.append(seconds + job.skipped_seconds)
        if "test" in tables:
            features = tables["test"][job.repeat, :, :-1]
            output, seconds = time_call(score, job, model, features)
        else:
            datasets, seconds = time_call(sample, job, model)
            output = np.stack([encode_levels(job, rows) for rows in datasets])
        outputs.append(output)
        output_seconds.append(seconds)
    peak = get_peak_megabytes()
    np.savez_compressed(
        directory / "outcome.npz",
        outputs=outputs,
        fit_seconds=fit_seconds,
        output_seconds=output_seconds,
        peak_megabytes=peak,
        extrapolated=job.skipped_seconds > 0,
    )


def encode_levels(job, rows):
    """Return a sampled DataFrame as positions in the lists of levels."""
    indices = [
        rows[name].astype(object).map({v: k for k, v in enumerate(levels)})
        for name, levels in job.levels.items()
    ]
    return np.column_stack(indices).astype(np.int8)


def decode_levels(job, table):
    """Return the columns of `table` as their levels, by name."""
    return {
        name: np.array(levels)[indices]
        for (name, levels), indices in zip(job.levels.items(), table.T, strict=True)
    }
