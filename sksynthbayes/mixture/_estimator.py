"""`MixturePosteriorEstimator`: parameters, input handling and fitted attributes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags, get_tags
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_memory, validate_data

from .._utils.features import record_features
from .._utils.limits import MAX_DATASETS, MAX_SIZE_RATIO
from .._utils.threads import check_n_jobs
from .._utils.typing import Seed
from .._utils.validation import (
    InvalidParameterError,
    ParameterCheck,
    check_count,
    check_parameters,
    check_positive,
    get_row_limit,
    make_rng,
)
from ..analysis import Analysis, parse_analysis
from ..domain.validation.survey_design import split_design
from ..synthesis import (
    BaseSynthesizer,
    GaussianPopulationPosterior,
    GaussianSynthesizer,
    NoiseAwareSynthesizer,
    Release,
    SyntheticDatasets,
)
from ._compatibility import (
    check_compatibility,
    warn_about_class_gaps,
)
from ._fitting import fit_mixture
from ._introspection import (
    EstimatorType,
    accepts_counts,
    check_estimator,
    flatten_steps,
    get_estimator_type,
    get_final_step,
    has_posterior,
    has_tags,
)
from ._private_data import fit_synthesizer
from ._state import MixtureState
from .analyses._fitting import fit_analysis
from .analyses._mixin import EffectsMixin
from .posterior._accuracy import AUTO_DATASET_COUNTS
from .posterior._mixin import PosteriorMixin
from .prediction._attributes import AttributesMixin
from .prediction._mixin import PredictionMixin
from .sources._base import DatasetSource
from .sources._cache import ComponentCache
from .sources._lookup import find_release, match_columns
from .sources._release import ReleaseSource
from .sources._tables import TableSource

# An analysis of counts takes little longer at a large ratio, where its data sets add
# almost nothing to the sampling error that the posterior draws already have.
_DEFAULT_SIZE_RATIO, _ANALYSIS_SIZE_RATIO = 10, 1000
_FITTED_ATTRIBUTES = (
    "_state",
    "estimators_",
    "classes_",
    "parameter_names_",
    "n_datasets_",
    "size_ratio_",
    "unmeasured_marginals_",
    "n_features_in_",
    "feature_names_in_",
)


def _check_n_datasets(name: str, value: Any) -> None:
    if not isinstance(value, str) or value != "auto":
        check_count(f"{name}, unless 'auto',", value, 2, MAX_DATASETS)


def _check_size_ratio(name: str, value: Any) -> None:
    if isinstance(value, str) and value == "auto":
        return
    if check_positive(name, value) > MAX_SIZE_RATIO:
        raise InvalidParameterError(
            f"{name} must be at most {MAX_SIZE_RATIO:,}, got {value!r}. Above 100 it "
            "barely narrows an interval."
        )


_PARAMETER_CHECKS: dict[str, ParameterCheck] = {
    "estimator": lambda _, value: check_estimator(value),
    "n_datasets": _check_n_datasets,
    "size_ratio": _check_size_ratio,
    "n_jobs": lambda _, value: check_n_jobs(value),
    "memory": lambda _, value: check_memory(value),
}


class MixturePosteriorEstimator(
    PosteriorMixin,
    PredictionMixin,
    AttributesMixin,
    EffectsMixin,
    AutoRequestMixin,
    MetaEstimatorMixin,
    BaseEstimator,
):
    """Fit an estimator to many synthetic data sets, and mix the posteriors.

    The mixture converges to the posterior given the noisy release, so its
    intervals and predictions carry both the sampling and the privacy noise (Räisä,
    Jälkö and Honkela, 2025). It is a classifier or a regressor if `estimator` is.

    Parameters
    ----------
    estimator : analysis, estimator or None, default=None
        A `Regression`, a `Description` or an `Estimand`. Or anything with `fit` and,
        for a posterior, `sample_posterior`. That may end a `Pipeline`, whose
        transformers are then fitted once, on synthetic rows. By default, a
        `TableEncoder` and a `BayesianLogisticRegression`.
    synthesizer : synthesizer, Release or None, default=None
        `fit` fits a clone of a synthesizer, and so spends its epsilon. A `Release`
        or a `FrozenEstimator` is used as it is, and spends no budget. By default,
        `NoiseAwareSynthesizer()`. If its `marginals` are left at "auto", `fit` uses
        "target" for an additive estimator.
    n_datasets : int or "auto", default=100
        The number of synthetic data sets. Intervals are widened when it is small.
        "auto" doubles it from 50, to at most 1,600, until the standard error of
        every 95% interval's endpoints is within 5% of its width.
    size_ratio : float or "auto", default="auto"
        The rows in each, as a multiple of the real table's. The variance is too
        large by about 2 / size_ratio of the real-data variance. "auto" is 10, or 1,000
        for an analysis of a release that gives counts, which is any but a Gaussian one.
    n_jobs : int or None, default=None
        The number of parallel fits, on any joblib backend. Results do not depend on it.
    random_state : int, Generator or None, default=None
        Seeds the data sets and the components, never the privacy noise.
    verbose : int, default=0
        Whether to show progress bars, the synthesizer's included.
    memory : str, joblib.Memory or None, default=None
        A directory in which to cache an estimator's components. Fits to the same
        release, with the same integer `random_state`, then share them whatever their
        `n_datasets`, as the candidates and folds of a search do. It holds no real row.

    Attributes
    ----------
    estimators_ : list of estimators
        The fitted components. Pipelines share their transformers. An analysis's
        components have `summary` and `sample_posterior`.
    synthesizer_ : synthesizer, Release or None
        The source of the data sets; None if they were given as tables.
    parameter_names_ : ndarray of shape (n_parameters,)
        The parameters' names, if the estimator has a posterior.
    component_draws_ : ndarray of shape (n_datasets_, n_draws, n_parameters)
        Draws from each component's posterior, from which the intervals are computed.
    n_datasets_ : int
        The number of data sets that were fitted.
    size_ratio_ : float or None
        Their size ratio; None for tables that came without `n_original`.
    classes_ : ndarray of shape (n_classes,)
        A classifier's published classes.
    unmeasured_marginals_ : list of tuples
        Sets of columns that the analysis needs and the release did not measure.
        Their effects were drawn from the prior.
    coef_, intercept_, feature_importances_ : ndarray
        The mean over the components, if they have the attribute. Behind transformers,
        they refer to the transformed features.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if all are strings.

    References
    ----------
    Räisä, Jälkö and Honkela (2025). On consistent Bayesian inference from synthetic
    data. Journal of Machine Learning Research, 26.

    Examples
    --------
    >>> from sksynthbayes import MixturePosteriorEstimator
    >>> from sksynthbayes.datasets import load_adult
    >>> table = load_adult()
    >>> mixture = MixturePosteriorEstimator().fit(table[["gender"]], table["income"])
    >>> mixture.parameter_names_.tolist()
    ['intercept', 'gender=Female']
    >>> bool((mixture.credible_interval()[1] < -1).all())
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        synthesizer: Any = None,
        *,
        n_datasets: int | str = 100,
        size_ratio: float | str = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        memory: Any = None,
    ) -> None:
        self.estimator = estimator
        self.synthesizer = synthesizer
        self.n_datasets = n_datasets
        self.size_ratio = size_ratio
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.memory = memory

    def set_params(self, **params: Any) -> Self:
        """Set parameters, also those of the estimator and the synthesizer.

        Parameters
        ----------
        **params : dict
            Values by name. One such as `synthesizer__epsilon` replaces a
            `synthesizer` of None by the default `NoiseAwareSynthesizer`.

        Returns
        -------
        self
            The mixture.
        """
        nested = {name.partition("__")[0] for name in params if "__" in name}
        values = self.get_params(deep=False) | params
        if "synthesizer" in nested and values["synthesizer"] is None:
            values["synthesizer"] = params["synthesizer"] = NoiseAwareSynthesizer()
        for name in nested & {"estimator", "synthesizer"}:
            if not hasattr(values[name], "set_params"):
                raise ValueError(
                    f"{name} is {values[name]!r}, which has no parameters to set. Pass "
                    f"an unfitted {name} to MixturePosteriorEstimator first."
                )
        return super().set_params(**params)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        # An analysis that was also fitted to the real table holds its rows.
        if isinstance(self.estimator, Analysis):
            return state | {"estimator": clone(self.estimator)}
        return state

    def _get_size_ratio(self, is_gaussian: bool) -> float:
        if not isinstance(self.size_ratio, str):
            return self.size_ratio
        has_counts = isinstance(self.estimator, Analysis) and not is_gaussian
        return _ANALYSIS_SIZE_RATIO if has_counts else _DEFAULT_SIZE_RATIO

    def _check_dataset_size(self, shape: tuple[int, ...], is_gaussian: bool) -> None:
        """Raise ValueError if `size_ratio` gives data sets above the row limit.

        `shape` is that of the real features. A Gaussian release has no repeated rows,
        so even an estimator that accepts counts receives every row.
        """
        final_step = get_final_step(self.estimator)
        has_counts = isinstance(final_step, Analysis) or accepts_counts(final_step)
        if len(shape) != 2 or (has_counts and not is_gaussian):
            return
        limit, ratio = get_row_limit(shape[1] + 1), self._get_size_ratio(is_gaussian)
        if ratio * shape[0] > limit:
            raise ValueError(
                f"size_ratio={ratio:g} gives data sets of more than "
                f"{limit:,} rows, the limit for {shape[1]} feature(s). Lower it."
            )

    def _prepare_fit(self) -> np.random.Generator:
        """Validate the parameters, delete the fitted attributes and return the rng."""
        check_parameters(self, _PARAMETER_CHECKS)
        if self.n_datasets == "auto" and not has_posterior(
            get_final_step(self.estimator)
        ):
            raise InvalidParameterError(
                "n_datasets='auto' monitors the credible intervals, so estimator needs "
                "a sample_posterior method. Set n_datasets to a number instead."
            )
        rng = make_rng(self.random_state)
        for name in _FITTED_ATTRIBUTES:
            self.__dict__.pop(name, None)
        return rng

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Fit the synthesizer to private data, and the mixture to its data sets.

        The estimator is first fitted to placeholder rows, so that most errors spend no
        budget. With a `Release` or a frozen synthesizer, `X` and `y` only name the
        columns, and are rejected if their units clearly differ from the release's.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The features, or the whole table for an analysis. All of its columns are
            released, and share the budget.
        y : array-like of shape (n_samples,), default=None
            The target, if the estimator has one.
        sample_weight : array-like of shape (n_samples,), str or None, default=None
            Survey weights, or the name of their column, which is then not released.
        groups : array-like of shape (n_samples,), str or None, default=None
            The label of each row's person or household, or the name of that column,
            which is then not released. The guarantee covers a whole group.

        Returns
        -------
        self
            The fitted mixture.
        """
        rng, synthesizer = self._prepare_fit(), self.synthesizer
        X, design = split_design(X, sample_weight, groups)
        estimator_type = get_estimator_type(self.estimator)
        is_analysis = isinstance(self.estimator, Analysis)
        spends_budget = not isinstance(synthesizer, Release | FrozenEstimator)
        if spends_budget:
            shape = (
                X.shape if hasattr(X, "shape") else np.asarray(X, dtype=object).shape
            )
            self._check_dataset_size(
                shape, isinstance(synthesizer, GaussianSynthesizer)
            )
            seed = int(rng.integers(2**31))
            synthesizer = fit_synthesizer(
                synthesizer, self.estimator, X, y, design, seed, self.verbose
            )
        # Set first, so that the release is kept after an error or KeyboardInterrupt.
        self.synthesizer_ = synthesizer
        release = find_release(synthesizer)
        if release is None:
            raise ValueError(
                f"synthesizer holds {synthesizer.estimator!r}, which is not a "
                "synthesizer."
            )
        try:
            features, target = (
                (self.estimator, None) if is_analysis else match_columns(release, X, y)
            )
            source = self._make_release_source(release, features, target, rng)
            if not spends_budget and not is_analysis:
                check_compatibility(release, X, y, features, target, estimator_type)
            state = self._fit_source(source, self.n_datasets == "auto", rng)
        except BaseException as error:
            if spends_budget:
                error.add_note(
                    "The budget is spent, and the release is kept in synthesizer_. "
                    "Pass that to fit_synthetic to retry without spending budget."
                )
            raise
        if is_analysis:  # It selects its columns by name.
            self._set_state(state)
            return self
        # Rows to predict may still hold the columns of the weights and the groups.
        has_named = isinstance(sample_weight, str) or isinstance(groups, str)
        self._set_state(replace(state, validates_feature_names=not has_named))
        validate_data(self, X, skip_check_array=True)
        if state.classes is not None and spends_budget:
            warn_about_class_gaps(synthesizer, target, state.classes)
        return self

    def fit_synthetic(
        self,
        source: Any,
        features: Sequence[Hashable] | None = None,
        target: Hashable | None = None,
        *,
        n_original: int | None = None,
    ) -> Self:
        """Fit the mixture without any real row. This spends no budget.

        Parameters
        ----------
        source : Release, fitted synthesizer or iterable of tables
            Where the data sets come from. Given tables set `n_datasets` and
            `size_ratio` themselves; each must come from its own posterior draw.
        features : list or None, default=None
            The columns that the estimator gets; by default all but the target. An
            analysis names its own, and takes neither this nor `target`.
        target : hashable or None, default=None
            The column to predict; by default the `y` that the synthesizer was given.
        n_original : int or None, default=None
            The rows of the real table, for tables that other tools made. It is
            needed by `gaussian_approximation` and `accuracy_report`.

        Returns
        -------
        self
            The fitted mixture.
        """
        rng = self._prepare_fit()
        is_drawn = isinstance(source, SyntheticDatasets)
        release = source.release if is_drawn else find_release(source)
        is_supervised = get_estimator_type(self.estimator) is not None
        columns: Any = features
        if isinstance(self.estimator, Analysis):
            if features is not None or target is not None:
                raise InvalidParameterError(
                    f"A {type(self.estimator).__name__} names its own columns. Remove "
                    "features and target."
                )
            columns = self.estimator
        elif target is None and release is not None and is_supervised:
            target = release.target_
        datasets: DatasetSource
        until_stable = False
        if release is None:
            self.synthesizer_ = None
            datasets = TableSource(source, columns, target, n_original)
        elif is_drawn:
            self.synthesizer_ = release
            datasets = ReleaseSource.from_datasets(source, columns, target)
        else:
            self.synthesizer_ = source
            datasets = self._make_release_source(release, columns, target, rng)
            until_stable = self.n_datasets == "auto"
        self._set_state(self._fit_source(datasets, until_stable, rng))
        return self

    def _make_release_source(
        self,
        release: Release,
        features: Any,
        target: Hashable | None,
        rng: np.random.Generator,
    ) -> ReleaseSource:
        n_datasets = (
            AUTO_DATASET_COUNTS[-1]
            if self.n_datasets == "auto"
            else int(self.n_datasets)
        )
        is_gaussian = isinstance(release.posterior, GaussianPopulationPosterior)
        size_ratio = self._get_size_ratio(is_gaussian)
        source = ReleaseSource.from_release(
            release, n_datasets, size_ratio, features, target, rng
        )
        shape = release.n_samples_, len(source.layout.features)
        self._check_dataset_size(shape, is_gaussian)
        return source

    def _fit_source(
        self, source: DatasetSource, until_stable: bool, rng: np.random.Generator
    ) -> MixtureState:
        fit: Callable[..., MixtureState]
        if isinstance(self.estimator, Analysis):
            fit = partial(
                fit_analysis, parse_analysis(self.estimator, source.layout.types)
            )
        else:
            cache = None
            if self.memory is not None and isinstance(source, ReleaseSource):
                cache = ComponentCache.from_source(self.memory, self.estimator, source)
            fit = partial(fit_mixture, self.estimator, cache=cache)
        return fit(
            source,
            rng,
            until_stable=until_stable,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )

    def _set_state(self, state: MixtureState) -> None:
        """Store `state`, and set the public fitted attributes from it."""
        self._state = state
        self.estimators_ = state.get_estimators()
        self.n_datasets_, self.size_ratio_ = len(state.components), state.size_ratio
        self.unmeasured_marginals_ = list(state.unmeasured_marginals)
        if state.classes is not None:
            self.classes_ = state.classes
        if state.posterior is not None:
            self.parameter_names_ = state.posterior.parameter_names_
        record_features(self, state.layout.features)

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        estimator_type = get_estimator_type(self.estimator)
        tags.estimator_type = None if estimator_type is None else estimator_type.value
        is_analysis = isinstance(self.estimator, Analysis)
        tags.target_tags.required = estimator_type is not None and not is_analysis
        inputs, first_step = tags.input_tags, flatten_steps(self.estimator)[0][1]
        if self.estimator is None:
            inputs.allow_nan = inputs.string = True
        elif has_tags(first_step):
            step_tags = get_tags(first_step).input_tags
            inputs.allow_nan, inputs.string = step_tags.allow_nan, step_tags.string
        synthesizer = (
            NoiseAwareSynthesizer() if self.synthesizer is None else self.synthesizer
        )
        if isinstance(synthesizer, BaseSynthesizer):
            tags.non_deterministic = get_tags(synthesizer).non_deterministic
        # scikit-learn's score thresholds use 200 rows, too few for the privacy noise.
        is_noisy = getattr(synthesizer, "epsilon", np.inf) != np.inf
        if estimator_type is EstimatorType.CLASSIFIER:
            tags.classifier_tags = ClassifierTags(poor_score=is_noisy)
        elif estimator_type is EstimatorType.REGRESSOR:
            tags.regressor_tags = RegressorTags(poor_score=is_noisy)
        return tags
