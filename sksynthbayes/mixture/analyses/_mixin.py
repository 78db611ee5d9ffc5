"""The methods of `MixturePosteriorEstimator` that need a `Regression`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if

from ..._utils.threads import limit_threads
from ..._utils.typing import Array
from ..._utils.validation import check_fraction
from ...analysis import (
    Effects,
    Estimate,
    Regression,
    make_marginal_effects,
    make_prediction_grid,
)
from ...domain.containers import Values
from .._components import BatchFitter, fit_components
from .._layout import DatasetLoader
from .._state import get_state
from ..posterior._draws import ComponentDraws
from ..sources._base import DatasetPlan
from ._fitting import load_dataset, load_first_datasets
from ._state import AnalysisState


@dataclass(frozen=True, eq=False)
class _FittedLoader:
    """A data set's `coefficients`, and its `stored` rows or else their `loader`."""

    coefficients: Estimate
    stored: tuple[Values, Array | None] | None
    loader: DatasetLoader | None

    def __call__(self, allow_counts: bool) -> Any:
        return self.loader(allow_counts) if self.loader else self.stored


@dataclass(frozen=True, eq=False)
class _EffectFitter(BatchFitter):
    """Computes `effects`, from `_FittedLoader`s."""

    effects: Effects

    def _fit_dataset(
        self, loader: Any, seed: int, rng: np.random.Generator
    ) -> tuple[Estimate, None]:
        dataset = load_dataset(self.effects.model.spec, loader)
        return self.effects.estimate(dataset, loader.coefficients), None


@dataclass(frozen=True, eq=False)
class _FittedPlan:
    """A `DatasetPlan` that pairs each data set of `state` with its component."""

    state: AnalysisState
    plan: DatasetPlan
    unmeasured_marginals = ()

    @property
    def n_datasets(self) -> int:
        return len(self.state.components)

    @property
    def max_batch_size(self) -> int:
        return self.plan.max_batch_size

    def make_loader(self, index: int) -> _FittedLoader:
        stored = self.state.datasets.get(index)
        loader = None if stored else self.plan.make_loader(index)
        return _FittedLoader(self.state.components[index], stored, loader)


def _has_regression(mixture: Any) -> bool:
    return isinstance(mixture.estimator, Regression)


class EffectsMixin:
    """Averages a regression's predictions over each data set's own rows."""

    n_jobs: int | None
    verbose: int

    def _summarize_effects(
        self, make_effects: Callable[..., Effects], columns: Any, level: float
    ) -> pd.DataFrame:
        state, rng = get_state(self), np.random.default_rng(0)
        assert isinstance(state, AnalysisState)
        check_fraction("level", level)
        with limit_threads(1):
            plan = _FittedPlan(state, state.source.plan_analysis(state.spec))
            first = load_first_datasets(state.spec, plan)
        effects = make_effects(state.model, first, columns)
        fitter = _EffectFitter(effects)
        draws = fit_components(fitter, plan, False, rng, self.n_jobs, self.verbose)[1]
        assert draws is not None
        size = len(effects.index)
        posterior = ComponentDraws(
            draws, np.arange(size), np.full(size, effects.is_positive)
        )
        return posterior.summary(level).set_axis(effects.index)

    @available_if(_has_regression)
    def marginal_effects(
        self, columns: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Tabulate each column's average effect on the expected outcome.

        The effect runs through all of the column's terms. It is on the scale of the
        formula's left side, or of a probability. This needs a `Regression`. It takes as
        long as the fit if the data sets are too large to keep, or after pickling.

        Parameters
        ----------
        columns : list or None, default=None
            The predictors; by default all but times.
        level : float, default=0.95
            The probability inside each interval.

        Returns
        -------
        DataFrame
            The columns of `summary`. The row `x` is a number's average derivative, or
            the change from 0 to 1 if it has only those values. `x[+1]` is the effect
            of adding 1, for a number that the formula compares or rounds. `x[T.b]` is
            the change from the reference level to b. A multinomial or an ordinal
            regression has a second index level, the class.
        """
        return self._summarize_effects(make_marginal_effects, columns, level)

    @available_if(_has_regression)
    def average_predictions(self, columns: Any, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the mean prediction, with `columns` set to given values in all rows.

        This needs a `Regression`. `plotting.EffectDisplay` draws the result.

        Parameters
        ----------
        columns : str, list or dict
            Predictors, or a dict of their values. The default values are all levels,
            or 21 numbers from the 1st to the 99th percentile.
        level : float, default=0.95
            The probability inside each interval.

        Returns
        -------
        DataFrame
            The columns of `summary`, with an index level for each of `columns`. A
            multinomial or an ordinal regression has one more, the class.
        """
        return self._summarize_effects(make_prediction_grid, columns, level)
