"""MST and AIM, from smartnoise-synth."""

from functools import partialmethod

import pandas as pd
from mbi import MarkovRandomField
from protocol import decode_levels, run_job
from snsynth import Synthesizer

# mbi's default, "round", invents correlations, which would be unfair to both.
MarkovRandomField.synthetic_data = partialmethod(
    MarkovRandomField.synthetic_data, method="sample"
)


def fit(job, table):
    model = Synthesizer.create(job.method, epsilon=job.epsilon, delta=job.delta)
    model.fit(
        pd.DataFrame(decode_levels(job, table)), categorical_columns=list(job.levels)
    )
    return model


def sample(job, model):
    return [model.sample(job.n_rows) for _ in range(job.n_datasets)]


if __name__ == "__main__":
    run_job(fit, sample)
