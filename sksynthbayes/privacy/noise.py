"""The only module that draws privacy noise."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
lazy from opendp import domains, measurements, metrics
lazy from opendp.mod import (
    GLOBAL_FEATURES,
    Measurement,
    disable_features,
    enable_features,
)

from .._utils.typing import Array, Seed
from .._utils.validation import make_rng

_FEATURE_LOCK = threading.RLock()


@contextmanager
def enable_contrib() -> Iterator[None]:
    """Enable OpenDP's process-wide "contrib" feature, then restore its setting.

    OpenDP checks it when a measurement is constructed, not when one is invoked.
    """
    with _FEATURE_LOCK:
        was_enabled = "contrib" in GLOBAL_FEATURES
        enable_features("contrib")
        try:
            yield
        finally:
            if not was_enabled:
                disable_features("contrib")


@cache
def _make_vector_domain(dtype: str) -> Any:
    return domains.vector_domain(domains.atom_domain(T=dtype, nan=False))


@enable_contrib()
def make_gaussian_measurement(scale: float, dtype: str = "i64") -> Measurement:
    """Return OpenDP's Gaussian mechanism on vectors, discrete for integers."""
    return measurements.make_gaussian(
        _make_vector_domain(dtype), metrics.l2_distance(T="f64"), float(scale)
    )


class Noise:
    """A source of privacy noise.

    Parameters
    ----------
    seed : int, Generator or None, default=None
        With None, OpenDP draws the noise from a secure generator, by samplers
        that resist floating-point attacks. Anything else gives repeatable
        NumPy noise of the same distribution, which gives no guarantee.
    """

    def __init__(self, seed: Seed = None) -> None:
        self._rng = None if seed is None else make_rng(seed, "noise_seed")

    @property
    def is_secret(self) -> bool:
        """Whether the noise is unpredictable, as a guarantee requires."""
        return self._rng is None

    def draw_uniforms(self, size: int) -> Array:
        """Return uniforms for rounding. The guarantee holds even if they are known."""
        return np.random.default_rng(self._rng).random(size)

    def add_discrete_gaussian(self, counts: Array, scale: float) -> Array:
        """Add discrete Gaussian noise to integer `counts`."""
        counts = np.asarray(counts, dtype=np.int64)
        if self._rng is None:
            return _invoke_mechanism(make_gaussian_measurement(scale), counts)
        noise = _sample_discrete_gaussian(self._rng, scale, counts.size)
        return counts + noise.reshape(counts.shape)

    def add_gaussian(self, values: Array, scale: float) -> Array:
        """Add Gaussian noise of standard deviation `scale` to real `values`."""
        values = np.asarray(values, dtype=np.float64)
        if self._rng is None:
            return _invoke_mechanism(make_gaussian_measurement(scale, "f64"), values)
        return values + self._rng.normal(0.0, scale, values.shape)

    def add_laplace(self, values: Array, scale: float) -> Array:
        """Add Laplace noise of mean absolute size `scale` to real `values`."""
        values = np.asarray(values, dtype=np.float64)
        if self._rng is None:
            with enable_contrib():
                mechanism = measurements.make_laplace(
                    _make_vector_domain("f64"),
                    metrics.l1_distance(T="f64"),
                    float(scale),
                )
            return _invoke_mechanism(mechanism, values)
        return values + self._rng.laplace(0.0, scale, values.shape)


def _invoke_mechanism(mechanism: Measurement, values: Array) -> Array:
    if values.size == 0:
        return values.copy()
    noisy = mechanism(values.flatten())
    return np.array(noisy, dtype=values.dtype).reshape(values.shape)


def _sample_discrete_gaussian(
    rng: np.random.Generator, scale: float, size: int
) -> Array:
    """Sample by rejection from a discrete Laplace distribution.

    References
    ----------
    Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential Privacy", 2020.
    """
    laplace_scale = np.floor(scale) + 1
    accepted = np.empty(0, dtype=np.int64)
    while len(accepted) < size:
        up, down = rng.geometric(-np.expm1(-1 / laplace_scale), (2, 2 * size + 8))
        excess = (np.abs(up - down) - scale**2 / laplace_scale) / scale
        is_accepted = rng.standard_exponential(len(up)) > excess**2 / 2
        accepted = np.concatenate([accepted, (up - down)[is_accepted]])
    return accepted[:size]
