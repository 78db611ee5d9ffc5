"""Encoding of a mixed table as a numeric matrix with named features."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils.features import check_input_features
from .._utils.typing import Array
from ..domain.column_type import DAY, ColumnType
from ..domain.containers import read_table
from ..domain.kinds import ValueKind
from ..domain.levels import OTHER, factorize_levels
from ..domain.names import check_names
from ..domain.validation.prediction_input import LevelReader, read_numbers

_MIN_REFERENCE_RATIO = 0.7  # A reference level's count, over the largest count.
# By kind: the unit of the encoded number, and the suffix of its name.
_UNITS = {
    ValueKind.TIME: (3600.0, " (hours)"),
    ValueKind.PERIOD: (1.0, " (periods)"),
} | dict.fromkeys(
    (ValueKind.DATETIME, ValueKind.DATE, ValueKind.DURATION), (DAY, " (days)")
)


class _LevelEncoder:
    """An indicator for each level but the most common."""

    def __init__(self, name: Hashable, values: pd.Series) -> None:
        indices, levels = factorize_levels(values)
        counts = dict(zip(levels, np.bincount(indices), strict=True))
        ordered = sorted(levels, key=lambda v: (v is None, isinstance(v, str), v))
        is_binary = set(levels) == {0, 1}
        # Select the first of the frequent levels, so that sampling noise does not
        # change the reference.
        min_count = 0 if is_binary else _MIN_REFERENCE_RATIO * max(counts.values())
        self.reference = next(level for level in ordered if counts[level] >= min_count)
        self.levels = [level for level in ordered if level != self.reference]
        self.suffixes = [
            "" if is_binary else " missing" if level is None else f"={level}"
            for level in self.levels
        ]
        self._reader = LevelReader(name, [self.reference, *self.levels], OTHER)
        self._default = self.levels.index(OTHER) + 1 if OTHER in self.levels else 0

    def __call__(self, values: pd.Series) -> tuple[Array, Array]:
        indices = self._reader.read_indices(values, self._default) - 1
        return indices, indices >= 0


class _NumberEncoder:
    """A mean-imputed number, and a missingness indicator if `values` needs one."""

    def __init__(
        self, name: Hashable, values: pd.Series, column_type: ColumnType
    ) -> None:
        self.name, self.type = name, column_type
        self.unit, suffix = _UNITS.get(column_type.kind, (1.0, ""))
        numbers = self._read_numbers(values)
        observed = numbers[~np.isnan(numbers)]
        self.mean = observed.mean() if len(observed) else 0.0
        self.suffixes = [suffix] + [" missing"] * (len(observed) < len(numbers))

    def _read_numbers(self, values: pd.Series) -> Array:
        numbers = read_numbers(self.name, values, self.type) / self.unit
        if np.isinf(numbers).any():
            raise ValueError(
                f"Column {self.name!r} contains infinity. Clip it, or make it missing."
            )
        return numbers

    def __call__(self, values: pd.Series) -> tuple[Array, Array]:
        numbers = self._read_numbers(values)
        is_missing = np.isnan(numbers)
        return np.where(is_missing, self.mean, numbers), is_missing


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode a mixed table for a linear model.

    Numbers keep their units, dates and durations become days, and times of day
    become hours. A missing number gets the mean and an indicator, as in "age
    missing". Each level but the most common gets an indicator, as in "race=Black"; of
    nearly equal levels, the first in order is left out. A level not seen in `fit`
    counts as "<other>" if there is one, and else as the one left out. A value of
    another type than in `fit` is an error.

    Parameters
    ----------
    categorical : list, default=()
        Columns of numbers to treat as levels.
    sparse_output : bool, default=True
        Whether a result that is mostly zeros is sparse. DataFrame output is dense.

    Attributes
    ----------
    reference_levels_ : dict
        The level that each categorical column's coefficients are compared with.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if all are strings.

    Examples
    --------
    >>> import pandas as pd
    >>> from sksynthbayes import TableEncoder
    >>> table = pd.DataFrame({"age": [30, None, 50], "sex": ["F", "M", "F"]})
    >>> TableEncoder().fit(table).get_feature_names_out().tolist()
    ['age', 'age missing', 'sex=M']
    """

    def __init__(
        self, categorical: Sequence[Hashable] = (), *, sparse_output: bool = True
    ) -> None:
        self.categorical = categorical
        self.sparse_output = sparse_output

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the levels and means.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The table.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted encoder.
        """
        table = read_table(X)
        validate_data(self, X, skip_check_array=True)
        if len(self.categorical):
            check_names("categorical", self.categorical, table.columns)
        self._encoders: dict[Hashable, _LevelEncoder | _NumberEncoder] = {}
        for name, values in table.columns.items():
            column_type = table.types[name]
            is_number = column_type.is_quantity and name not in self.categorical
            self._encoders[name] = (
                _NumberEncoder(name, values, column_type)
                if is_number
                else _LevelEncoder(name, values)
            )
        self.reference_levels_ = {
            name: encoder.reference
            for name, encoder in self._encoders.items()
            if isinstance(encoder, _LevelEncoder)
        }
        return self

    def transform(self, X: Any) -> Any:
        """Encode the rows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The table.

        Returns
        -------
        {ndarray, sparse array} of shape (n_rows, n_features_out)
            With `sparse_output`, sparse if features outnumber columns three to one.
        """
        check_is_fitted(self)
        table = read_table(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        column_indices: list[Any] = []
        entries, offset = [], 0
        for encoder, values in zip(
            self._encoders.values(), table.columns.values(), strict=True
        ):
            encoded, is_set = encoder(values)
            if isinstance(encoder, _LevelEncoder):
                column_indices.append(offset + encoded)
                entries.append(is_set)
            else:
                column_indices += [offset, offset + 1][: len(encoder.suffixes)]
                entries += [encoded, is_set][: len(encoder.suffixes)]
            offset += len(encoder.suffixes)

        data = np.array(entries, dtype=float).T
        columns = np.array(
            [np.broadcast_to(p, len(data)) for p in column_indices], dtype=np.int32
        ).T
        is_stored = data != 0
        row_pointers = np.r_[0, is_stored.sum(axis=1).cumsum()].astype(np.int32)
        matrix = sparse.csr_array(
            (data[is_stored], columns[is_stored], row_pointers), (len(data), offset)
        )
        is_sparse = self._may_return_sparse() and offset > 3 * len(self._encoders)
        return matrix if is_sparse else matrix.toarray()

    def _may_return_sparse(self) -> bool:
        # set_output stores its setting in this attribute, and has no getter.
        configured = getattr(self, "_sklearn_output_config", {})
        container = configured.get("transform", get_config()["transform_output"])
        return self.sparse_output and container == "default"

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the encoded features.

        Parameters
        ----------
        input_features : array-like of str or None, default=None
            The names of the columns. They must equal `feature_names_in_`, if it exists.

        Returns
        -------
        ndarray of str objects
            The names.
        """
        check_is_fitted(self)
        if input_features is None:
            input_features = [
                n if isinstance(n, str) else f"x{n}" for n in self._encoders
            ]
        else:
            input_features = check_input_features(self, input_features)
        pairs = zip(input_features, self._encoders.values(), strict=True)
        return np.array(
            [f"{n}{s}" for n, encoder in pairs for s in encoder.suffixes], dtype=object
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
