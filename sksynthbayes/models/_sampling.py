"""Posterior sampling, from a new chain or a reweighted one."""

from typing import Any

import numpy as np

from .._utils.typing import Array
from ..mcmc.diagnostics import warn_unless_converged
from ..mcmc.ensemble import MAX_STEPS, LogDensity, sample_ensemble
from ..mcmc.importance import reweight_chain
from .distributions import NormalPosterior, SampledPosterior

MAX_SAMPLED_PARAMETERS = 200


def check_sampled_parameter_count(n_parameters: int, remedy: str) -> None:
    """Raise ValueError if `n_parameters` exceeds `MAX_SAMPLED_PARAMETERS`."""
    if n_parameters > MAX_SAMPLED_PARAMETERS:
        raise ValueError(
            f"The model has {n_parameters} parameters, and the limit for emcee is "
            f"{MAX_SAMPLED_PARAMETERS}. {remedy}"
        )


def infer_by_sampling(
    log_density: LogDensity,
    laplace: NormalPosterior,
    reference: Any,
    rng: np.random.Generator,
    max_steps: int = MAX_STEPS,
) -> SampledPosterior:
    """Sample `log_density`, which takes the standard coordinates of `laplace`."""

    def evaluate_without_nan(points: Array) -> Array:
        with np.errstate(all="ignore"):
            values = log_density(points)
        return np.where(np.isnan(values), -np.inf, values)

    if isinstance(reference, SampledPosterior) and (
        chain := reweight_chain(reference.chain, evaluate_without_nan, rng)
    ):
        return SampledPosterior(laplace, chain, is_reused=True)
    chain = sample_ensemble(evaluate_without_nan, len(laplace.mean), rng, max_steps)
    return SampledPosterior(laplace, chain, is_reused=False)


def warn_unless_chain_converged(posterior: SampledPosterior, remedy: str) -> None:
    """Emit a ConvergenceWarning with `remedy` if the chain has not converged."""
    problem = "The chain has not converged, so its intervals are unreliable"
    warn_unless_converged(posterior.chain.diagnostics, problem, remedy, stacklevel=5)


class SamplerAttributesMixin:
    """The fitted attributes of an estimator that may have run a chain."""

    _posterior: Any

    def _get_sampled_posterior(self) -> SampledPosterior:
        posterior = getattr(self, "_posterior", None)
        if not isinstance(posterior, SampledPosterior):
            raise AttributeError("Only an estimator fitted by emcee has a chain.")
        return posterior

    @property
    def diagnostics_(self) -> Any:
        """The chain's `max_rhat`, `min_ess` and whether it has `converged`."""
        return self._get_sampled_posterior().chain.diagnostics

    @property
    def reused_chain_(self) -> bool:
        """Whether `fit_from` reweighted the reference's chain and ran none itself."""
        return self._get_sampled_posterior().is_reused
