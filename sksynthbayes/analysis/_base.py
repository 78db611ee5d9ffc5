"""What all analyses share: their fit to a real table, and its summaries."""

import json
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._utils.files import PathLike, write_atomically
from .._utils.limits import MAX_REQUEST_BYTES
from .._utils.typing import Array, Seed
from ..domain.column_type import ColumnType
from ..domain.containers import read_table
from ..domain.validation.survey_design import split_design
from ..models import ParameterFunction, export_to_arviz
from ._dataset import Dataset
from ._estimate import Estimate, check_estimates
from ._levels import infer_column_levels
from ._spec import AnalysisSpec, BoundAnalysis

REQUEST_FORMAT, REQUEST_VERSION = "sksynthbayes analysis", 1
_REQUEST_SIGNATURE = rb'\s*\{\s*"format":\s*"sksynthbayes analysis"'
_N_EXPORTED_DRAWS = 4000


@dataclass(frozen=True, eq=False)
class TableFit:
    """An analysis, the real rows that it was fitted to, and the result."""

    model: BoundAnalysis
    dataset: Dataset
    estimate: Estimate


class Analysis(BaseEstimator, ABC):
    """A question about a population, for a mixture or for a real table."""

    _table_fit: TableFit

    @abstractmethod
    def _parse(self, types: Mapping[Hashable, ColumnType]) -> AnalysisSpec:
        """Validate the parameters against the columns of a table."""

    def _copy_as_request(self) -> Analysis:
        """Return an unfitted copy whose parameters are valid text, or raise."""
        raise ValueError(
            f"{type(self).__name__} holds a function, and a request holds only text. "
            "Use a Regression or a Description."
        )

    def save(self, path: PathLike) -> None:
        """Write the analysis as a request to a provider, atomically.

        The file is JSON with the parameters, and never holds rows or results. A
        function of your own cannot be saved.

        Parameters
        ----------
        path : str or path-like
            The file to create, or a request to replace. `load_analysis` reads it.
        """
        request = self._copy_as_request()
        fields = {
            "format": REQUEST_FORMAT,
            "version": REQUEST_VERSION,
            "type": type(request).__name__,
            "parameters": request.get_params(),
        }
        content = f"{json.dumps(fields, indent=2, ensure_ascii=False)}\n".encode()
        if len(content) > MAX_REQUEST_BYTES:
            raise ValueError(
                f"The request takes {len(content):,} bytes, and the limit is "
                f"{MAX_REQUEST_BYTES:,}. Split it into several analyses."
            )
        write_atomically(path, content, _REQUEST_SIGNATURE)

    def __sklearn_is_fitted__(self) -> bool:
        return "_table_fit" in vars(self)

    def _get_fit(self) -> TableFit:
        check_is_fitted(self)
        return self._table_fit

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Analyse a real table, without any privacy.

        The fitted analysis keeps the rows. For a release, pass the analysis to
        `MixturePosteriorEstimator` instead.

        Parameters
        ----------
        X : DataFrame
            The table, with every column that the analysis names.
        y : Series or None, default=None
            One further column, which joins the table under its name.
        sample_weight : array-like of shape (n_samples,), str or None, default=None
            Survey weights, or the name of their column.
        groups : array-like of shape (n_samples,), str or None, default=None
            The label of each row's cluster, or the name of that column.

        Returns
        -------
        self
            The fitted analysis.
        """
        self.__dict__.pop("_table_fit", None)
        X, design = split_design(X, sample_weight, groups)
        table, rng = read_table(X, y), np.random.default_rng(0)
        spec = self._parse(table.types)
        values = {k: v for k, v in table.columns.items() if str(k) in spec.columns}
        dataset = Dataset.from_values(values, is_synthetic=False)
        if design is not None:
            weights = design.weights / design.weights.mean()
            dataset = replace(dataset, weights=weights, units=design.units)
            dataset = dataset.take(weights > 0)
        model = spec.bind(dataset, infer_column_levels(dataset.rows), rng)
        estimate = model.estimate_with_error(dataset, rng)
        check_estimates([estimate])
        self._table_fit = TableFit(model, dataset, estimate)
        return self

    @property
    def parameter_names_(self) -> Array:
        """The parameters' names, of shape (n_parameters,)."""
        return self._get_fit().model.parameter_names

    def summary(
        self, level: float = 0.95, function: ParameterFunction | None = None
    ) -> pd.DataFrame:
        """Tabulate the estimates from the real table.

        Parameters
        ----------
        level : float, default=0.95
            The probability inside each interval.
        function : callable or None, default=None
            Gives other quantities. It gets a DataFrame of draws, with a column for
            each parameter, and returns one value or row for each draw.

        Returns
        -------
        DataFrame of shape (n_parameters, 4)
            The columns "mean", "sd", "lower" and "upper".
        """
        return self._get_fit().estimate.apply_function(function).summary(level)

    def credible_interval(
        self, level: float = 0.95, function: ParameterFunction | None = None
    ) -> Array:
        """Find central intervals from the real table.

        Parameters
        ----------
        level : float, default=0.95
            The probability inside each interval.
        function : callable or None, default=None
            As in `summary`.

        Returns
        -------
        ndarray of shape (n_parameters, 2)
            Lower and upper endpoints.
        """
        return self.summary(level, function)[["lower", "upper"]].to_numpy()

    def sample_posterior(self, n_samples: int, random_state: Seed = None) -> Array:
        """Draw parameters, with the real table's sampling error.

        Parameters
        ----------
        n_samples : int
            The number of draws.
        random_state : int, Generator or None, default=None
            Makes the result repeatable.

        Returns
        -------
        ndarray of shape (n_samples, n_parameters)
            Draws, in the order of `parameter_names_`.
        """
        return self._get_fit().estimate.sample_posterior(n_samples, random_state)

    def to_arviz(self) -> Any:
        """Export draws to ArviZ, which needs the `arviz` extra.

        Returns
        -------
        xarray.DataTree
            One variable for each parameter, in a single chain.
        """
        draws = self.sample_posterior(_N_EXPORTED_DRAWS, 0)
        return export_to_arviz(draws, self.parameter_names_)


def parse_analysis(
    analysis: Analysis, types: Mapping[Hashable, ColumnType]
) -> AnalysisSpec:
    """Validate `analysis` against the columns of a table, without reading any row."""
    return analysis._parse(types)
