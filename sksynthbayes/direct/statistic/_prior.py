"""Independent SciPy priors, on coordinates that have no bounds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logit

from ..._utils.typing import Array
from ._populations import Population

_LIMIT = 100.0  # On log and logit scales, to keep every parameter finite.


class IndependentPrior:
    """A proper prior for each parameter of a population.

    A position holds θ itself where the prior has no bound, a log distance from
    the bound where it has one, and a logit where it has two.
    """

    def __init__(self, population: Population, prior: Any) -> None:
        names = list(population.parameters)
        if isinstance(prior, Mapping):
            marginals = (
                [prior[name] for name in names] if set(prior) == set(names) else []
            )
        else:
            marginals = list(prior) if isinstance(prior, list | tuple) else [prior]
        if len(marginals) != len(names) or not all(
            hasattr(marginal, "dist")
            and hasattr(marginal, "logpdf")
            and hasattr(marginal.dist, "pdf")
            for marginal in marginals
        ):
            raise ValueError(
                f"prior must give each of {names} a frozen, continuous scipy.stats "
                "distribution, such as stats.norm(0, 10) or stats.lognorm(1). A "
                "noisy statistic needs a proper prior."
            )
        self._marginals = marginals
        self._supports = [marginal.support() for marginal in marginals]
        for name, (low, high) in zip(names, self._supports, strict=True):
            lower_limit, upper_limit = population.parameters[name]
            if not lower_limit <= low < high <= upper_limit:
                raise ValueError(
                    f"The prior of {name!r} must lie within ({lower_limit}, "
                    f"{upper_limit}), but its support is ({low}, {high})."
                )

    def compute_parameters(self, position: Array) -> Array:
        """Return θ for positions, whose last axis runs over the parameters."""
        theta = position.copy()
        for column, (low, high) in enumerate(self._supports):
            coordinate = np.clip(position[..., column], -_LIMIT, _LIMIT)
            if np.isfinite(high - low):
                theta[..., column] = low + (high - low) * expit(coordinate)
            elif np.isfinite(low):
                theta[..., column] = low + np.exp(coordinate)
            elif np.isfinite(high):
                theta[..., column] = high - np.exp(coordinate)
        return theta

    def compute_log_density(self, position: Array) -> Array:
        """Return the log density of each position, with the Jacobian."""
        theta, total = self.compute_parameters(position), np.zeros(len(position))
        for column, (low, high) in enumerate(self._supports):
            coordinate, value = position[:, column], theta[:, column]
            log_density = self._marginals[column].logpdf(value)
            inside = (low < value) & (value < high)
            if np.isfinite(low) or np.isfinite(high):
                is_logit = np.isfinite(high - low)
                log_density += (
                    log_expit(coordinate) + log_expit(-coordinate)
                    if is_logit
                    else coordinate
                )
                inside &= np.abs(coordinate) <= _LIMIT
            total += np.where(inside, log_density, -np.inf)
        return total

    def sample_positions(self, rng: np.random.Generator, size: int) -> Array:
        """Return `size` positions from the prior."""
        columns = []
        for marginal, (low, high) in zip(self._marginals, self._supports, strict=True):
            value = marginal.rvs(size, random_state=rng)
            if np.isfinite(high - low):
                value = logit(np.clip((value - low) / (high - low), 1e-15, 1 - 1e-15))
            elif np.isfinite(low) or np.isfinite(high):
                distance = value - low if np.isfinite(low) else high - value
                value = np.log(
                    np.clip(distance, np.exp(1 - _LIMIT), np.exp(_LIMIT - 1))
                )
            columns.append(value)
        return np.column_stack(columns)
