from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sksynthbayes.mcmc.diagnostics import Diagnostics
from sksynthbayes.mcmc.ensemble import Chain
from sksynthbayes.mcmc.importance import reweight_chain


def make_normal_log_density(mean, sd):
    return lambda points: -0.5 * (((points - mean) / sd) ** 2).sum(axis=1)


DRAWS = np.random.default_rng(0).normal(size=(4000, 3))
CHAIN = Chain(
    DRAWS,
    make_normal_log_density(0, 1)(DRAWS),
    Diagnostics(1.0, 4000.0),
    is_bounded=False,
)


def run_reweighting(log_density, chain=CHAIN):
    return reweight_chain(chain, log_density, np.random.default_rng(1))


def test_reweighting_matches_the_target_and_reduces_the_ess():
    chain = run_reweighting(make_normal_log_density(0.4, 1))
    ess = chain.diagnostics.min_ess
    # The weights' second moment is exp(|shift|²); resampling costs a little more.
    assert 0.8 < ess / (4000 * np.exp(-3 * 0.4**2)) < 1.05
    assert_allclose(chain.draws.mean(axis=0), 0.4, atol=4 / np.sqrt(ess))
    assert_allclose(chain.draws.var(axis=0), 1, atol=4 * np.sqrt(2 / ess))


def test_identical_target_keeps_every_draw():
    assert np.array_equal(
        run_reweighting(lambda x: make_normal_log_density(0, 1)(x) + 7).draws, DRAWS
    )


@pytest.mark.parametrize(
    "log_density",
    [
        make_normal_log_density(0, 4),
        make_normal_log_density(3, 1),
        make_normal_log_density(0, 1e-3),
        lambda x: np.where(x[:, 0] > 0, make_normal_log_density(0, 1)(x), -np.inf),
    ],
)
def test_distant_target_returns_none(log_density):
    assert run_reweighting(log_density) is None


def test_heavy_tailed_weights_return_none_despite_a_large_ess():
    ratios = 1 + 0.05 * ((np.arange(4000) + 0.5) / 4000) ** -0.9
    assert ratios.sum() ** 2 / (ratios**2).sum() > 500
    assert (
        run_reweighting(lambda x: make_normal_log_density(0, 1)(x) + np.log(ratios))
        is None
    )


@pytest.mark.parametrize(
    "overrides", [{"is_bounded": True}, {"diagnostics": Diagnostics(1.2, 4000.0)}]
)
def test_bounded_or_unconverged_chain_returns_none(overrides):
    assert (
        run_reweighting(make_normal_log_density(0, 1), replace(CHAIN, **overrides))
        is None
    )
