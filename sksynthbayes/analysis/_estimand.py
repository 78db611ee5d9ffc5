"""`Estimand`: any statistic of a table."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from .._utils.messages import format_values
from .._utils.validation import InvalidParameterError
from ..domain.column_type import ColumnType
from ..domain.expressions import Expression
from ..domain.names import check_names
from ._base import Analysis
from ._dataset import Dataset
from ._estimate import Estimate, ReplicatePosterior
from ._levels import ColumnLevels
from ._spec import AnalysisSpec, BoundAnalysis

_N_REPLICATES = 400
_EXPANSION = 10  # Rounding the repeats then adds under 1% to a variance.


class EstimandSpec(AnalysisSpec):
    """`function` of a table of the columns `names`."""

    accepts_weights = False

    def __init__(self, function: Callable[..., Any], names: Sequence[Hashable]) -> None:
        columns = [Expression.from_column("columns", str(name)) for name in names]
        super().__init__(names, columns)
        self._function, self._names = function, names

    @property
    def resolved_columns(self) -> set[str]:
        """All columns, since the function is opaque."""
        return set(self.columns)

    def _list_term_columns(self) -> list[list[Sequence[str]]]:
        return [[own] for own in (self.columns, *combinations(self.columns, 3))]

    def compute_statistics(self, dataset: Dataset) -> pd.Series:
        """Return the function's result as floats, indexed by name."""
        table = pd.DataFrame({name: dataset.rows[str(name)] for name in self._names})
        try:
            result = self._function(table)
        except KeyError as error:
            error.add_note(f"function gets the columns {format_values(self._names)}.")
            raise
        if not isinstance(result, Mapping | pd.Series):
            name = getattr(self._function, "__name__", "")
            result = {name if name.isidentifier() else "estimand": result}
        if len(result) == 0:
            raise ValueError("function returned no value; it must return at least one.")
        keys, values = zip(*result.items(), strict=True)
        try:
            numbers = [np.nan if v is pd.NA else float(v) for v in values]
        except (TypeError, ValueError) as error:
            raise InvalidParameterError(
                "function must return a number, or a dict or Series of numbers: "
                f"{error}."
            ) from error
        names = [", ".join(map(str, k if isinstance(k, tuple) else [k])) for k in keys]
        if len(set(names)) < len(names):
            raise InvalidParameterError("function must return distinct names.")
        return pd.Series(numbers, pd.Index(names, dtype=object))

    def check_types(self, placeholders: Dataset, levels: ColumnLevels) -> None:
        """Raise the errors of `function` that no values would prevent."""
        try:
            self.compute_statistics(placeholders)
        except NameError, ImportError, AttributeError, TypeError, InvalidParameterError:
            raise
        except Exception:
            return  # It may depend on the levels, which the placeholders lack.

    def _bind_rows(
        self, dataset: Dataset, levels: ColumnLevels, rng: np.random.Generator
    ) -> BoundEstimand:
        return BoundEstimand(self, self.compute_statistics(dataset).index)

    def remove_weights(self, dataset: Dataset, rng: np.random.Generator) -> Dataset:
        """Return rows that repeat those of `dataset` in proportion to their weights."""
        if (dataset.weights == dataset.weights[0]).all():
            return dataset
        return dataset.resample(_EXPANSION * len(dataset.weights), rng)


class BoundEstimand(BoundAnalysis):
    """The statistics `names` of an `EstimandSpec`."""

    def __init__(self, spec: EstimandSpec, names: pd.Index) -> None:
        self._spec, self.parameter_names = spec, names.to_numpy()
        self.is_positive = np.zeros(len(names), bool)

    def estimate(self, dataset: Dataset, rng: np.random.Generator) -> Estimate:
        """Apply the function to `dataset`, whose weights are all 1."""
        names = self.parameter_names
        values = self._spec.compute_statistics(dataset).reindex(names).to_numpy()
        if not (is_finite := np.isfinite(values)).all():
            raise ValueError(
                f"function gave no finite value for {names[~is_finite][0]!r} on a "
                "resampled or synthetic table. Handle missing values and empty groups "
                "in it, so that it always returns the same names."
            )
        return Estimate.from_point(names, values)

    def estimate_with_error(
        self, dataset: Dataset, rng: np.random.Generator
    ) -> Estimate:
        """Apply the function to `dataset`, and to its bootstrap resamples."""
        n_rows = len(dataset.weights)

        def draw_resample() -> Dataset:
            if dataset.units is None:
                return dataset.take(rng.integers(n_rows, size=n_rows))
            weights = dataset.draw_bootstrap_weights(rng)
            return replace(dataset, weights=weights).resample(n_rows, rng)

        point = self.estimate(self._spec.remove_weights(dataset, rng), rng)
        resamples = (draw_resample() for _ in range(_N_REPLICATES))
        replicates = np.array(
            [self.estimate(r, rng).posterior_mean_ for r in resamples]
        )
        posterior = ReplicatePosterior(point.posterior_mean_, replicates)
        return replace(point, posterior=posterior)


class Estimand(Analysis):
    """Any statistic of a table, such as a Gini coefficient or a ratio of medians.

    In a `MixturePosteriorEstimator`, the spread of the statistic between data sets
    gives its interval. Alone, the bootstrap does.

    Parameters
    ----------
    function : callable
        Takes a pandas DataFrame, and returns a number, or a dict or Series of numbers.
        It should estimate a property of the population, whatever the row count.
    columns : list
        The columns that `function` gets. Their joint distribution is assumed to
        matter, so list no others.

    Attributes
    ----------
    parameter_names_ : ndarray of shape (n_parameters,)
        The keys of the result, or the function's name.

    See Also
    --------
    Description : Means, quartiles and shares, by group.

    Examples
    --------
    >>> from sksynthbayes import Estimand
    >>> from sksynthbayes.datasets import load_adult
    >>> def variation(table):
    ...     return table["age"].std() / table["age"].mean()
    >>> Estimand(variation, ["age"]).fit(load_adult()).summary()["mean"].round(2).item()
    0.35
    """

    def __init__(self, function: Callable[[pd.DataFrame], Any], columns: Any) -> None:
        self.function = function
        self.columns = columns

    def _parse(self, types: Mapping[Hashable, ColumnType]) -> EstimandSpec:
        if not callable(self.function):
            raise InvalidParameterError(
                f"function must be callable, got {self.function!r}."
            )
        if self.columns is None:
            raise InvalidParameterError("columns must list the function's columns.")
        return EstimandSpec(self.function, check_names("columns", self.columns, types))
