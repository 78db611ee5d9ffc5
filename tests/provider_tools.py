"""Tables and fitting functions shared by the tests of the synthesizers."""

import warnings

import numpy as np
import pandas as pd

from sksynthbayes import NoiseAwareSynthesizer, NoiseDominatesWarning
from sksynthbayes.domain.containers import read_table
from sksynthbayes.domain.validation.specs import read_column_specs
from sksynthbayes.privacy.noise import Noise
from sksynthbayes.privacy.plans.marginal_plan import MeasurementPlan
from sksynthbayes.privacy.plans.workload import Workload
from sksynthbayes.synthesis._finalization import finalize_domain

NEIGHBORS = ["replace", "add-remove"]


def fit_synthesizer(table, epsilon=1.0, y=None, seed=0, **parameters):
    """Fit with seeded noise. Notes are kept in `privacy_`; warnings are suppressed."""
    synthesizer = NoiseAwareSynthesizer(
        epsilon, noise_seed=seed, random_state=seed, **parameters
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NoiseDominatesWarning)
        return synthesizer.fit(table, y)


def run_measurements(
    table, epsilon=1.0, seed=0, domain=None, marginals="auto", **parameters
):
    """Return the finalized domain and measurements, without building a release."""
    table = read_table(table)
    plan = MeasurementPlan(
        table,
        read_column_specs(table, domain, observed=False),
        Workload.parse(marginals, [*table.columns], has_target=False),
        epsilon,
        **{"delta": 1e-9, "neighbors": "replace"} | parameters,
    )
    return finalize_domain(plan.run(Noise(seed)))


def learn_declaration(values, epsilon=1.0, seed=0, declared=None):
    """Return the domain that is published for a table of one column."""
    table = pd.DataFrame({"x": values})
    domain = None if declared is None else {"x": declared}
    return run_measurements(table, epsilon, seed, domain).codecs[0].declaration


def make_people(n_rows, seed=0):
    """Return a small mixed table whose columns are related."""
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 80, n_rows)
    sex = rng.choice(["Female", "Male"], n_rows)
    return pd.DataFrame(
        {"age": age, "sex": sex, "owner": rng.random(n_rows) < age / 100}
    )
