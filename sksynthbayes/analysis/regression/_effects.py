"""Average predictions with some columns set, and the marginal effects made of them.

Each data set averages over its own rows, so a mixture's intervals also carry the
uncertainty of the covariates' distribution.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.limits import MAX_PARAMETERS
from ..._utils.typing import Array
from ...domain.expressions import convert_to_numbers, is_numeric, read_column
from ...domain.names import check_names
from ...models.distributions import NormalPosterior
from .._dataset import Dataset
from .._estimate import Estimate
from .._levels import Levels, is_categorical
from .._spec import list_columns
from ._design import FactorValues
from ._factors import CategoricalFactor, get_coded_operand
from ._families import Gaussian
from ._model import RegressionModel

_RELATIVE_STEP = 1e-5  # Of a central difference.
_N_GRID_POINTS, _GRID_QUANTILES = 21, (0.01, 0.99)


class _Averager:
    """Averages predictions over the rows of `dataset`, with their gradients."""

    def __init__(self, model: RegressionModel, dataset: Dataset, theta: Array) -> None:
        self._model, self._theta, self.dataset = model, theta, dataset
        self._values = model.design.evaluate_factors(dataset.rows)
        self._weights = dataset.weights / dataset.weights.sum()

    def set_columns(self, settings: Mapping[str, Any]) -> Array:
        """Return `average` with each column of `settings` at its one value."""
        index = pd.RangeIndex(len(self._weights))
        columns = {}
        for name, value in settings.items():
            dtype = self.dataset.rows[name].dtype
            is_category = isinstance(dtype, pd.CategoricalDtype)
            columns[name] = pd.Series(value, index, dtype if is_category else None)
        return self.average(columns)

    def average(self, columns: Mapping[str, Any], scale: Any = 1.0) -> Array:
        """Return the mean of `scale` times the prediction, with `columns` replaced.

        The shape is (n_outputs, 1 + n_parameters): the mean, then its gradient.
        """
        design, family = self._model.design, self._model.outcome.family
        rows = {**self.dataset.rows, **{k: pd.Series(v) for k, v in columns.items()}}
        values: FactorValues = dict(self._values)
        for expression, factor in design.factors.items():
            if columns.keys() & set(expression.columns):
                values[expression] = factor.evaluate(rows)
                if not values[expression][1].all():
                    raise ValueError(
                        f"{expression.text!r} is not finite, or a new level, at a "
                        f"requested value of {[*columns]}. Choose other values."
                    )
        matrix, weights = (
            design.assemble(values, len(self._weights)),
            self._weights * scale,
        )
        arguments = self._theta, matrix[:-1], matrix[-1]
        mean = family.compute_mean(*arguments) @ weights
        return np.column_stack([mean, family.sum_mean_gradients(*arguments, weights)])


@dataclass(frozen=True)
class _Prediction:
    """The average prediction at `settings`, less that at `reference` if given."""

    settings: Mapping[str, Any]
    reference: Mapping[str, Any] | None = None

    def compute(self, averager: _Averager) -> Array:
        result = averager.set_columns(self.settings)
        if self.reference is None:
            return result
        return result - averager.set_columns(self.reference)


@dataclass(frozen=True)
class _Slope:
    """The average derivative in `column`, or the effect of adding 1 to it."""

    column: str
    is_unit_step: bool

    def compute(self, averager: _Averager) -> Array:
        x = convert_to_numbers(read_column(averager.dataset.rows[self.column]))
        if self.is_unit_step:
            return averager.average({self.column: x + 1}) - averager.average({})
        spread = np.nanstd(x) or 1.0
        step = _RELATIVE_STEP * np.fmin(np.fmax(np.abs(x), spread / 1000), spread)
        upper, lower = (
            averager.average({self.column: x + sign * step}, 0.5 / step)
            for sign in (1, -1)
        )
        return upper - lower


@dataclass(frozen=True, eq=False)
class Effects:
    """Functions of a regression's parameters and of the rows, named by `index`.

    `columns` are those whose values in the rows matter. `is_positive` is whether the
    results cannot be negative.
    """

    model: RegressionModel
    quantities: Sequence[_Prediction | _Slope]
    index: pd.Index
    columns: Sequence[str]
    is_positive: bool = False

    def estimate(self, dataset: Dataset, coefficients: Estimate) -> Estimate:
        """Return the effects in `dataset`, with errors by the delta method."""
        posterior = coefficients.posterior
        assert isinstance(posterior, NormalPosterior)
        rows = self.model.prepare_rows(dataset)[0].merge_rows(self.columns)
        averager = _Averager(self.model, rows, posterior.mean)
        results = np.vstack([own.compute(averager) for own in self.quantities])
        effects = NormalPosterior(results[:, 0], results[:, 1:] @ posterior.factor)
        return Estimate(np.arange(len(results)), effects)


def _make_index(model: RegressionModel, labels: pd.DataFrame) -> pd.Index:
    """Return `labels`, crossed with the classes if each has its own effect."""
    if (classes := model.outcome.classes) and model.outcome.family.has_classes:
        outcomes = pd.DataFrame({model.spec.formula.outcome.text: classes.values})
        labels = labels.merge(outcomes, how="cross")
    return labels.set_index([*labels]).index


def _find_column_levels(
    model: RegressionModel, name: str, dataset: Dataset
) -> tuple[Any, ...] | None:
    """Return the levels of a column, the reference first, or None for a quantity."""
    for factor in model.design.factors.values():
        if (
            isinstance(factor, CategoricalFactor)
            and get_coded_operand(factor.expression).column == name
        ):
            base = getattr(factor.contrasts, "base", None)
            return tuple(sorted(factor.levels.values, key=lambda level: level != base))
    value = read_column(dataset.rows[name])
    if is_categorical(value):
        return Levels.find(value).values
    if not is_numeric(value):
        raise ValueError(
            f"Column {name!r} holds times, which have no unit for an effect. Name "
            "other columns, or give its values in a dict."
        )
    return (0, 1) if set(value[~np.isnan(value)]) == {0, 1} else None


def make_marginal_effects(
    model: RegressionModel, dataset: Dataset, columns: Any
) -> Effects:
    """Return the average marginal effects of `columns`; None selects all."""
    spec, dataset = model.spec, model.prepare_rows(dataset)[0]
    available = list_columns(spec.formula.factors)
    if columns is None:  # Times have no unit for an effect.
        kinds = {name: read_column(dataset.rows[name]).dtype.kind for name in available}
        columns = [name for name in available if kinds[name] not in "Mm"] or None
    stepped = {c for own in spec.predictors for c in own.discontinuous_columns}
    quantities: dict[str, _Prediction | _Slope] = {}
    for name in map(str, _check_columns(available, columns)):
        if (levels := _find_column_levels(model, name, dataset)) is None:
            quantities[name + "[+1]" * (name in stepped)] = _Slope(
                name, name in stepped
            )
            continue
        is_indicator = levels == (0, 1)
        for level in levels[1:]:
            label = name if is_indicator else f"{name}[T.{level}]"
            quantities[label] = _Prediction({name: level}, {name: levels[0]})
    index = _make_index(model, pd.DataFrame({"effect": [*quantities]}))
    return Effects(model, [*quantities.values()], index, list_columns(spec.predictors))


def _check_columns(available: Sequence[str], columns: Any) -> list[Any]:
    if not available:
        raise ValueError("The formula has no predictor, and so no effects.")
    if columns is None:
        return [*available]
    names = columns if pd.api.types.is_list_like(columns) else [columns]
    return check_names("columns, which must be predictors,", map(str, names), available)


def _make_default_grid(model: RegressionModel, name: str, dataset: Dataset) -> Any:
    if (levels := _find_column_levels(model, name, dataset)) is not None:
        return levels
    x = convert_to_numbers(read_column(dataset.rows[name]))
    x, weights = x[~np.isnan(x)], dataset.weights[~np.isnan(x)]
    ends = np.quantile(x, _GRID_QUANTILES, weights=weights, method="inverted_cdf")
    low, high = ends if np.ptp(ends) else (x.min(), x.max())
    grid = np.linspace(low, high, _N_GRID_POINTS)
    return np.unique(grid if (x % 1).any() else grid.round().astype(int))


def make_prediction_grid(
    model: RegressionModel, dataset: Dataset, columns: Any
) -> Effects:
    """Return the average predictions at each combination of values of `columns`."""
    dataset, available = (
        model.prepare_rows(dataset)[0],
        list_columns(model.spec.predictors),
    )
    given = (
        {str(k): v for k, v in columns.items()} if isinstance(columns, Mapping) else {}
    )
    grids = {}
    for name in _check_columns(available, columns):
        if (values := given.get(name)) is None:
            values = _make_default_grid(model, name, dataset)
        grids[name] = [*values] if pd.api.types.is_list_like(values) else [values]
    if (
        not 0
        < (size := np.prod([*map(len, grids.values())], dtype=float))
        <= MAX_PARAMETERS
    ):
        raise ValueError(
            f"columns gives {size:,.0f} combinations of values, and must give 1 to "
            f"{MAX_PARAMETERS:,}. Change its columns or their values."
        )
    settings = [dict(zip(grids, own, strict=True)) for own in product(*grids.values())]
    return Effects(
        model,
        [*map(_Prediction, settings)],
        _make_index(model, pd.DataFrame(settings)),
        [name for name in available if name not in grids],
        is_positive=not isinstance(model.outcome.family, Gaussian),
    )
