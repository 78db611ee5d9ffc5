"""The result of fitting a mixture, as one immutable object."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._utils.typing import Array
from ._layout import ColumnLayout
from ._pipeline import SplitPipeline
from .posterior._draws import ComponentDraws
from .prediction._residuals import MixtureResiduals
from .prediction._row_reader import RowReader


@dataclass(frozen=True, eq=False, kw_only=True)
class MixtureState(ABC):
    """Everything that the methods of a fitted mixture read.

    Attributes
    ----------
    layout : ColumnLayout
        The features and the target.
    components : tuple
        The fit to each data set.
    posterior : ComponentDraws or None
        Draws from the components, if they have a posterior.
    classes : ndarray or None
        The classes, if the estimator is a classifier.
    size_ratio : float or None
        The rows in a data set over those of the real table, if known.
    unmeasured_marginals : sequence of tuples
        The column sets that were drawn from their prior.
    rng : Generator
        The random stream of `sample_posterior` calls without a `random_state`.
    validates_feature_names : bool
        Whether rows to predict must have exactly the columns given to `fit`. After
        `fit_synthetic`, the features are selected by name instead.
    residuals : MixtureResiduals or None
        The outcome's spread, for a regressor that does not model it.
    target_range : tuple of float
        The limits of a regressor's predictions and intervals.
    """

    layout: ColumnLayout
    components: tuple[Any, ...]
    posterior: ComponentDraws | None
    classes: Array | None
    size_ratio: float | None
    unmeasured_marginals: Sequence[tuple[Hashable, ...]]
    rng: np.random.Generator
    validates_feature_names: bool = False
    residuals: MixtureResiduals | None = None
    target_range: tuple[float, float] = (-np.inf, np.inf)

    @abstractmethod
    def get_estimators(self) -> list[Any]:
        """Return the value of `estimators_`."""

    @abstractmethod
    def get_predictors(self) -> tuple[Any, ...]:
        """Return the objects that predict from encoded rows."""

    @abstractmethod
    def select_features(self, X: Any) -> Any:
        """Return the columns of `X` that predictions need."""

    @abstractmethod
    def encode_rows(self, rows: Any) -> Any:
        """Return selected `rows` as the predictors take them."""

    def require_posterior(self) -> ComponentDraws:
        """Return `posterior`, or raise TypeError if it is None."""
        if self.posterior is None:
            raise TypeError(
                f"{type(self.components[0]).__name__} has no posterior, as it has no "
                "sample_posterior method. Use a Bayesian estimator, such as "
                "BayesianLogisticRegression; predictions work with any."
            )
        return self.posterior


@dataclass(frozen=True, eq=False, kw_only=True)
class EstimatorState(MixtureState):
    """The state of a mixture whose components are a scikit-learn estimator's last step.

    Attributes
    ----------
    pipeline : SplitPipeline
        The fitted transformers, and the unfitted final step.
    row_reader : RowReader
        Converts the rows to predict.
    """

    pipeline: SplitPipeline
    row_reader: RowReader

    def get_estimators(self) -> list[Any]:
        """Return each component, behind the shared transformers."""
        return [*map(self.pipeline.attach_transformers, self.components)]

    def get_predictors(self) -> tuple[Any, ...]:
        """Return the components."""
        return self.components

    def select_features(self, X: Any) -> Any:
        """Return the features of `X`."""
        return self.row_reader.select_features(X)

    def encode_rows(self, rows: Any) -> Any:
        """Return selected `rows`, transformed."""
        return self.pipeline.transform(self.row_reader.convert_rows(rows))


def get_state(mixture: Any) -> MixtureState:
    """Return the state of `mixture`, or raise NotFittedError."""
    check_is_fitted(mixture)
    return mixture._state
