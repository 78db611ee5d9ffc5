import numpy as np
import pytest
from opendp import domains, measurements, metrics
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp
from scipy.stats import norm

from sksynthbayes import NoiseAwareSynthesizer, Numeric
from sksynthbayes.privacy.accounting.accountant import (
    Accountant,
    compute_threshold_margin,
    compute_zcdp_rho,
)
from sksynthbayes.privacy.noise import Noise, enable_contrib
from tests.provider_tools import NEIGHBORS, make_people, run_measurements


def convert_rho_to_delta(rho, epsilon):
    """The conversion of Canonne, Kamath and Steinke (2020)."""

    def compute_log_delta(log_excess):
        order = 1 + np.exp(log_excess)
        return (
            (order - 1) * (order * rho - epsilon)
            - log_excess
            + order * np.log1p(-1 / order)
        )

    return np.exp(minimize_scalar(compute_log_delta, bounds=(-10, 15)).fun)


@pytest.mark.parametrize("epsilon", [0.01, 1, 30])
@pytest.mark.parametrize("delta", [1e-3, 1e-9, 1e-20])
def test_rho_matches_the_formula_and_bounds_the_exact_gaussian(epsilon, delta):
    rho = compute_zcdp_rho(epsilon, delta)
    assert convert_rho_to_delta(rho, epsilon) == pytest.approx(delta, rel=1e-3, abs=0)
    shift = np.sqrt(2 * rho)
    exact = norm.cdf(shift / 2 - epsilon / shift) - np.exp(epsilon) * norm.cdf(
        -shift / 2 - epsilon / shift
    )
    assert delta / 30 < exact < delta


@pytest.mark.parametrize("scale", [0.3, 2.0, 150.0])
@pytest.mark.parametrize("delta", [1e-2, 1e-10, 1e-40])
def test_the_threshold_is_exceeded_with_probability_under_half_of_delta(scale, delta):
    support = np.arange(-5000, 5001)
    log_pmf = -(support**2) / (2 * scale**2)
    passes = support > compute_threshold_margin(scale, delta)
    assert logsumexp(log_pmf[passes]) - logsumexp(log_pmf) < np.log(delta / 2)


@enable_contrib()
def test_opendp_privacy_map_of_the_threshold_is_within_delta():
    integers = domains.atom_domain(T="i64")
    pricing = measurements.make_gaussian_threshold(
        domains.map_domain(integers, integers),
        metrics.l02inf_distance(metrics.absolute_distance(T="f64")),
        40.0,
        int(compute_threshold_margin(40.0, 1e-10)) + 1,
    )
    rho, delta = pricing.map((2, 2**0.5, 1.0))
    assert rho == pytest.approx(1 / 40**2)
    assert 1e-11 < delta <= 1e-10


def test_keys_at_min_count_are_released_with_probability_under_half_of_delta():
    accountant = Accountant(1.0, 0.1, "replace", Noise(0))
    counts = dict.fromkeys(range(20_000), 3) | dict.fromkeys(range(-5000, 0), 2)
    released = accountant.release_thresholded_counts(
        "test", counts, 0.001, 0.1, min_count=3
    )
    assert min(released) >= 0
    assert 0.03 < len(released) / 20_000 < 0.05


def test_exceeding_the_rho_or_delta_limit_raises():
    accountant = Accountant(1.0, 1e-9, "replace", Noise(0))
    accountant.release_thresholded_counts("test", {"a": 5}, 0.6, 0.6e-9, min_count=2)
    with pytest.raises(RuntimeError, match="test requires rho="):
        accountant.release_histogram("test", np.zeros(2), 0.5)
    with pytest.raises(RuntimeError, match="delta"):
        accountant.release_thresholded_counts(
            "test", {"a": 5}, 0.1, 0.6e-9, min_count=2
        )
    assert accountant.remaining == pytest.approx(0.4)


@pytest.mark.parametrize("neighbors", NEIGHBORS)
@pytest.mark.parametrize("epsilon, delta", [(1, 1e-9), (3, 1e-20), (1e300, 0.5)])
def test_noise_and_thresholds_together_stay_within_delta(
    neighbors, epsilon, delta, monkeypatch
):
    deltas, frequent = [], Accountant.release_thresholded_counts

    def record_delta(self, purpose, counts, rho, delta, min_count):
        deltas.append(delta)
        return frequent(self, purpose, counts, rho, delta, min_count)

    monkeypatch.setattr(Accountant, "release_thresholded_counts", record_delta)
    spent = run_measurements(
        make_people(4000), epsilon, delta=delta, neighbors=neighbors
    ).spent
    assert len(deltas) == 2
    assert (
        convert_rho_to_delta(sum(spent.values()), min(epsilon, 1e7)) + sum(deltas)
        <= delta
    )


def test_the_statement_gives_the_guarantee_its_split_and_what_is_public():
    table, domain = make_people(3000), {"age": Numeric(low=0)}
    privacy = NoiseAwareSynthesizer(2, domain=domain).fit(table).privacy_
    assert (privacy.epsilon, privacy.delta, privacy.neighbors) == (2, 1e-9, "replace")
    assert sum(privacy.shares.values()) == pytest.approx(1)
    for fragment in "ε = 2", "replacing one row", "domain", "number of rows", "'age'":
        assert fragment in str(privacy)
    assert "'sex'" not in str(privacy)

    observed = NoiseAwareSynthesizer(domain="observed", neighbors="add-remove")
    public = " ".join(observed.fit(table).privacy_.public)
    assert "as found in the data" in public
    assert "number of rows" not in public
