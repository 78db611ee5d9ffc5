"""The serialisable state of a stream's collector."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from numbers import Real
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from ..._utils.validation import (
    ParameterCheck,
    allow_none,
    check_count,
    check_interval,
    check_option,
    check_parameters,
    check_positive,
)
from ...mcmc.weights import resample_particles
from .._messages import check_finite_array
from ._design import find_standard_interval
from ._filters import FILTERS, Record, StreamModel
from ._prior import StreamPrior

MAX_LATENT_VALUES = 20_000_000
# Laplace noise exceeds this many scales with probability below 1e-17.
_MAX_NOISE = 40.0


@dataclasses.dataclass(frozen=True)
class StreamConfig:
    """The validated parameters of `AdaptiveTruncationSMC`, without its seeds."""

    epsilon: float
    filter: str
    n_particles: int
    interval: tuple[float, float] | None
    criterion: str
    mean_prior: tuple[float, float] | None
    variance_prior: tuple[float, float] | None

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any]) -> Self:
        """Return the settings in `parameters`, or raise an error that names one."""
        values = SimpleNamespace({name: parameters[name] for name in _PARAMETER_CHECKS})
        config = cls(**check_parameters(values, _PARAMETER_CHECKS))
        if config.filter == "latent" and config.epsilon == np.inf:
            raise ValueError("filter='latent' needs noise. Use filter='marginal'.")
        return config


def _check_prior(
    name: str, prior: Any, form: str, lower_bound: float
) -> tuple[float, float] | None:
    """Return None, or a finite pair whose parts exceed `lower_bound` and 0."""
    if prior is None:
        return None
    parts = list(prior) if np.iterable(prior) else []
    if not (
        len(parts) == 2
        and all(isinstance(part, Real) for part in parts)
        and lower_bound < parts[0] < np.inf
        and 0 < parts[1] < np.inf
    ):
        raise ValueError(f"{name} must be None or a finite ({form}), got {prior!r}.")
    return float(parts[0]), float(parts[1])


_PARAMETER_CHECKS: dict[str, ParameterCheck] = {
    "epsilon": partial(check_positive, allow_inf=True),
    "filter": partial(check_option, options=FILTERS),
    "n_particles": partial(check_count, minimum=50),
    "interval": allow_none(check_interval),
    "criterion": partial(check_option, options=("both", "mean")),
    "mean_prior": partial(_check_prior, form="mean, sd > 0", lower_bound=-np.inf),
    "variance_prior": partial(
        _check_prior, form="shape > 0, scale > 0", lower_bound=0.0
    ),
}


class StreamState:
    """The answers so far, the filter, and the interval that is pending."""

    def __init__(self, settings: StreamConfig, seed: int) -> None:
        self.settings, self._rng = settings, np.random.default_rng(seed)
        prior = StreamPrior(settings.mean_prior, settings.variance_prior)
        self._model = StreamModel(prior, settings.epsilon)
        filter_class, size = FILTERS[settings.filter], settings.n_particles
        self.filter = filter_class(
            prior.sample_particles(self._rng, size),
            np.zeros(size),
            np.zeros(filter_class.get_memory_shape(0, size)),
        )
        self.history: list[Record] = []
        self.pending: tuple[float, float] | None = None
        self.secret_noise = True
        self.seen: set[Record] = set()

    def get_pending_interval(self) -> tuple[float, float]:
        """Return the pending interval, or choose a new one by Thompson sampling."""
        if self.pending is None:
            self.check_capacity(1)
            self.pending = self.settings.interval or self._choose_interval()
        return self.pending

    def _choose_interval(self) -> tuple[float, float]:
        index = resample_particles(self._rng, self.filter.log_weights, 1)[0]
        mean, log_sd = self.filter.particles[index].tolist()
        sd = max(float(np.exp(log_sd)), 1e-12 * abs(mean))  # The limits must differ.
        low, high = find_standard_interval(
            self.settings.epsilon, self.settings.criterion
        )
        if len(self.history) % 2:  # Mirroring decouples the mean from the sd.
            low, high = -high, -low
        return mean + low * sd, mean + high * sd

    def check_capacity(self, n_new: int) -> None:
        """Raise ValueError if `n_new` answers would exceed `MAX_LATENT_VALUES`."""
        total, size = len(self.history) + n_new, self.settings.n_particles
        if np.prod(self.filter.get_memory_shape(total, size)) > MAX_LATENT_VALUES:
            raise ValueError(
                f"filter='latent' holds at most {MAX_LATENT_VALUES:,} values, one for "
                "each answer and particle. Use filter='marginal'."
            )

    def add_record(self, record: Record, secret_noise: bool) -> None:
        """Add one answer, or raise ValueError and leave the state unchanged."""
        answer, low, high = record
        scale = (high - low) / self.settings.epsilon
        if not low - _MAX_NOISE * scale <= answer <= high + _MAX_NOISE * scale:
            raise ValueError(
                "The answer lies too far outside its interval to have come from "
                "Respondent.answer. Check that it was clipped, and to this interval."
            )
        self.check_capacity(1)
        self.filter = self.filter.update(self._model, self.history, record, self._rng)
        self.history.append(record)
        self.seen.add(record)
        self.secret_noise = self.secret_noise and secret_noise
        if self.pending == (low, high):  # A late answer leaves it pending.
            self.pending = None

    def to_fields(self) -> dict[str, Any]:
        """Return the whole state, as plain values."""
        generator: Any = self._rng.bit_generator.state
        return (
            dataclasses.asdict(self.settings)
            | vars(self.filter)
            | {
                "history": self.history,
                "pending": self.pending,
                "secret_noise": self.secret_noise,
                # As text, since many JSON readers round integers of 128 bits.
                "generator": generator
                | {
                    "state": {
                        key: str(value) for key, value in generator["state"].items()
                    }
                },
            }
        )

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        """Check and restore what `to_fields` returned."""
        stream = cls(StreamConfig.from_parameters(fields), 0)
        count, size = len(fields["history"]), stream.settings.n_particles
        history = check_finite_array("history", fields["history"], (count, 3))
        if not (history[:, 1] < history[:, 2]).all():
            raise ValueError("history must hold intervals with low < high.")
        stream.history = list(map(tuple, history.tolist()))
        stream.seen = set(stream.history)
        filter_class = type(stream.filter)
        stream.filter = filter_class(
            check_finite_array("particles", fields["particles"], (size, 2)),
            check_finite_array("log_weights", fields["log_weights"], (size,)),
            check_finite_array(
                "memory", fields["memory"], filter_class.get_memory_shape(count, size)
            ),
        )
        if fields["pending"] is not None:
            stream.pending = check_interval("pending", fields["pending"])
        stream.secret_noise = bool(fields["secret_noise"])
        generator = fields["generator"]
        stream._rng.bit_generator.state = generator | {
            "state": {key: int(generator["state"][key]) for key in ("state", "inc")}
        }
        return stream
