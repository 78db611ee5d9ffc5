"""Runs domain learning alone, and samples from its one-column densities."""

import numpy as np
import pandas as pd

from sksynthbayes.domain.containers import read_table
from sksynthbayes.domain.validation.specs import read_column_specs
from sksynthbayes.privacy.accounting.accountant import Accountant, compute_zcdp_rho
from sksynthbayes.privacy.domain_learning import learn_columns
from sksynthbayes.privacy.noise import Noise

DELTA = 5e-10


def learn_table(
    frame,
    epsilon=1.0,
    seed=0,
    domain=None,
    target=None,
    max_cells=100,
    neighbors="replace",
    n_rows=None,
):
    """Return the learned columns by name, and the accountant."""
    table = read_table(frame)
    specs = read_column_specs(table, domain, False, target)
    accountant = Accountant(
        compute_zcdp_rho(epsilon, DELTA), DELTA, neighbors, Noise(seed)
    )
    columns = learn_columns(
        table,
        specs,
        accountant,
        n_rows or table.n_rows,
        DELTA,
        target=target,
        max_levels=50,
        max_cells=[max_cells] * len(specs),
    )
    return dict(zip(frame.columns, columns, strict=True)), accountant


def learn_column(values, seed=0, declared=None, is_alone=False, **options):
    """Learn `values` alone, or as the first of four undeclared columns."""
    frame = pd.DataFrame({"x": values})
    if not is_alone:
        rng = np.random.default_rng(0)
        frame[["a", "b"]] = rng.normal(size=(len(frame), 2))
        frame["c"] = rng.choice(["u", "v", "w"], len(frame))
    return learn_table(frame, seed=seed, domain={"x": declared}, **options)[0]["x"]


def draw_probabilities(column, rng):
    """Return one posterior draw of the probabilities of the present values."""
    density = column.density
    weights = density.probabilities * np.exp(density.draw_log_ratios(rng))
    weights[np.isnan(column.codec.centres)] = 0
    return weights / weights.sum()


def sample_numbers(column, n_draws=10, n_rows=1000):
    """Return present values from several posterior draws, as floats."""
    rng, codec = np.random.default_rng(0), column.codec
    codes = [
        rng.choice(codec.n_codes, n_rows, p=draw_probabilities(column, rng))
        for _ in range(n_draws)
    ]
    return codec.type.to_numbers(codec.decode(np.concatenate(codes), rng))
