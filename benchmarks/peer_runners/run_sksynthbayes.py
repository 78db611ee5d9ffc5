"""Our synthesizer, and our default private classifier."""

import pandas as pd
from protocol import decode_levels, run_job

from sksynthbayes import MixturePosteriorEstimator, NoiseAwareSynthesizer, Numeric


def fit(job, table):
    synthesizer = NoiseAwareSynthesizer(
        job.epsilon, delta=job.delta, neighbors=job.neighbors, random_state=job.repeat
    )
    if job.bounds:
        domain = {name: Numeric(*bounds) for name, bounds in job.bounds.items()}
        synthesizer.set_params(domain=domain | {"target": [0, 1]})
        mixture = MixturePosteriorEstimator(synthesizer=synthesizer)
        features = pd.DataFrame(table[:, :-1], columns=list(job.bounds))
        return mixture.fit(features, table[:, -1].astype(int))
    marginals = [tuple(columns) for columns in job.marginals] or "auto"
    synthesizer.set_params(domain=job.levels, marginals=marginals)
    synthesizer.fit(pd.DataFrame(decode_levels(job, table)))
    assert synthesizer.diagnostics_.converged  # This solves the posterior.
    synthesizer.save(job.directory / f"{job.repeat}.release")
    return synthesizer


def sample(job, synthesizer):
    return list(synthesizer.sample_datasets(job.n_datasets, job.n_rows))


def score(job, mixture, features):
    return mixture.predict_proba(pd.DataFrame(features, columns=list(job.bounds)))[:, 1]


if __name__ == "__main__":
    run_job(fit, sample, score)
