"""MST, from dpmm, on columns that are already coded."""

import pandas as pd
from dpmm.pipelines import MSTPipeline
from protocol import decode_levels, run_job


def fit(job, table):
    model = MSTPipeline(job.epsilon, job.delta, n_jobs=1, disable_processing=True)
    sizes = {name: len(levels) for name, levels in job.levels.items()}
    model.fit(pd.DataFrame(table.astype(int), columns=[*sizes]), domain=sizes)
    return model


def sample(job, model):
    tables = (model.generate(job.n_rows)[[*job.levels]] for _ in range(job.n_datasets))
    return [pd.DataFrame(decode_levels(job, table.to_numpy())) for table in tables]


if __name__ == "__main__":
    run_job(fit, sample)
