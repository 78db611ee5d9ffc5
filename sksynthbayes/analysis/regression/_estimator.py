"""`Regression`: its parameters, and its methods on a real table."""

import re
import sys
from collections.abc import Callable, Hashable, Mapping
from types import FrameType
from typing import Any, Self

import pandas as pd
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from ..._utils.typing import Array
from ..._utils.validation import check_option
from ...domain.column_type import ColumnType
from ...domain.expressions import Expression
from ...models import predictive_interval
from .._base import Analysis
from ._effects import Effects, make_marginal_effects, make_prediction_grid
from ._families import FAMILIES
from ._formula import parse_formula
from ._model import RegressionModel, RegressionSpec
from ._prediction import OutcomeModel
from ._transforms import FORMULA_FUNCTIONS

_CALLED_NAME = re.compile(r"(?<![\w.])(\w+)\s*\(")
_N_PREDICTIVE_DRAWS = 2000
_CLASS_FAMILIES = ("binomial", "multinomial", "ordinal")


def _capture_functions(
    formula: Any, caller: FrameType
) -> dict[str, Callable[..., Any]]:
    """Return the callables in the scope of `caller` that `formula` calls.

    A formula that the library passes on, as from a file, gets none.
    """
    package = str(caller.f_globals.get("__name__")).partition(".")[0]
    if not isinstance(formula, str) or package in ("sksynthbayes", "sklearn"):
        return {}
    names = set(_CALLED_NAME.findall(formula)) - FORMULA_FUNCTIONS.keys()
    found = {n: caller.f_locals.get(n, caller.f_globals.get(n)) for n in sorted(names)}
    return {name: value for name, value in found.items() if callable(value)}


def _has_classes(regression: Regression) -> bool:
    return regression.family in _CLASS_FAMILIES


class Regression(Analysis):
    """A regression given by a formula, with errors that are robust to a wrong model.

    Pass it to `MixturePosteriorEstimator` to analyse a release, or fit it to a real
    table. Rows that lack a value of the formula are dropped.

    Parameters
    ----------
    formula : str
        Such as "np.log(wage) ~ education * gender + bs(age, df=4)", in formulaic's
        grammar. `offset(x)` adds a term with the coefficient 1. It may call row-wise
        functions that are defined where the `Regression` is constructed.
    family : str, default="gaussian"
        "gaussian" is least squares, "binomial" is logistic, and "poisson" has a log
        link. "multinomial" compares each class with the first, and "ordinal" has
        proportional odds.
    where : str or None, default=None
        A condition that selects the rows, such as "region == 'south'".

    Attributes
    ----------
    parameter_names_ : ndarray of shape (n_parameters,)
        formulaic's column names. A multinomial one has the prefix "class: ". The
        ordinal thresholds come last, as "low/high".
    classes_ : ndarray of shape (n_classes,)
        The classes of a binomial, multinomial or ordinal outcome. A binomial one
        models the second.

    See Also
    --------
    Description : Means, quartiles and shares, by group.

    Notes
    -----
    Text levels are ordered as declared, or else sorted. The first is the reference,
    and the pooled level comes last. On a real table the covariance is White's (HC0).

    References
    ----------
    White (1982). Maximum likelihood estimation of misspecified models. Econometrica,
    50(1).

    Examples
    --------
    >>> from sksynthbayes import Regression
    >>> from sksynthbayes.datasets import load_adult
    >>> model = Regression("income ~ gender + age", "binomial").fit(load_adult())
    >>> model.summary()["mean"].round(2).to_dict()
    {'Intercept': -3.63, 'gender[T.Male]': 1.24, 'age': 0.04}
    """

    def __init__(
        self, formula: str, family: str = "gaussian", *, where: str | None = None
    ) -> None:
        self.formula = formula
        self.family = family
        self.where = where
        self._functions = _capture_functions(formula, sys._getframe(1))

    def __sklearn_clone__(self) -> Self:
        cloned = super().__sklearn_clone__()
        cloned._functions = self._functions
        return cloned

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if _has_classes(self):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _parse(self, types: Mapping[Hashable, ColumnType]) -> RegressionSpec:
        family = FAMILIES[check_option("family", self.family, FAMILIES)]
        return RegressionSpec(
            [*types], self.formula, family, self.where, self._functions
        )

    def _copy_as_request(self) -> Regression:
        if self._functions:
            raise ValueError(
                f"formula calls your function {next(iter(self._functions))!r}, and a "
                "request or an announced analysis never runs code. Write it with the "
                "built-in functions, as in I(x / 12) or np.log(x)."
            )
        check_option("family", self.family, FAMILIES)
        # The table's columns are unknown here, so one name stands for a dot.
        parse_formula(self.formula, ["."], FORMULA_FUNCTIONS)
        if self.where is not None:
            Expression.parse("where", self.where)
        return Regression(self.formula, self.family, where=self.where)

    def _get_outcome_model(self) -> OutcomeModel:
        fit = self._get_fit()
        assert isinstance(fit.model, RegressionModel)
        return OutcomeModel(fit.model, [fit.estimate])

    def _summarize_effects(
        self, make_effects: Callable[..., Effects], columns: Any, level: float
    ) -> pd.DataFrame:
        fit = self._get_fit()
        effects = make_effects(fit.model, fit.dataset, columns)
        estimate = effects.estimate(fit.dataset, fit.estimate)
        return estimate.summary(level).set_axis(effects.index)

    @property
    def classes_(self) -> Array:
        """The outcome's classes, of shape (n_classes,)."""
        return self._get_outcome_model().classes_

    def marginal_effects(
        self, columns: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Tabulate each column's average effect on the expected outcome.

        Parameters
        ----------
        columns : list or None, default=None
            The predictors; by default all but times.
        level : float, default=0.95
            The probability inside each interval.

        Returns
        -------
        DataFrame
            As `MixturePosteriorEstimator.marginal_effects`, without "mc_error".
        """
        return self._summarize_effects(make_marginal_effects, columns, level)

    def average_predictions(self, columns: Any, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the mean prediction, with `columns` set to given values in all rows.

        Parameters
        ----------
        columns : str, list or dict
            Predictors, or a dict of their values.
        level : float, default=0.95
            The probability inside each interval.

        Returns
        -------
        DataFrame
            As `MixturePosteriorEstimator.average_predictions`, without "mc_error".
        """
        return self._summarize_effects(make_prediction_grid, columns, level)

    def _predict_mean(self, X: Any) -> Array:
        model = self._get_outcome_model()
        return model.predict(model.encode_rows(model.select_columns(X)))

    @available_if(_has_classes)
    def predict_proba(self, X: Any) -> Array:
        """Compute class probabilities.

        Parameters
        ----------
        X : DataFrame
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return self._predict_mean(X)

    def predict(self, X: Any) -> Array:
        """Predict the most probable class, or the expected outcome.

        Parameters
        ----------
        X : DataFrame
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predictions, on the scale of the formula's left side.
        """
        mean = self._predict_mean(X)
        return mean if mean.ndim == 1 else self.classes_[mean.argmax(axis=1)]

    def predict_interval(self, X: Any, level: float = 0.95) -> Array:
        """Find intervals on each class probability, or on a new observation.

        Parameters
        ----------
        X : DataFrame
            The rows to predict.
        level : float, default=0.95
            The probability inside each interval.

        Returns
        -------
        ndarray of shape (n_rows, n_classes, 2) or (n_rows, 2)
            Lower and upper endpoints.
        """
        model = self._get_outcome_model()
        draws = self.sample_posterior(_N_PREDICTIVE_DRAWS, 0)
        rows = model.encode_rows(model.select_columns(X))
        return predictive_interval(model, draws, rows, level)
