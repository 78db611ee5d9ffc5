"""The analyst's side of distributed linear regression."""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._utils.features import get_feature_names, record_features
from ..._utils.typing import Array, Seed
from ..._utils.validation import (
    ParameterCheck,
    check_count,
    check_option,
    check_parameters,
    check_positive,
    check_sample_size,
    make_rng,
)
from ...mcmc.diagnostics import Diagnostics, warn_unless_converged
from ...models import PosteriorSummaryMixin
from ...privacy.accounting.budget import PrivacyBudget, charge_budget, check_budget
from ...privacy.accounting.guarantee import compose_parallel_guarantees
from ...privacy.mechanisms.private_values import check_private_numbers
from ...privacy.noise import Noise
from ._fixed import fit_adassp
from ._inputs import (
    check_rows,
    compute_observed_range,
    get_column_names,
    make_units,
    split_parties,
)
from ._methods import METHODS, PosteriorMethod
from ._model import NoisySums, RegressionPrior
from ._party import (
    PartySummary,
    ReleaseConfig,
    check_release_config,
    read_summaries,
    summarize_rows,
)


def _check_variance_prior(name: str, value: Any) -> list[float]:
    if np.shape(value) != (2,):
        raise ValueError(f"{name} must be (shape, scale), got {value!r}.")
    return [check_positive(name, part) for part in value]


# The privacy parameters are checked in `fit`, as `fit_summaries` does not use them.
_PARAMETER_CHECKS: dict[str, ParameterCheck] = {
    "method": partial(check_option, options=METHODS),
    "budget": lambda _, budget: check_budget(budget),
    "n_chains": partial(check_count, minimum=2),
    "n_iterations": partial(check_count, minimum=20),
    "prior_scale": check_positive,
    "variance_prior": _check_variance_prior,
}


def _has_posterior(estimator: DistributedLinearRegression) -> bool:
    if estimator.method == "adassp":
        raise AttributeError("method='adassp' gives a point estimate only.")
    return True


class DistributedLinearRegression(
    RegressorMixin, PosteriorSummaryMixin, AutoRequestMixin, BaseEstimator
):
    """Bayesian linear regression from the noisy summaries of several parties.

    Each party sends one :class:`PartySummary`, and `fit_summaries` needs nothing
    else. `fit` also computes the parties' summaries.

    Parameters
    ----------
    epsilon : float, default=1.0
        Each party's privacy level. ``float("inf")`` means no noise.
    delta : float, default=1e-9
        Should be far below one over the number of rows.
    x_bound : list of (low, high), dict, (low, high) or float, default=None
        Public knowledge of the features: a range for each (in order, or by
        column name), one range for all, or a bound on the Euclidean norm of a
        row. A row beyond it is given less weight, which adds no bias. Required,
        unless `epsilon` is infinite.
    y_bound : (low, high) or float, default=None
        The public range of the target, or a bound on its absolute value. Targets
        beyond it are clipped. Required, unless `epsilon` is infinite.
    fit_intercept : bool, default=True
        Whether to fit an intercept.
    method : str, default="noise-aware"
        "noise-aware" allows for the noise in every sum. The published methods
        are "fast", "fixed-s", "normal-x", "bernstein-sheldon" and "adassp", the
        last of which has no posterior.
    release : {"auto", "balanced", "plain", "joint", "split"}, default="auto"
        What the parties release in `fit`. "auto" is the method's default. "fast" and
        "fixed-s" can also use the more accurate "balanced".
    neighbors : {"replace", "add-remove"}, default="replace"
        The neighbouring relation of each party's guarantee. "normal-x" and
        "bernstein-sheldon" use the exact row counts, so they need "replace".
    party_labels : list or None, default=None
        The public labels of all parties. Required when `fit` gets labels under
        "add-remove", where those that occur in the rows are private. Each party then
        sends a summary, even of no rows.
    prior_scale : float, default=38**0.5
        The prior sd of each coefficient, in units where the target spans ±1 and
        each feature ±2.
    variance_prior : (float, float), default=(20, 0.5)
        Shape and scale of the inverse-gamma prior on the residual variance, in
        the same units, for "fixed-s", "normal-x" and "bernstein-sheldon".
    n_chains : int, default=4
        The number of chains of "normal-x" and "bernstein-sheldon".
    n_iterations : int, default=10000
        The length of each chain, of which the first half is warm-up.
    budget : PrivacyBudget or None, default=None
        A limit shared between fits, such as those of a cross-validation. Each call
        of `fit` is charged `epsilon` and `delta` once, for all parties.
    noise_seed : int, Generator or None, default=None
        For experiments on public data: repeatable noise, and no guarantee.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the chains. It never seeds the privacy noise.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The posterior mean of the slopes, in the units of the data.
    intercept_ : float
        The posterior mean of the intercept, or 0.
    parameter_names_ : ndarray of shape (n_parameters,)
        The columns of `sample_posterior`: the intercept, then the features.
    summaries_ : list of PartySummary
        What the parties released.
    privacy_ : Guarantee
        The weakest guarantee of any party.
    diagnostics_ : Diagnostics or None
        `max_rhat` and `min_ess`, for the methods that run chains.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if the table had any.

    References
    ----------
    Alparslan, Yıldırım and Birbil, "Differentially Private Distributed Bayesian
    Linear Regression with MCMC", 2023, arXiv:2301.13778.

    Examples
    --------
    >>> import numpy as np
    >>> from sksynthbayes.direct import DistributedLinearRegression
    >>> rng = np.random.default_rng(0)
    >>> age = rng.uniform(20, 80, (30_000, 1))
    >>> pressure = 100 + 0.5 * age[:, 0] + rng.normal(0, 8, 30_000)
    >>> model = DistributedLinearRegression(x_bound=[(18, 90)], y_bound=(70, 180))
    >>> model.fit(age, pressure, parties=3).coef_.round(1)
    array([0.5])
    >>> model.predict_interval([[40], [60]], level=0.9).shape
    (2, 2)
    """

    def __init__(
        self,
        epsilon: float = 1.0,
        *,
        delta: float = 1e-9,
        x_bound: Any = None,
        y_bound: Any = None,
        fit_intercept: bool = True,
        method: str = "noise-aware",
        release: str = "auto",
        neighbors: str = "replace",
        party_labels: Sequence[Hashable] | None = None,
        prior_scale: float = 38**0.5,
        variance_prior: tuple[float, float] = (20, 0.5),
        n_chains: int = 4,
        n_iterations: int = 10_000,
        budget: PrivacyBudget | None = None,
        noise_seed: Seed = None,
        random_state: Seed = None,
    ) -> None:
        self.epsilon = epsilon
        self.delta = delta
        self.x_bound = x_bound
        self.y_bound = y_bound
        self.fit_intercept = fit_intercept
        self.method = method
        self.release = release
        self.neighbors = neighbors
        self.party_labels = party_labels
        self.prior_scale = prior_scale
        self.variance_prior = variance_prior
        self.n_chains = n_chains
        self.n_iterations = n_iterations
        self.budget = budget
        self.noise_seed = noise_seed
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, parties: ArrayLike | None = None) -> Self:
        """Summarise each party's rows with noise, and fit to the summaries.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Private features.
        y : array-like of shape (n_rows,)
            Private targets.
        parties : array-like of shape (n_rows,), int or None, default=None
            The party that holds each row, which is public under "replace" (see
            `party_labels`); or a number of consecutive blocks of rows. None is a
            single party.

        Returns
        -------
        self
            The fitted estimator.
        """
        prior, rng = self._check_parameters()
        features, target = check_rows(X, y)
        groups = split_parties(parties, self.party_labels, len(target), self.neighbors)
        method = METHODS[self.method]
        release = method.releases[0] if self.release == "auto" else self.release
        method.check_release(
            self.method,
            release,
            self.neighbors,
            features.shape[1] + bool(self.fit_intercept),
            min(map(len, groups)),
        )
        x_bound, y_bound = self.x_bound, self.y_bound
        if check_positive("epsilon", self.epsilon, allow_inf=True) == np.inf:
            x_bound = compute_observed_range(features) if x_bound is None else x_bound
            y_bound = compute_observed_range(target) if y_bound is None else y_bound
        config = ReleaseConfig(release, self.epsilon, self.delta, self.neighbors)
        check_release_config(config)
        names = get_column_names(X)
        units = make_units(
            x_bound, y_bound, self.fit_intercept, features.shape[1], names
        )
        noise = Noise(self.noise_seed)  # One source, so the parties' noises differ.
        charge_budget(self.budget, noise, self.epsilon, self.delta, self.neighbors)
        summaries = [
            summarize_rows(features[rows], target[rows], names, units, config, noise)
            for rows in groups
        ]
        return self._infer_posterior(summaries, prior, rng)

    def fit_summaries(self, summaries: Iterable[PartySummary | str]) -> Self:
        """Fit to the parties' messages. This spends no privacy.

        The privacy levels, the bounds and the intercept are read from the
        messages. Bounds declared here as well must agree with them.

        Parameters
        ----------
        summaries : iterable of PartySummary or str
            One message, or its JSON, from each party. No two parties may hold the
            same person.

        Returns
        -------
        self
            The fitted estimator.
        """
        prior, rng = self._check_parameters()
        messages = read_summaries(summaries)
        first, units = messages[0], messages[0].units
        if self.x_bound is not None and self.y_bound is not None:
            declared = (self.x_bound, self.y_bound, self.fit_intercept)
            if units != make_units(*declared, len(units.x_scale), first.feature_names):
                raise ValueError(
                    "The parties used another x_bound, y_bound or fit_intercept than "
                    "this estimator. Leave the bounds as None to accept theirs."
                )
        METHODS[self.method].check_release(
            self.method,
            first.release,
            first.neighbors,
            units.n_coefficients,
            min(message.n_rows or 0 for message in messages),
        )
        return self._infer_posterior(messages, prior, rng)

    def predict(self, X: ArrayLike) -> Array:
        """Return the posterior mean of the target.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Features.

        Returns
        -------
        ndarray of shape (n_rows,)
            Predictions.
        """
        return self._check_features(X) @ self.coef_ + self.intercept_

    @available_if(_has_posterior)
    def predict_interval(self, X: ArrayLike, level: float = 0.95) -> Array:
        """Return central intervals for new observations of the target.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Features.
        level : float, default=0.95
            The probability within each interval.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            Lower and upper limits.
        """
        rows = self._check_features(X)
        if self.summaries_[0].units.fit_intercept:
            rows = np.column_stack([np.ones(len(rows)), rows])
        return self._posterior.compute_intervals(rows, level, predictive=True)

    @available_if(_has_posterior)
    def sample_posterior(self, n_samples: int, random_state: Seed = None) -> Array:
        """Draw coefficients from the posterior.

        Parameters
        ----------
        n_samples : int
            The number of draws.
        random_state : int, Generator, RandomState or None, default=None
            Seeds the draws.

        Returns
        -------
        ndarray of shape (n_samples, n_parameters)
            Columns as in `parameter_names_`.
        """
        check_is_fitted(self, "coef_")
        n_samples = check_sample_size(n_samples, len(self.parameter_names_))
        return self._posterior.sample(make_rng(random_state), n_samples)

    credible_interval = available_if(_has_posterior)(
        PosteriorSummaryMixin.credible_interval
    )
    summary = available_if(_has_posterior)(PosteriorSummaryMixin.summary)

    def _compute_interval(self, level: float) -> Array:
        check_is_fitted(self, "coef_")
        rows = np.eye(len(self.parameter_names_))
        return self._posterior.compute_intervals(rows, level, predictive=False)

    def _compute_mean_and_sd(self) -> tuple[Array, Array]:
        return self._posterior.mean, self._posterior.sd

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_noisy = self.epsilon != np.inf
        tags.regressor_tags.poor_score = is_noisy
        tags.non_deterministic = is_noisy and self.noise_seed is None
        return tags

    def _check_parameters(self) -> tuple[RegressionPrior, np.random.Generator]:
        values = check_parameters(self, _PARAMETER_CHECKS)
        prior = RegressionPrior(values["prior_scale"] ** 2, *values["variance_prior"])
        return prior, make_rng(self.random_state)

    def _check_features(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "coef_")
        features = check_private_numbers(X, "X", ndim=2)
        validate_data(self, X, reset=False, skip_check_array=True)
        return features

    def _infer_posterior(
        self,
        summaries: list[PartySummary],
        prior: RegressionPrior,
        rng: np.random.Generator,
    ) -> Self:
        units, names = summaries[0].units, summaries[0].feature_names
        sums = NoisySums.from_summaries(summaries)
        (matrix, offset) = units.make_coefficient_map()
        # Stored first, so that an interrupted fit keeps the releases that spent budget.
        self.summaries_ = summaries
        self.diagnostics_: Diagnostics | None = None
        self.privacy_ = compose_parallel_guarantees(
            summary.privacy for summary in summaries
        )
        for stale in ("_posterior", "coef_", "intercept_"):
            self.__dict__.pop(stale, None)
        record_features(self, names or range(len(units.x_scale)))
        intercept = ["intercept"] * units.fit_intercept
        self.parameter_names_ = np.array(intercept + get_feature_names(self), object)

        if isinstance(method := METHODS[self.method], PosteriorMethod):
            posterior, self.diagnostics_ = method.fit_posterior(
                sums, prior, self.n_chains, self.n_iterations, rng
            )
            self._posterior = posterior.rescale(matrix, offset, units.y_scale)
            estimate = self._posterior.mean
        else:
            deltas = np.array([summary.delta for summary in summaries])
            estimate = matrix @ fit_adassp(sums, deltas) + offset
        self.coef_ = estimate[int(units.fit_intercept) :]
        self.intercept_ = float(estimate[0]) if units.fit_intercept else 0.0
        if self.diagnostics_ is not None:
            warn_unless_converged(
                self.diagnostics_,
                "The chains have not converged, so the intervals may be too narrow",
                "Raise n_iterations and call fit_summaries(summaries_), which spends "
                "no budget.",
                stacklevel=3,
            )
        return self
