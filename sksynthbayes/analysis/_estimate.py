"""The result of an analysis on one data set."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._utils.messages import warn_at_caller
from .._utils.typing import Array, Seed
from .._utils.validation import check_sample_size, make_rng
from ..exceptions import NoiseDominatesWarning
from ..models import (
    ParameterFunction,
    PosteriorSummaryMixin,
    get_interval_probabilities,
    transform_draws,
)
from ..models.distributions import NormalPosterior
from ._omissions import Omission, report_omissions

_N_FUNCTION_DRAWS = 20_000
_NEGLIGIBLE_FAILURE_SHARE = 0.025  # One tail of a 95% interval.


@dataclass(frozen=True, eq=False)
class ReplicatePosterior:
    """An estimate `mean`, and its bootstrap `replicates`, (n_draws, n_parameters)."""

    mean: Array
    replicates: Array

    @property
    def sd(self) -> Array:
        """The standard deviation of each parameter."""
        return self.replicates.std(axis=0)

    def compute_quantiles(self, probabilities: Array) -> Array:
        """Return quantiles of shape (n_parameters, n_probabilities)."""
        return np.quantile(self.replicates, probabilities, axis=0, method="weibull").T

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Return replicates, drawn with replacement."""
        return rng.choice(self.replicates, n_samples)


@dataclass(frozen=True, eq=False)
class Estimate(PosteriorSummaryMixin):
    """Named quantities with their sampling error: one component of a mixture.

    Attributes
    ----------
    parameter_names_ : ndarray of shape (n_parameters,)
        The names.
    posterior : NormalPosterior or ReplicatePosterior
        The distribution.
    omissions : list of Omission
        The rows on which an expression was undefined.
    failure : str or None
        The reason why some parameter is not identified by this data set.
    dispersion : ndarray
        A regression's summary of its residuals, for predictions.
    """

    parameter_names_: Any
    posterior: NormalPosterior | ReplicatePosterior
    omissions: Sequence[Omission] = ()
    failure: str | None = None
    dispersion: Array = field(default_factory=lambda: np.empty(0))

    @classmethod
    def from_point(
        cls, names: Array, values: Array, omissions: Sequence[Omission] = ()
    ) -> Estimate:
        """Return an estimate without sampling error."""
        return cls(names, ReplicatePosterior(values, values[None]), omissions)

    @property
    def posterior_mean_(self) -> Array:
        """The point estimate."""
        return self.posterior.mean

    def sample_posterior(self, n_samples: int, random_state: Seed = None) -> Array:
        """Return draws of shape (n_samples, n_parameters)."""
        n_samples = check_sample_size(n_samples, len(self.parameter_names_))
        return self.posterior.sample(n_samples, make_rng(random_state))

    def apply_function(self, function: ParameterFunction | None) -> Estimate:
        """Return the estimate of `function` of the parameters; None is identity."""
        if function is None:
            return self
        draws = self.sample_posterior(_N_FUNCTION_DRAWS, 0)
        table = transform_draws(function, draws, self.parameter_names_)
        values = table.to_numpy()
        return Estimate(table.columns, ReplicatePosterior(values.mean(axis=0), values))

    def _compute_interval(self, level: float) -> Array:
        return self.posterior.compute_quantiles(get_interval_probabilities(level))

    def _compute_mean_and_sd(self) -> tuple[Array, Array]:
        return self.posterior.mean, self.posterior.sd


def check_estimates(estimates: Sequence[Estimate]) -> None:
    """Report omitted rows, and unidentified parameters: as an error if in most."""
    count = len(estimates)
    report_omissions([o for estimate in estimates for o in estimate.omissions], count)
    failures = [own.failure for own in estimates if own.failure is not None]
    if len(failures) > count / 2:
        raise ValueError(failures[0])
    if len(failures) > _NEGLIGIBLE_FAILURE_SHARE * count:
        warn_at_caller(
            f"In {len(failures)} of {count} data sets a coefficient is not identified, "
            f"so one end of its interval is arbitrary. {failures[0]}",
            NoiseDominatesWarning,
        )
