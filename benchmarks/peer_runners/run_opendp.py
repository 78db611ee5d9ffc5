"""AIM, from OpenDP."""

import opendp.prelude as dp
import pandas as pd
import polars as pl
from protocol import decode_levels, run_job

dp.enable_features("contrib")


def convert_to_rho(epsilon, delta):
    """Return the largest zCDP rho within (`epsilon`, `delta`), by OpenDP's own map."""
    space = dp.atom_domain(T=int), dp.absolute_distance(T=int)

    def is_private(scale):
        converted = dp.c.make_zCDP_to_approxDP(dp.m.make_gaussian(*space, scale))
        return converted.map(1).epsilon(delta) <= epsilon

    return 0.5 / dp.binary_search(is_private, (1e-2, 1e4)) ** 2


def fit(job, table):
    context = dp.Context.compositor(
        data=pl.LazyFrame(dict(zip(job.levels, table.T.astype(int), strict=True))),
        privacy_unit=dp.unit_of(contributions=1),
        privacy_loss=dp.loss_of(rho=convert_to_rho(job.epsilon, job.delta)),
        split_evenly_over=1,
    )
    keys = {name: [*range(len(levels))] for name, levels in job.levels.items()}
    # Pairs are the other packages' workload, and the measure of accuracy.
    query = context.query().contingency_table(
        keys=keys, algorithm=dp.mbi.AIM(queries=2)
    )
    return query.release()


def sample(job, model):
    # The model has a null level in each column, which gets the first level here.
    tables = (
        model.synthesize(job.n_rows, "sample").select(*job.levels).fill_null(0)
        for _ in range(job.n_datasets)
    )
    return [pd.DataFrame(decode_levels(job, table.to_numpy())) for table in tables]


if __name__ == "__main__":
    run_job(fit, sample)
