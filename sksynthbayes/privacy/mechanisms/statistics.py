"""Release of one clipped statistic.

References
----------
Alparslan and Yıldırım, "Statistic Selection and MCMC for Differentially Private
Bayesian Estimation", 2022, arXiv:2203.13377.
"""

from dataclasses import dataclass

import numpy as np

from ..._utils.typing import Array
from ..._utils.validation import (
    check_count,
    check_fraction,
    check_interval,
    check_option,
    check_positive,
)
from ..accounting.guarantee import Guarantee
from ..noise import Noise
from .calibration import compute_gaussian_epsilon, compute_gaussian_sigma
from .smooth_sensitivity import (
    compute_achieved_delta,
    compute_smooth_sensitivity,
    compute_smoothing_rate,
)

MAX_ORDERED_RECORDS = 100_000
# The analyst sets the bounds, and a narrower range could round the noise scale to 0.
_MIN_WIDTH = 1e-200
# Below this magnitude no sum of records overflows, which would reveal a count.
_MAX_MAGNITUDE = 1e200
_SCALE_RANGE = (1e-280, 1e280)
_NOISES = {
    "mean": ("laplace", "gaussian"),
    "median": ("laplace",),
    "max": ("laplace",),
    "each": ("laplace", "gaussian", "randomized-response"),
}


@dataclass(frozen=True)
class StatisticSpec:
    """The public description of a statistic, documented at `direct.Statistic`."""

    bounds: tuple[float, float]
    power: float = 1.0
    absolute: bool = False
    aggregate: str = "mean"
    noise: str = "laplace"

    def __post_init__(self) -> None:
        object.__setattr__(self, "bounds", check_interval("bounds", self.bounds))
        object.__setattr__(self, "power", check_positive("power", self.power))
        check_option("aggregate", self.aggregate, _NOISES)
        check_option(
            f"With aggregate={self.aggregate!r}, noise",
            self.noise,
            _NOISES[self.aggregate],
        )
        if not isinstance(self.absolute, bool):
            raise ValueError(f"absolute must be True or False, got {self.absolute!r}.")
        if self.bounds[0] < 0 and not self.absolute and not self.power.is_integer():
            raise ValueError(
                f"power={self.power} is undefined for the negative numbers within "
                "bounds. Set absolute=True, or raise the lower bound to 0."
            )
        with np.errstate(over="ignore"):
            low, high = check_interval(
                "The range of bounds raised to power", self.range
            )
        if high - low < _MIN_WIDTH:
            raise ValueError(
                f"The range of bounds raised to power is narrower than {_MIN_WIDTH}, "
                "which is too narrow for noise. Widen the bounds."
            )

    def transform(self, records: Array) -> Array:
        """Clip each record to the bounds, and raise it to the power.

        Parameters
        ----------
        records : ndarray
            Records, in any shape.

        Returns
        -------
        ndarray
            The values that are aggregated, in the same shape.
        """
        clipped = np.clip(records, *self.bounds)
        clipped = np.abs(clipped) if self.absolute else clipped
        return clipped if self.power == 1 else clipped**self.power

    @property
    def range(self) -> tuple[float, float]:
        """The minimum and the maximum of a transformed record."""
        extremes = self.transform(np.array([*self.bounds, 0.0]))
        return float(extremes.min()), float(extremes.max())


@dataclass(frozen=True)
class Mechanism:
    """A statistic of `n_records` records, and the privacy level of its release.

    `mu`, if given, sets Gaussian noise by Gaussian differential privacy, in place
    of `epsilon`.
    """

    statistic: StatisticSpec
    n_records: int
    epsilon: float
    delta: float = 1e-9
    mu: float | None = None

    def __post_init__(self) -> None:
        check_count("n_records", self.n_records)
        check_positive("epsilon", self.epsilon, allow_inf=True)
        check_fraction("delta", self.delta)
        if self.mu is not None:
            check_positive("mu", self.mu, allow_inf=True)
            if self.statistic.noise != "gaussian":
                raise ValueError(
                    "mu applies to Gaussian noise only. Set noise='gaussian' on the "
                    "statistic, or give epsilon and leave mu as None."
                )
        if not self.is_order_statistic:
            return
        if self.n_records > MAX_ORDERED_RECORDS:
            raise ValueError(
                f"A median or maximum takes at most {MAX_ORDERED_RECORDS:,} records. "
                "Use aggregate='mean', or a random subset of the records."
            )
        if (
            not self.is_exact
            and compute_achieved_delta(self.epsilon, self.delta) > self.delta
        ):
            raise ValueError(
                f"Smooth sensitivity cannot guarantee delta={self.delta} at "
                f"epsilon={self.epsilon}. Lower epsilon, or use aggregate='mean'."
            )

    @property
    def is_order_statistic(self) -> bool:
        """Whether the noise scale depends on the data."""
        return self.statistic.aggregate in ("median", "max")

    @property
    def is_exact(self) -> bool:
        """Whether no noise is added."""
        return (self.epsilon if self.mu is None else self.mu) == np.inf

    @property
    def rank(self) -> int:
        """The 1-based rank of the order statistic among the sorted values."""
        is_max = self.statistic.aggregate == "max"
        return self.n_records if is_max else (self.n_records + 1) // 2

    @property
    def scale(self) -> float:
        """The noise scale of a mean, or of each record."""
        low, high = self.statistic.range
        is_mean = self.statistic.aggregate == "mean"
        sensitivity = (high - low) / (self.n_records if is_mean else 1)
        if self.statistic.noise == "laplace":
            return sensitivity / self.epsilon
        if self.statistic.noise == "randomized-response":
            return sensitivity * self._unit_response_scale
        if self.mu is None:
            return sensitivity * compute_gaussian_sigma(self.epsilon, self.delta)
        return sensitivity / self.mu

    @property
    def _unit_response_scale(self) -> float:
        """The Laplace scale that flips a bit with probability 1 / (1 + e^ε)."""
        return float(0.5 / (self.epsilon + np.log1p(np.expm1(-self.epsilon) / 2)))

    def check_float_range(self) -> None:
        """Raise ValueError if `release` could overflow, or round its noise to 0."""
        if max(map(abs, self.statistic.range)) > _MAX_MAGNITUDE:
            raise ValueError(
                f"bounds raised to power exceed {_MAX_MAGNITUDE:g} in magnitude, so "
                "the statistic could overflow. Lower power, or rescale the records."
            )
        if not self.is_exact and not _SCALE_RANGE[0] < self.scale < _SCALE_RANGE[1]:
            raise ValueError(
                f"The noise scale {self.scale:g} is outside {_SCALE_RANGE}. Choose an "
                "epsilon or mu nearer to 1, or rescale the records and bounds."
            )

    def _transform_records(self, records: Array) -> Array:
        """Transform records, and clip any that rounding has moved out of range."""
        return np.clip(self.statistic.transform(records), *self.statistic.range)

    def compute_order_statistic(self, records: Array) -> tuple[Array, Array]:
        """Return the statistic and its noise scale, for records on the last axis.

        On private records both are private: the scale is never released.
        """
        ordered = np.sort(self._transform_records(records), axis=-1)
        value = ordered[..., self.rank - 1]
        if self.is_exact:
            return value, np.zeros_like(value)
        beta = compute_smoothing_rate(self.epsilon, self.delta)
        bound = compute_smooth_sensitivity(
            ordered, self.rank, *self.statistic.range, beta
        )
        return value, 2 * bound / self.epsilon

    def release(self, records: Array, noise: Noise) -> Array:
        """Return the noisy statistic: one number, or one for each record."""
        (low, high), origin = self.statistic.range, 0.0
        if self.is_order_statistic:
            values, scales = self.compute_order_statistic(records[None])
            scale = float(scales[0])
        else:
            values, scale = self._transform_records(records), self.scale
            if self.statistic.aggregate == "mean":
                # Far from 0, rounding could move a mean by more than its sensitivity.
                values, origin = (values - low).mean(keepdims=True), low
            elif self.statistic.noise == "randomized-response":
                # The midpoint of a narrow range may not be representable; 1/2 is.
                values, scale = (values - low) / (high - low), self._unit_response_scale
        if not self.is_exact:
            add = (
                noise.add_gaussian
                if self.statistic.noise == "gaussian"
                else noise.add_laplace
            )
            values = add(values, scale)
        if self.statistic.noise == "randomized-response":
            return (values > 0.5).astype(float)
        return origin + values

    def compute_guarantee(self, secret_noise: bool) -> Guarantee:
        """Return the privacy guarantee of a release."""
        epsilon = self.epsilon
        if self.mu is not None:
            epsilon = compute_gaussian_epsilon(self.mu, self.delta)
        is_pure = self.statistic.noise != "gaussian" and not self.is_order_statistic
        return Guarantee(
            epsilon if secret_noise else np.inf,
            0.0 if is_pure else self.delta,
            "local" if self.statistic.aggregate == "each" else "replace",
        )
