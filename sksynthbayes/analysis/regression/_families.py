"""The likelihood of each family, with its derivatives and expected outcomes.

`X` is a transposed design matrix, of shape (n_columns, n_rows).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, log_softmax, logit, softmax

from ..._utils.typing import Array

_N_RESIDUAL_QUANTILES = 500


@dataclass(frozen=True, eq=False)
class Observations:
    """The arrays of one fit. `y` holds numbers or class indices; `weights` sum to 1."""

    X: Array
    offset: Array
    y: Array
    weights: Array


class Family(ABC):
    """A model of the outcome. One with classes has `n_classes` of them."""

    has_classes = False  # Whether `y` holds indices.
    absorbs_intercept = False
    bounds = (-np.inf, np.inf)
    requirement = "finite"

    def __init__(self, n_classes: int = 0) -> None:
        self.n_classes = n_classes

    @abstractmethod
    def compute_loss(self, theta: Array, data: Observations) -> float:
        """Return the weighted negative log-likelihood, up to a constant."""

    @abstractmethod
    def compute_derivatives(
        self, theta: Array, data: Observations
    ) -> tuple[Array, Array]:
        """Return each row's gradient, (p, n_rows), and the Hessian of the loss."""

    def compute_gradients(self, theta: Array, data: Observations) -> Array:
        """Return each row's gradient, (p, n_rows)."""
        return self.compute_derivatives(theta, data)[0]

    @abstractmethod
    def compute_mean(self, theta: Array, X: Array, offset: Array) -> Array:
        """Return expected outcomes, (..., n_outputs, n_rows), for `theta` (..., p)."""

    @abstractmethod
    def sum_mean_gradients(
        self, theta: Array, X: Array, offset: Array, weights: Array
    ) -> Array:
        """Return the weighted sum of the means' gradients, (n_outputs, p)."""

    def make_start(self, data: Observations) -> Array:
        """Return parameters at which the loss is finite."""
        return np.zeros(len(data.X))

    def expand_basis(self, basis: Array) -> Array:
        """Return the map of the parameters, given that of one set of coefficients."""
        return basis

    def name_parameters(
        self, columns: list[str], classes: tuple[Any, ...]
    ) -> list[str]:
        """Return the parameters' names, given those of the design's columns."""
        return columns

    def measure_dispersion(self, theta: Array, data: Observations) -> Array:
        """Return what `draw_outcomes` needs to know of the residuals."""
        return np.empty(0)

    def draw_outcomes(
        self, mean: Array, dispersion: Array, rng: np.random.Generator
    ) -> Array:
        """Return one new outcome for each of `mean`, (n_draws, n_rows)."""
        raise TypeError("A family with classes predicts probabilities.")

    def compute_variance(self, mean: Array, dispersion: Array) -> Array:
        """Return the variance of a new outcome."""
        return mean * (1 - mean)


class CanonicalFamily(Family):
    """A generalised linear model with one predictor and its canonical link."""

    @abstractmethod
    def _compute_cumulant(self, predictor: Array) -> Array:
        """Return the log normaliser."""

    @abstractmethod
    def _compute_response(self, predictor: Array) -> tuple[Array, Array]:
        """Return the mean, and its derivative."""

    def compute_loss(self, theta: Array, data: Observations) -> float:
        predictor = theta @ data.X + data.offset
        return data.weights @ (self._compute_cumulant(predictor) - data.y * predictor)

    def compute_derivatives(
        self, theta: Array, data: Observations
    ) -> tuple[Array, Array]:
        mean, slope = self._compute_response(theta @ data.X + data.offset)
        return data.X * (mean - data.y), (data.X * (data.weights * slope)) @ data.X.T

    def compute_gradients(self, theta: Array, data: Observations) -> Array:
        return data.X * (self.compute_mean(theta, data.X, data.offset) - data.y)

    def compute_mean(self, theta: Array, X: Array, offset: Array) -> Array:
        return self._compute_response(theta @ X + offset)[0][..., None, :]

    def sum_mean_gradients(
        self, theta: Array, X: Array, offset: Array, weights: Array
    ) -> Array:
        return (X @ (weights * self._compute_response(theta @ X + offset)[1]))[None]


class Gaussian(CanonicalFamily):
    """Least squares. New outcomes follow the residuals' own distribution."""

    def _compute_cumulant(self, predictor: Array) -> Array:
        return predictor**2 / 2

    def _compute_response(self, predictor: Array) -> tuple[Array, Array]:
        return predictor, np.ones(predictor.shape[-1])

    def make_start(self, data: Observations) -> Array:
        # The solution itself, so that neither ridge nor tolerance depends on y's units.
        weighted = data.X * data.weights
        return np.linalg.lstsq(weighted @ data.X.T, weighted @ (data.y - data.offset))[
            0
        ]

    def measure_dispersion(self, theta: Array, data: Observations) -> Array:
        return np.quantile(
            data.y - theta @ data.X - data.offset,
            (np.arange(_N_RESIDUAL_QUANTILES) + 0.5) / _N_RESIDUAL_QUANTILES,
            weights=data.weights,
            method="inverted_cdf",
        )

    def draw_outcomes(
        self, mean: Array, dispersion: Array, rng: np.random.Generator
    ) -> Array:
        strata = (rng.permutation(len(mean)) + 0.5) / len(mean)
        return mean + np.quantile(dispersion, strata)[:, None]

    def compute_variance(self, mean: Array, dispersion: Array) -> Array:
        return np.full_like(mean, dispersion.var())


class Binomial(CanonicalFamily):
    """Logistic regression of an event, or of a proportion."""

    bounds, requirement = (0, 1), "between 0 and 1"

    def _compute_cumulant(self, predictor: Array) -> Array:
        return predictor.clip(0) + np.log1p(np.exp(-np.abs(predictor)))

    def _compute_response(self, predictor: Array) -> tuple[Array, Array]:
        mean = expit(predictor)
        return mean, mean * (1 - mean)


class Poisson(CanonicalFamily):
    """A log link. New outcomes are negative binomial if they are overdispersed."""

    bounds, requirement = (0, np.inf), "finite and non-negative"

    def _compute_cumulant(self, predictor: Array) -> Array:
        return np.exp(predictor)

    def _compute_response(self, predictor: Array) -> tuple[Array, Array]:
        mean = np.exp(predictor)
        return mean, mean

    def make_start(self, data: Observations) -> Array:
        # The columns are orthonormal, so this is the least-squares fit.
        smoothed = data.y + data.weights @ data.y + np.finfo(float).eps
        return data.X @ (data.weights * (np.log(smoothed / 2) - data.offset))

    def measure_dispersion(self, theta: Array, data: Observations) -> Array:
        mean = np.exp(theta @ data.X + data.offset)
        return np.array([data.weights @ (data.y - mean) ** 2 / (data.weights @ mean)])

    def draw_outcomes(
        self, mean: Array, dispersion: Array, rng: np.random.Generator
    ) -> Array:
        excess = rng.choice(dispersion - 1, (len(mean), 1)).clip(1e-9)
        return rng.poisson(rng.gamma(mean / excess, excess).clip(max=1e18)).astype(
            float
        )

    def compute_variance(self, mean: Array, dispersion: Array) -> Array:
        return mean * dispersion.clip(1).mean()


class Multinomial(Family):
    """Softmax, with a set of coefficients for each class but the first."""

    has_classes = True

    def _compute_logits(self, theta: Array, X: Array) -> Array:
        logits = theta.reshape(*theta.shape[:-1], self.n_classes - 1, -1) @ X
        return np.concatenate([np.zeros_like(logits[..., :1, :]), logits], axis=-2)

    def compute_loss(self, theta: Array, data: Observations) -> float:
        logs = log_softmax(self._compute_logits(theta, data.X), axis=0)
        return -data.weights @ logs[data.y, np.arange(len(data.y))]

    def compute_derivatives(
        self, theta: Array, data: Observations
    ) -> tuple[Array, Array]:
        X, mean = data.X, self.compute_mean(theta, data.X, data.offset)[1:]
        residuals = mean - (data.y == np.arange(1, self.n_classes)[:, None])
        scaled = (mean[:, None] * X).reshape(len(theta), -1)
        weighted = scaled * data.weights
        diagonal = block_diag(*(weighted @ X.T).reshape(len(mean), len(X), -1))
        gradients = (residuals[:, None] * X).reshape(len(theta), -1)
        return gradients, diagonal - weighted @ scaled.T

    def compute_mean(self, theta: Array, X: Array, offset: Array) -> Array:
        return softmax(self._compute_logits(theta, X), axis=-2)

    def sum_mean_gradients(
        self, theta: Array, X: Array, offset: Array, weights: Array
    ) -> Array:
        mean, indicators = self.compute_mean(theta, X, offset), np.eye(self.n_classes)
        return np.array(
            [
                ((weights * own * (indicator[1:, None] - mean[1:])) @ X.T).ravel()
                for own, indicator in zip(mean, indicators, strict=True)
            ]
        )

    def make_start(self, data: Observations) -> Array:
        return np.zeros((self.n_classes - 1) * len(data.X))

    def expand_basis(self, basis: Array) -> Array:
        return np.kron(np.eye(self.n_classes - 1), basis)

    def name_parameters(
        self, columns: list[str], classes: tuple[Any, ...]
    ) -> list[str]:
        return [f"{level}: {column}" for level in classes[1:] for column in columns]


class Ordinal(Family):
    """Proportional odds: P(y <= k) = expit(threshold_k - x'b). Thresholds come last."""

    has_classes = absorbs_intercept = True

    def _compute_cumulative(self, theta: Array, X: Array, offset: Array) -> Array:
        """Return P(y <= k) for k from -1 to the last class."""
        predictor = theta[..., : len(X)] @ X + offset
        ends = np.full((*theta.shape[:-1], 1), np.inf)
        thresholds = np.concatenate([-ends, theta[..., len(X) :], ends], axis=-1)
        return expit(thresholds[..., None] - predictor[..., None, :])

    def _bracket_outcomes(
        self, theta: Array, data: Observations
    ) -> tuple[Array, Array, Array]:
        """Return P(y < observed), P(y <= observed), and their difference."""
        predictor = theta[: len(data.X)] @ data.X + data.offset
        thresholds = np.r_[-np.inf, theta[len(data.X) :], np.inf]
        low, high = thresholds[data.y] - predictor, thresholds[data.y + 1] - predictor
        below, through = expit(low), expit(high)
        # This product has no cancellation where both probabilities are near 1.
        return below, through, through * expit(-low) * -np.expm1(low - high)

    def compute_loss(self, theta: Array, data: Observations) -> float:
        return -float(data.weights @ np.log(self._bracket_outcomes(theta, data)[2]))

    def compute_derivatives(
        self, theta: Array, data: Observations
    ) -> tuple[Array, Array]:
        below, through, _ = self._bracket_outcomes(theta, data)
        thresholds = np.r_[-np.inf, theta[len(data.X) :], np.inf]
        # The loss is softplus(-high) + softplus(low) - log(1 - exp(low - high)).
        barrier = (1 / np.expm1(np.diff(thresholds)))[data.y]
        indices = np.arange(self.n_classes - 1)[:, None]
        low = np.vstack([-data.X, indices == data.y - 1])
        high = np.vstack([-data.X, indices == data.y])
        gradients = low * (below + barrier) - high * (1 - through + barrier)
        parts = [
            (low, below * (1 - below)),
            (high, through * (1 - through)),
            (high - low, barrier * (1 + barrier)),
        ]
        hessian = sum((own * (data.weights * scale)) @ own.T for own, scale in parts)
        return gradients, np.asarray(hessian)

    def compute_mean(self, theta: Array, X: Array, offset: Array) -> Array:
        # A normal draw of the thresholds may be out of order.
        return np.diff(np.sort(self._compute_cumulative(theta, X, offset), -2), axis=-2)

    def sum_mean_gradients(
        self, theta: Array, X: Array, offset: Array, weights: Array
    ) -> Array:
        cumulative = self._compute_cumulative(theta, X, offset)
        densities = weights * cumulative * (1 - cumulative)
        by_threshold = np.diag(densities.sum(axis=1))[:, 1:-1]
        return np.diff(np.hstack([-densities @ X.T, by_threshold]), axis=0)

    def make_start(self, data: Observations) -> Array:
        shares = np.bincount(data.y, data.weights).cumsum()[:-1]
        return np.r_[np.zeros(len(data.X)), logit(shares) + data.weights @ data.offset]

    def expand_basis(self, basis: Array) -> Array:
        # `basis` includes a constant, in its first row. The thresholds absorb it.
        size, count = len(basis) - 1, self.n_classes - 1
        return np.block(
            [
                [basis[1:, 1:], np.zeros((size, count))],
                [np.tile(-basis[0, 1:], (count, 1)), np.eye(count)],
            ]
        )

    def name_parameters(
        self, columns: list[str], classes: tuple[Any, ...]
    ) -> list[str]:
        return [*columns, *(f"{low}/{high}" for low, high in pairwise(classes))]


FAMILIES: dict[str, type[Family]] = {
    "gaussian": Gaussian,
    "binomial": Binomial,
    "poisson": Poisson,
    "multinomial": Multinomial,
    "ordinal": Ordinal,
}
