"""What the additive classifier and regressor share: input, names and effects."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import (
    check_consistent_length,
    column_or_1d,
    validate_data,
)

from ..._utils.typing import Array
from ..._utils.validation import ParameterCheck, check_count, check_parameters
from ...domain.containers import Table, read_table
from ...domain.names import check_names
from .._base import PosteriorEstimator
from .._inputs import check_parameter_count, check_weights
from .._summary import PosteriorSummaryMixin
from ..distributions import NormalPosterior
from ._prior import AdditivePrior
from ._solver import WeightDesign
from ._terms import AdditiveBasis

_MAX_KNOTS = 200
PARAMETER_CHECKS: dict[str, ParameterCheck] = {
    "n_knots": lambda name, value: check_count(name, value, 2, _MAX_KNOTS)
}


class AdditiveModel(PosteriorEstimator):
    """A model with blocks of parameters: an intercept and each feature's effects."""

    is_additive = True
    categorical: Sequence[Hashable]
    n_knots: int
    _basis: AdditiveBasis
    _prior: AdditivePrior
    _parameter_checks = PARAMETER_CHECKS

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @abstractmethod
    def _encode_target(self, y: Array, weights: Array) -> tuple[Array, Array, int]:
        """Validate `y`. Return it as numbers, the weights, and the number of blocks."""

    @abstractmethod
    def _fit_design(
        self, design: WeightDesign, y: Array, weights: Array, reference: Any
    ) -> NormalPosterior:
        """Return the parameters' posterior. `reference` is a fitted model or None."""

    @abstractmethod
    def _get_effect_blocks(self) -> Sequence[Hashable]:
        """Return a label for each of the leading blocks, which predict the outcome."""

    def _infer_posterior(
        self, X: Any, y: Any, sample_weight: Any, reference: Any
    ) -> NormalPosterior:
        # `fit_from` passes a posterior, which is of no use under other knots.
        template = reference if isinstance(reference, AdditiveModel) else None
        check_parameters(self, self._parameter_checks)
        table = read_table(X)
        validate_data(self, X, y, skip_check_array=True)
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_consistent_length(range(table.n_rows), y)
        y, weights, n_blocks = self._encode_target(
            y, check_weights(sample_weight, table.n_rows)
        )
        if not (is_kept := weights > 0).all():
            columns = {name: values[is_kept] for name, values in table.columns.items()}
            table = Table(table.container, columns, table.types)
            y, weights = y[is_kept], weights[is_kept]
        if template is None:
            if len(self.categorical):
                check_names("categorical", self.categorical, table.columns)
            self._basis = AdditiveBasis(table, weights, self.categorical, self.n_knots)
        else:
            self._basis = template._basis
        check_parameter_count(n_blocks * self._basis.size)
        rows = self._basis.encode(table)
        self._prior = (
            template._prior if template else self._basis.build_prior(rows, weights)
        )
        design = WeightDesign(rows, self._prior)
        posterior = self._fit_design(design, y, weights, template)
        self._set_importances(posterior.mean, weights @ rows / weights.sum())
        return posterior

    def _set_importances(self, parameters: Array, shares: Array) -> None:
        blocks = parameters.reshape(-1, len(shares))[: len(self._get_effect_blocks())]
        # The variance between the classes does not depend on which is the first.
        squares = shares * np.insert(blocks, 0, 0, axis=0).var(axis=0)
        sds = np.sqrt([squares[own].sum() for own in self._basis.slices])
        self.feature_importances_ = sds / (sds.sum() or 1)

    def fit_like(
        self, reference: Self, X: Any, y: Any, sample_weight: Any = None
    ) -> Self:
        """Fit with the knots, levels, shrinkage and residual shape of another fit.

        The parameters then mean the same in both, as a mixture needs.

        Parameters
        ----------
        reference : estimator
            The same model, fitted to the same features and classes.
        X : DataFrame or array-like of shape (n_rows, n_features)
            As in `fit`.
        y : array-like of shape (n_rows,)
            As in `fit`.
        sample_weight : array-like of shape (n_rows,), default=None
            As in `fit`.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_reference(reference)
        validate_data(reference, X, skip_check_array=True, reset=False)
        return self._fit(X, y, sample_weight, reference)

    def _encode_rows(self, X: Any) -> Any:
        self._get_posterior()
        table = read_table(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return self._basis.encode(table)

    def _name_block(self, features: list[str]) -> list[str]:
        """Return the names of one block's parameters."""
        names = ["intercept"]
        for feature, term in zip(features, self._basis.terms, strict=True):
            labels = [*map(str, term.values)]
            if term.values.dtype.kind == "f":
                short = [f"{value:.6g}" for value in term.values.to_numpy(float)]
                labels = short if len(set(short)) == len(short) else labels
            names += [
                f"{feature} missing" if is_missing else f"{feature}={label}"
                for label, is_missing in zip(labels, term.values.isna(), strict=True)
            ]
        return names

    def summarize_effect(self, feature: Hashable, level: float = 0.95) -> pd.DataFrame:
        """Tabulate one feature's effect, which averages zero over the rows of `fit`.

        Parameters
        ----------
        feature : str or int
            The feature's name, or its position if it has none.
        level : float, default=0.95
            The posterior probability inside each interval.

        Returns
        -------
        DataFrame
            The columns of `summary`, for each knot or level. With more than two
            classes, the index also has each class but the first.
        """
        names = getattr(self, "feature_names_in_", None)
        return self.select_effect(self, feature, level, names)

    def select_effect(
        self,
        posterior: PosteriorSummaryMixin,
        feature: Hashable,
        level: float = 0.95,
        input_features: Any = None,
    ) -> pd.DataFrame:
        """Tabulate one feature's effect under another posterior of the parameters.

        Parameters
        ----------
        posterior : object
            Has a `summary` of this model's parameters, as a mixture of them does.
        feature : str or int
            One of `input_features`.
        level : float, default=0.95
            The posterior probability inside each interval.
        input_features : array-like of shape (n_features,), default=None
            The features' names; by default their positions.

        Returns
        -------
        DataFrame
            As from `summarize_effect`.
        """
        self._get_posterior()
        terms, blocks = self._basis.terms, self._get_effect_blocks()
        names = [*(range(len(terms)) if input_features is None else input_features)]
        position = names.index(check_names("feature", [feature], names)[0])
        own, index = self._basis.slices[position], terms[position].values
        offsets = self._basis.size * np.arange(len(blocks))
        rows = np.add.outer(np.arange(own.start, own.stop), offsets).ravel()
        index = index.rename(feature)
        if len(blocks) > 1:
            index = pd.MultiIndex.from_product(
                [index, blocks], names=[feature, "class"]
            )
        return posterior.summary(level).iloc[rows].set_axis(index)
