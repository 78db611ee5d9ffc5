import numpy as np
import pandas as pd
import pytest

from sksynthbayes import Numeric
from sksynthbayes.privacy.accounting.accountant import Accountant
from sksynthbayes.privacy.mechanisms.marginals import measure_table
from sksynthbayes.privacy.noise import Noise
from sksynthbayes.privacy.plans.workload import Workload
from tests.provider_tools import run_measurements


def test_counts_at_few_knots_keep_the_mean_of_each_group():
    rng = np.random.default_rng(0)
    group = rng.random(20_000) < 0.3
    table = pd.DataFrame({"x": rng.beta(2, 5 - 3 * group), "group": group})
    result = run_measurements(
        table, 1e5, domain={"x": Numeric(0, 1, bins=2, missing=False)}
    )
    codec, counts = result.codecs[0], result.measurements[0].values
    knots = codec.centres[codec.basis.argmax(axis=0)]
    assert counts.shape == (3, 2)
    np.testing.assert_allclose(counts.sum(axis=0), np.bincount(group), atol=0.1)
    means = table.groupby("group")["x"].mean()
    np.testing.assert_allclose(knots @ counts / counts.sum(axis=0), means, atol=0.004)


def test_a_marginal_of_many_numbers_does_not_overflow():
    table = pd.DataFrame(np.zeros((40_000, 8)))
    domain = dict.fromkeys(table, Numeric(0, 1, bins=1, missing=False))
    result = run_measurements(table, 1e5, domain=domain, marginals=[tuple(table)])
    assert result.measurements[0].values.flat[0] == pytest.approx(40_000, abs=1)


@pytest.mark.parametrize("n_columns", [5, 6, 10])
def test_a_marginal_of_many_integers_counts_each_row_once(n_columns):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (2000, n_columns)))
    domain = dict.fromkeys(table, Numeric(0, 8, bins=2, missing=False))
    result = run_measurements(table, 1e6, domain=domain, marginals=[tuple(table)])
    assert result.measurements[0].values.sum() == pytest.approx(2000, abs=2)


@pytest.mark.parametrize(
    ("shares", "n_axes"),
    [([1, 1], 1), ([2, -1], 1), ([1 / 3, 2 / 3], 1), ([np.nan, 1], 1), ([0.5, 0.5], 6)],
)
def test_bases_that_could_exceed_the_sensitivity_are_rejected(shares, n_axes):
    accountant = Accountant(1.0, 0.0, "replace", Noise(0))
    codes, bases = [np.zeros(1, int)] * n_axes, [np.array([shares])] * n_axes
    with pytest.raises(ValueError, match=r"adjacent knots|shared axes"):
        measure_table("marginals", codes, bases, 0.5, accountant)
    assert not accountant.spent


def test_a_refined_table_keeps_declared_bins():
    x, error = np.random.default_rng(0).normal(size=(2, 20_000))
    table = pd.DataFrame({"x": x, "y": x + error})
    result = run_measurements(
        table, domain={"x": Numeric(-4, 4, bins=2, missing=False)}
    )
    coarse, fine = (m for m in result.measurements if m.kind == "marginal")
    assert len(coarse.values) == len(fine.values) == 3
    assert fine.values.shape[1] > coarse.values.shape[1]


@pytest.mark.parametrize("has_target", [False, True])
@pytest.mark.parametrize("marginals", ["auto", [(0, 1)], ["auto", (2, 1, 0)]])
def test_shares_cover_every_column_and_add_to_one(marginals, has_target):
    workload = Workload.parse(marginals, [*range(5)], has_target)
    shares = workload.allocate_shares([2, 3, 9, 4, 2], 1000, 0.01, "replace")
    assert sum(shares.values()) == pytest.approx(1)
    assert min(shares.values()) > 0
    assert {column for marginal in shares for column in marginal} == {*range(5)}
