"""The base class of logistic and Poisson regression: prior and inference."""

from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..._utils.typing import Array, Seed
from ..._utils.validation import (
    ParameterCheck,
    check_flag,
    check_option,
    check_parameters,
)
from .._base import PosteriorEstimator
from .._inputs import (
    check_parameter_count,
    check_training_data,
    drop_zero_weight_rows,
    merge_duplicate_rows,
)
from .._sampling import (
    SamplerAttributesMixin,
    check_sampled_parameter_count,
    infer_by_sampling,
    warn_unless_chain_converged,
)
from ..distributions import NormalPosterior, Posterior
from ._design import Design, is_small, make_design
from ._laplace import LogPosterior, fit_laplace_approximation
from ._likelihoods import Likelihood
from ._predictor import CoefficientsMixin
from ._priors import check_prior_scale, compute_raw_precision

_PARAMETER_CHECKS: dict[str, ParameterCheck] = {
    "prior_scale": check_prior_scale,
    "fit_intercept": check_flag,
    "method": partial(check_option, options=("laplace", "emcee")),
}
_CONVERGENCE_REMEDY = (
    "Some coefficients are weakly identified. Use a smaller prior_scale or "
    "fewer features, or method='laplace'."
)


def transform_blocks(matrix: Array, normal: NormalPosterior) -> NormalPosterior:
    """Apply `matrix` to each output's coefficients, and to their covariance factor."""
    size, point, factor = matrix.shape[1], normal.mean, normal.factor
    rank = factor.shape[1]
    return NormalPosterior(
        (point.reshape(-1, size) @ matrix.T).ravel(),
        (matrix @ factor.reshape(-1, size, rank)).reshape(-1, rank),
    )


class GeneralizedLinearModel(
    CoefficientsMixin, SamplerAttributesMixin, PosteriorEstimator
):
    """A regression with a normal prior and a log-concave likelihood."""

    is_additive = True

    def __init__(
        self,
        prior_scale: float | str = "auto",
        fit_intercept: bool = True,
        method: str = "laplace",
        random_state: Seed = None,
    ) -> None:
        self.prior_scale = prior_scale
        self.fit_intercept = fit_intercept
        self.method = method
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _encode_target(self, y: Array) -> tuple[Array, int]:
        """Validate `y`. Return it as numbers, and the number of linear predictors."""

    @abstractmethod
    def _make_likelihood(self, y: Array, weights: Array) -> Likelihood:
        """Return the likelihood of the encoded target."""

    @abstractmethod
    def _make_automatic_prior(self, design: Design, null: Array) -> tuple[Array, Array]:
        """Return the prior's mean and precision, given a fit with no features."""

    def _weight_rows(self, y: Array, weights: Array) -> Array:
        """Return the rows' counts in the likelihood, given the encoded target."""
        return weights

    def _infer_posterior(
        self, X: Any, y: Any, sample_weight: Any, reference: Any
    ) -> Posterior:
        scale, fit_intercept, method = check_parameters(
            self, _PARAMETER_CHECKS
        ).values()
        X, y, weights = check_training_data(self, X, y, sample_weight)
        y, n_outputs = self._encode_target(y)
        n_parameters = n_outputs * (X.shape[1] + fit_intercept)
        check_parameter_count(n_parameters)
        X, y, weights = drop_zero_weight_rows(X, y, self._weight_rows(y, weights))
        if method == "emcee":
            check_sampled_parameter_count(n_parameters, "Use method='laplace'.")
            if sparse.issparse(X) and is_small(X):
                X = X.toarray()
            if not sparse.issparse(X):
                X, y, weights = merge_duplicate_rows(X, y, weights)
        design = make_design(X, weights, fit_intercept)
        density, null = self._make_log_posterior(design, y, scale)

        warm_start = None
        if reference is not None and len(reference.mean) == n_parameters:
            warm_start = transform_blocks(
                design.make_working_transform(),
                getattr(reference, "laplace", reference),
            )
        else:
            reference = None
        working = fit_laplace_approximation(density, null, warm_start)
        laplace = transform_blocks(design.make_raw_transform(), working)
        if method == "laplace":
            return laplace
        posterior = infer_by_sampling(
            lambda points: density(working.unstandardize(points)),
            laplace,
            reference,
            self._make_rng(None),
        )
        warn_unless_chain_converged(posterior, _CONVERGENCE_REMEDY)
        return posterior

    def _make_log_posterior(
        self, design: Design, y: Array, scale: float | None
    ) -> tuple[LogPosterior, Array]:
        """Return the density, and the coefficients of a fit with no features."""
        likelihood = self._make_likelihood(y, design.weights)
        n_outputs = likelihood.n_outputs
        null = np.zeros(n_outputs * design.n_columns)
        if design.n_intercepts:
            null[:: design.n_columns] = likelihood.compute_null_predictor()
        if scale is None:
            prior = self._make_automatic_prior(design, null)
        else:
            precision = np.kron(
                np.eye(n_outputs), compute_raw_precision(design) / scale**2
            )
            prior = np.zeros_like(null), precision
        return LogPosterior(design, likelihood, *prior), null

    def _get_coefficient_means(self) -> Array:
        return self.posterior_mean_

    def _make_parameter_names(self, features: list[str]) -> list[str]:
        return ["intercept", *features] if self.fit_intercept else features
