"""Fits an additive predictor: a Laplace approximation, with learned prior variances."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from ..._utils.typing import Array
from ..distributions import NormalPosterior
from ..glm._base import transform_blocks
from ..glm._design import compute_sparse_gram
from ..glm._laplace import LogPosterior, fit_laplace_approximation
from ..glm._likelihoods import Likelihood
from ._prior import AdditivePrior
from ._shrinkage import learn_variances, make_initial_variances

_N_ROUNDS = 3  # Each relearns the variances at the last round's mode.
# A last Newton step from half a posterior sd away ends within a hundredth of one.
_fit_mode = partial(fit_laplace_approximation, min_tolerance=0.25)


class MatrixProduct:
    """`left` @ `right`, never formed. SciPy's LinearOperator is slower per call."""

    __array_ufunc__ = None  # Makes NumPy defer to __rmatmul__.

    def __init__(self, left: Any, right: Any) -> None:
        self._left, self._right = left, right

    @cached_property
    def T(self) -> MatrixProduct:
        """The transpose."""
        return MatrixProduct(self._right.T, self._left.T)

    def __matmul__(self, other: Array) -> Array:
        return self._left @ (self._right @ other)

    def __rmatmul__(self, other: Array) -> Array:
        return (self.T @ other.T).T


class WeightDesign:
    """The design of the prior's weights: encoded `rows` times the prior's loadings."""

    def __init__(self, rows: Any, prior: AdditivePrior) -> None:
        self.rows, self.prior = rows, prior
        self._loadings = prior.sparse_loadings
        self.n_columns = prior.loadings.shape[1]
        self.matrix = MatrixProduct(rows, prior.loadings)

    def compute_gram(self, weights: Array) -> Array:
        """Return Z' diag(weights) Z."""
        gram = compute_sparse_gram(self.rows, weights)
        return self._loadings.T @ (self._loadings.T @ gram).T

    def compute_effects(self, posterior: NormalPosterior) -> NormalPosterior:
        """Return the posterior of the intercepts and effects, given the weights'."""
        return transform_blocks(self.prior.loadings, posterior)


@dataclass(frozen=True, eq=False)
class PredictorFit:
    """The weights' posterior, the groups' prior variances, and the dispersion."""

    posterior: NormalPosterior
    variances: Array
    dispersion: float = 1.0


def fit_predictor(
    design: WeightDesign,
    make_likelihood: Callable[[float], Likelihood],
    reference: PredictorFit | None,
    estimate_dispersion: Callable[[Array, float], float] | None = None,
) -> PredictorFit:
    """Fit the weights, under the variances and dispersion of any `reference`.

    `make_likelihood` takes a dispersion. `estimate_dispersion` takes the rows' fitted
    means and the effective number of parameters.
    """
    groups, kinds = design.prior.groups, design.prior.kinds
    likelihood = make_likelihood(reference.dispersion if reference else 1.0)
    n_outputs = likelihood.n_outputs
    start = np.kron(likelihood.compute_null_predictor(), np.eye(design.n_columns)[0])
    # The prior of each pair of classes is independent of the reference class.
    coupling = 2 * (np.eye(n_outputs) - 1 / (n_outputs + 1))

    def make_density(variances: Array) -> LogPosterior:
        precision = np.kron(coupling, np.diag(1 / variances[groups]))
        return LogPosterior(design, likelihood, 0 * start, precision)

    if reference is not None:
        density = make_density(reference.variances)
        posterior = _fit_mode(density, start, reference.posterior)
        return PredictorFit(posterior, reference.variances, reference.dispersion)

    # It maps weights that are independent under the prior to those of the classes.
    root = np.linalg.cholesky(np.linalg.inv(coupling))
    rotation = sparse.kron(root, sparse.eye_array(design.n_columns), format="csr")
    variances, dispersion = make_initial_variances(kinds), 1.0
    posterior = _fit_mode(density := make_density(variances), start)
    for _ in range(_N_ROUNDS):
        means = density.compute_value_and_gradient(posterior.mean)[2]
        information = likelihood.compute_information(design, means)
        gradient = (information + density.prior_precision) @ posterior.mean
        if estimate_dispersion is not None:
            n_effective = np.sum(information * posterior.covariance)
            updated = estimate_dispersion(means[0], n_effective)
            information *= dispersion / updated
            gradient *= dispersion / updated
            likelihood = make_likelihood(dispersion := updated)
        variances = learn_variances(
            rotation.T @ information @ rotation,
            gradient @ rotation,
            np.tile(groups, n_outputs),
            kinds,
            variances,
        )
        density = make_density(variances)
        posterior = _fit_mode(density, start, posterior)
    return PredictorFit(posterior, variances, dispersion)
