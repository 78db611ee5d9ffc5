"""A regression's average prediction against one predictor, with its band."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..analysis import Regression
from ._common import add_to_legend, escape_mathtext, get_or_create_axes

_MAX_POINT_VALUES = 2  # A number with more values is drawn as a curve.
_MAX_LEVEL_CHARACTERS = 60  # Longer tick labels, in total, are rotated.


class EffectDisplay:
    """The average prediction against a predictor: a curve, or a point for each level.

    Parameters
    ----------
    predictions : DataFrame
        The result of `average_predictions` or `summarize_effect`. Its first index level
        is the horizontal axis,
        and each combination of the others is one curve.
    outcome_name : str, default="average prediction"
        The label of the vertical axis.
    level : float, default=0.95
        The intervals' level, for the label.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.
    lines_ : list of Line2D
        The means of each curve.
    bands_ : list of Collection
        The intervals of each curve.

    Examples
    --------
    >>> from sksynthbayes import Regression
    >>> from sksynthbayes.datasets import load_adult
    >>> from sksynthbayes.plotting import EffectDisplay
    >>> model = Regression("income ~ gender + bs(age, df=4)", "binomial")
    >>> model = model.fit(load_adult()[:2000])
    >>> display = EffectDisplay.from_estimator(model, "age", by="gender")
    >>> len(display.bands_)
    2
    """

    def __init__(
        self,
        predictions: pd.DataFrame,
        *,
        outcome_name: str = "average prediction",
        level: float = 0.95,
    ) -> None:
        self.predictions = predictions
        self.outcome_name = outcome_name
        self.level = level

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        column: str,
        *,
        values: Any = None,
        by: str | Mapping[str, Any] | None = None,
        level: float = 0.95,
        ax: Any = None,
    ) -> Self:
        """Plot the mean prediction, with `column` set to each value in all rows.

        For an additive model, plot the column's effect on the scale of its link.

        Parameters
        ----------
        estimator : MixturePosteriorEstimator, Regression or additive model
            A fitted mixture of either, or one fitted to a real table.
        column : str
            The predictor on the horizontal axis.
        values : array-like or None, default=None
            Its values; by default as in `average_predictions`.
        by : str, dict or None, default=None
            A predictor with a curve for each level, or a dict of its values.
        level : float, default=0.95
            The probability inside the band, at each value.
        ax : matplotlib Axes or None, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        EffectDisplay
            The display.
        """
        if hasattr(estimator, "summarize_effect"):
            if values is not None or by is not None:
                raise ValueError(
                    "values and by must be None for an additive model, whose effect is "
                    "the same in all groups and is drawn at its knots."
                )
            effect = estimator.summarize_effect(column, level)
            return cls(effect, outcome_name="effect", level=level).plot(ax)
        regression = getattr(estimator, "estimator", estimator)
        if not isinstance(regression, Regression):
            raise ValueError(
                "estimator must be a fitted Regression or additive model, or a fitted "
                f"MixturePosteriorEstimator of one, got {estimator!r}."
            )
        check_is_fitted(estimator)
        groups = by if isinstance(by, Mapping) else {} if by is None else {by: None}
        if column in groups:
            raise ValueError(f"by must differ from column, which is {column!r}.")
        predictions = estimator.average_predictions({column: values, **groups}, level)
        name = regression.formula.partition("~")[0].strip()
        if regression.family == "binomial":
            event = estimator.classes_[1]
            name = f"P({name})" if event == 1 else f"P({name} = {event})"
        elif hasattr(estimator, "classes_"):
            name = "probability"
        return cls(predictions, outcome_name=name, level=level).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes or None, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        EffectDisplay
            This display.
        """
        ax, index = get_or_create_axes(ax), self.predictions.index
        x, ticks = index.get_level_values(0), index.unique(0)
        is_curve = x.dtype.kind in "iufM" and len(ticks) > _MAX_POINT_VALUES
        groups = index.to_frame(index=False).iloc[:, 1:].to_dict("records")
        labels = pd.Index(
            [", ".join(f"{k} = {v}" for k, v in group.items()) for group in groups]
            or [""] * len(x)
        )
        self.lines_, self.bands_, names = [], [], labels.unique()
        for i, name in enumerate(names):
            rows, color = np.flatnonzero(labels == name), f"C{i}"
            rows = rows[x[rows].argsort()] if is_curve else rows
            mean, *ends = (
                self.predictions[["mean", "lower", "upper"]].to_numpy()[rows].T
            )
            if is_curve:
                self.lines_ += ax.plot(x[rows], mean, color=color)
                band = ax.fill_between(x[rows], *ends, color=color, alpha=0.2, lw=0)
            else:
                shift = 0.4 * (i - (len(names) - 1) / 2) / len(names)
                positions = ticks.get_indexer(x[rows]) + shift
                self.lines_ += ax.plot(positions, mean, "o", color=color, markersize=4)
                band = ax.vlines(positions, *ends, color=color)
            self.bands_.append(band)
        if not is_curve:
            texts = [*map(escape_mathtext, ticks)]
            is_long = max(map(len, texts)) * len(texts) > _MAX_LEVEL_CHARACTERS
            style = {"rotation": 40, "ha": "right"} if is_long else {}
            ax.set_xticks(range(len(ticks)), texts, **style)
            ax.set_xlim(-0.5, len(ticks) - 0.5)
        ax.set_xlabel(escape_mathtext(index.names[0]))
        interval = f"with its {100 * self.level:g}% interval"
        ax.set_ylabel(f"{escape_mathtext(self.outcome_name)}, {interval}")
        if index.nlevels > 1:
            add_to_legend(ax, *zip(self.lines_, names, strict=True))
        self.ax_, self.figure_ = ax, ax.figure
        return self
