"""The mean and the covariance of Gaussian rows."""

from typing import Any

import numpy as np

from ..._utils.features import get_feature_names
from ..._utils.typing import Array, Seed
from .._base import PosteriorEstimator
from .._inputs import check_parameter_count, check_training_data
from ..distributions import (
    NormalInverseWishart,
    Posterior,
    gaussian_statistics,
    update_gaussian,
)
from ._prior import make_gaussian_prior


class BayesianGaussian(PosteriorEstimator):
    """The conjugate posterior of a Gaussian's mean and variance.

    The parameters are the means, then the upper triangle of the covariance row by
    row, excluding whichever is known. `y` is ignored. By default the prior is flat,
    and the intervals on means and variances are the classical t and χ² ones.

    Parameters
    ----------
    known_mean : float or array-like of shape (n_features,), default=None
        The mean, if it is known.
    known_variance : float or array-like, default=None
        The variance, if it is known: one for all features, one for each, or a
        covariance matrix.
    prior_mean : float or array-like of shape (n_features,), default=0.0
        The centre of the prior on the mean.
    prior_count : float, default=None
        The prior sample size of `prior_mean`: the prior's variance is the rows'
        variance over this. None is a flat prior.
    prior_variance : float or array-like, default=1.0
        The scale of the prior on the variance, shaped like `known_variance`.
    prior_dof : float, default=None
        The prior sample size of `prior_variance`: the degrees of freedom of each
        variance's scaled inverse χ² prior. None is flat in the log variance.
    random_state : int, Generator or None, default=None
        Seeds `sample_posterior`.

    Attributes
    ----------
    parameter_names_ : ndarray of shape (n_parameters,)
        "mean" and "variance" for one feature. For more, names such as "mean[a]",
        "variance[a]" and "covariance[a, b]".
    posterior_mean_ : ndarray of shape (n_parameters,)
        The posterior mean.
    posterior_covariance_ : ndarray of shape (n_parameters, n_parameters)
        The posterior covariance. With up to five rows, some moments are infinite;
        intervals are always finite.
    positive_parameters_ : ndarray of bool of shape (n_parameters,)
        Which parameters cannot be negative: the variances.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, if `X` had any.

    References
    ----------
    Gelman, Carlin, Stern, Dunson, Vehtari and Rubin, "Bayesian Data Analysis", third
    edition, 2013.

    Examples
    --------
    >>> from sksynthbayes.models import BayesianGaussian
    >>> model = BayesianGaussian().fit([[-1.0], [3.0]], sample_weight=[50, 50])
    >>> model.parameter_names_
    array(['mean', 'variance'], dtype=object)
    >>> model.credible_interval().round(1)
    array([[0.6, 1.4],
           [3.1, 5.5]])
    """

    is_additive = True

    def __init__(
        self,
        known_mean: Any = None,
        known_variance: Any = None,
        *,
        prior_mean: Any = 0.0,
        prior_count: float | None = None,
        prior_variance: Any = 1.0,
        prior_dof: float | None = None,
        random_state: Seed = None,
    ) -> None:
        self.known_mean = known_mean
        self.known_variance = known_variance
        self.prior_mean = prior_mean
        self.prior_count = prior_count
        self.prior_variance = prior_variance
        self.prior_dof = prior_dof
        self.random_state = random_state

    def _infer_posterior(
        self, X: Any, y: Any, sample_weight: Any, reference: Any
    ) -> Posterior:
        X, _, weights = check_training_data(self, X, None, sample_weight)
        size = X.shape[1]
        n_entries = size * (size + 1) // 2 * (self.known_variance is None)
        check_parameter_count(size * (self.known_mean is None) + n_entries)
        prior = make_gaussian_prior(self, size)
        belief = update_gaussian(prior, *gaussian_statistics(X, weights))
        if not (variances := belief.variance.diagonal()).all():
            raise ValueError(
                f"Column {get_feature_names(self)[np.argmin(variances)]!r} is "
                "constant, so its variance cannot be estimated. Drop it, or set "
                "prior_dof and prior_variance."
            )
        return NormalInverseWishart(belief)

    def _make_parameter_names(self, features: list[str]) -> list[str]:
        names = [f"mean[{features[j]}]" for j in self._posterior.means]
        for i, j in zip(*self._posterior.pairs, strict=True):
            a, b = features[i], features[j]
            names.append(f"variance[{a}]" if i == j else f"covariance[{a}, {b}]")
        return names if len(features) > 1 else [name.split("[")[0] for name in names]

    @property
    def positive_parameters_(self) -> Array:
        """A mask of the parameters that cannot be negative: the variances."""
        posterior = self._get_posterior()
        return np.r_[np.zeros(len(posterior.means), bool), np.equal(*posterior.pairs)]
