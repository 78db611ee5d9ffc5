import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sksynthbayes.privacy.mechanisms.statistics import Mechanism, StatisticSpec
from sksynthbayes.privacy.noise import Noise


@pytest.mark.parametrize("seed", [0, None])
def test_laplace_noise_has_mean_absolute_value_equal_to_its_scale(seed):
    mechanism = Mechanism(StatisticSpec((-1, 3), aggregate="each"), 4000, epsilon=2.0)
    noisy = mechanism.release(np.full(4000, 100.0), Noise(seed))
    assert np.abs(noisy - 3).mean() == pytest.approx(2.0, abs=6 * 2 / 4000**0.5)


def test_randomized_response_keeps_a_bit_with_probability_expit_epsilon():
    spec = StatisticSpec((0, 1), aggregate="each", noise="randomized-response")
    bits = np.arange(100_000) % 2.0
    noisy = Mechanism(spec, len(bits), epsilon=1.0).release(bits, Noise(0))
    assert set(noisy) == {0, 1}
    assert (noisy == bits).mean() == pytest.approx(np.e / (1 + np.e), abs=0.006)


def test_gaussian_scale_and_guarantee_match_reference_values():
    spec = StatisticSpec((-10, 10), absolute=True, noise="gaussian")
    assert Mechanism(spec, 100, 1.0, 1e-5).scale == pytest.approx(0.37306, rel=1e-4)
    by_mu = Mechanism(spec, 100, 1.0, 0.12694, mu=1.0)
    assert by_mu.scale == pytest.approx(0.1)
    assert by_mu.compute_guarantee(True).epsilon == pytest.approx(1, abs=1e-3)
    assert Mechanism(spec, 100, 1.0, mu=1.0).compute_guarantee(True).epsilon > 6
    assert by_mu.compute_guarantee(False).epsilon == np.inf


@given(
    st.floats(-9, 9),
    st.floats(0.1, 9),
    st.sampled_from([(1, False), (2, False), (3, False), (0.5, True), (1, True)]),
)
def test_range_is_that_of_the_transformed_records(low, length, form):
    spec = StatisticSpec((low, low + length), *form)
    values = spec.transform(np.r_[-1e308, 1e308, 0, np.linspace(-20, 20, 99)])
    assert (values.min(), values.max()) == pytest.approx(spec.range)


def test_the_median_of_an_even_count_is_the_lower_middle_value():
    mechanism = Mechanism(StatisticSpec((0, 9), aggregate="median"), 4, np.inf)
    assert mechanism.release(np.array([8.0, 1, 5, 2]), Noise(0)).tolist() == [2]


def test_median_noise_has_twice_the_smooth_sensitivity_over_epsilon():
    mechanism = Mechanism(StatisticSpec((0, 4), aggregate="median"), 3, 1.0, 0.01)
    records, noise = np.array([1.0, 2, 3]), Noise(0)
    beta = 1 / (2 * np.log(200))
    scale = 2 * max(np.exp(-beta * np.arange(4)) * [1, 2, 3, 4])
    sizes = [abs(mechanism.release(records, noise)[0] - 2) for _ in range(2000)]
    assert np.mean(sizes) == pytest.approx(scale, rel=4 / 2000**0.5)


def test_smooth_sensitivity_raises_where_delta_is_not_achieved():
    with pytest.raises(ValueError, match="Lower epsilon"):
        Mechanism(StatisticSpec((0, 1), aggregate="max"), 10, 20.0, 1e-4)


@pytest.mark.parametrize(("bounds", "power"), [((0, 5e-324), 1), ((0, 1e-3), 107)])
def test_bounds_that_underflow_the_noise_scale_raise(bounds, power):
    with pytest.raises(ValueError, match="Widen the bounds"):
        StatisticSpec(bounds, power)


def test_rounding_never_moves_a_mean_by_more_than_its_sensitivity(monkeypatch):
    noise_inputs = []

    def record_input(noise, values, scale):
        noise_inputs.append(values[0] / scale)
        return values

    monkeypatch.setattr(Noise, "add_laplace", record_input)
    mechanism = Mechanism(StatisticSpec((1.0, np.nextafter(1, 2))), 100, epsilon=1.0)
    for n_large in range(101):
        mechanism.release(2.0 * (np.arange(100) < n_large), Noise(0))
    np.testing.assert_allclose(np.diff(noise_inputs), 1.0)
