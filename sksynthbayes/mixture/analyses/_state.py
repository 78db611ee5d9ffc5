"""The result of fitting a mixture to an analysis."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..._utils.typing import Array
from ...analysis import AnalysisSpec, BoundAnalysis, OutcomeModel, RegressionModel
from ...domain.containers import Values
from .._state import MixtureState
from ..sources._base import DatasetSource


@dataclass(frozen=True, eq=False, kw_only=True)
class AnalysisState(MixtureState):
    """The state of a mixture whose components are an analysis's `Estimate`s.

    Attributes
    ----------
    spec : AnalysisSpec
        The parsed analysis.
    model : BoundAnalysis
        The same, with the parameters that all components share.
    source : DatasetSource
        Produces the same data sets again, for marginal effects.
    datasets : dict
        By index, the rows and counts of those that are small. It is not pickled.
    """

    spec: AnalysisSpec
    model: BoundAnalysis
    source: DatasetSource
    datasets: dict[int, tuple[Values, Array | None]] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return {name: own for name, own in vars(self).items() if name != "datasets"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, datasets={})

    @cached_property
    def _outcome_model(self) -> OutcomeModel:
        assert isinstance(self.model, RegressionModel)
        return OutcomeModel(self.model, self.components)

    def get_estimators(self) -> list[Any]:
        """Return the components."""
        return [*self.components]

    def get_predictors(self) -> tuple[Any, ...]:
        """Return one model, which predicts for all components."""
        return (self._outcome_model,)

    def select_features(self, X: Any) -> Any:
        """Return the columns of `X` that the formula's right side reads."""
        return self._outcome_model.select_columns(X)

    def encode_rows(self, rows: Any) -> Array:
        """Return the design matrix of selected `rows`."""
        return self._outcome_model.encode_rows(rows)
