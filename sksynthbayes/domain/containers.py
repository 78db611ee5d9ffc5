"""Tables of pandas, NumPy or polars to pandas columns, and back."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.typing import Array
from .._utils.validation import check_not_empty
from .canonical import has_enums, to_scalar
from .column_type import INFERRED, ColumnType, build_dtype_error
from .kinds import ValueKind

type Values = dict[Hashable, pd.Series]
"""Rows, as a Series for each column name."""

_NUMPY_ONLY = ("U", "T", "datetime64[D]")  # The dtypes that pandas lacks.


@dataclass(frozen=True, eq=False)
class Table:
    """Columns by name, with their types and the container that they came in."""

    container: str
    columns: Values
    types: dict[Hashable, ColumnType]

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(next(iter(self.columns.values())))


def take_rows(values: Values, rows: Array) -> Values:
    """Select `rows`, given as indices or as a boolean mask."""
    return {
        name: column.iloc[rows].reset_index(drop=True)
        for name, column in values.items()
    }


def get_target_name(y: Any) -> Hashable:
    """Return the name under which `y` joins a table."""
    name = getattr(y, "name", None)
    if len(getattr(y, "columns", ())) == 1:
        name = next(iter(y.columns))
    return "target" if name is None or name == "" else name


def read_table(X: Any, y: Any = None) -> Table:
    """Split `X` into columns, with `y` as the last."""
    container, named = _split_columns(X)
    if y is not None:
        if nw.dependencies.is_into_series(y):
            y_columns = _split_columns(y.to_frame(), "y")[1]
        else:
            y_columns = _split_columns(y, "y")[1]
        if len(y_columns) != 1:
            raise ValueError(f"y must be one column, got {len(y_columns)}.")
        _, values, column_type = y_columns[0]
        if len(values) != len(named[0][1]):
            raise ValueError("X and y have inconsistent numbers of samples.")
        named.append((get_target_name(y), values, column_type))
    for name, count in Counter(name for name, _, _ in named).items():
        if count > 1:
            raise ValueError(
                f"Two columns are named {name!r}. Rename one, or, if it is y, drop "
                "it from X."
            )
        if not isinstance(name, str | int):
            raise ValueError(f"The column name {name!r} must be text or an integer.")
    return Table(container, {n: v for n, v, _ in named}, {n: t for n, _, t in named})


def convert_to_array(values: Any) -> Any:
    """Return an array. A list gives objects, so that no value converts another."""
    if isinstance(values, np.ma.MaskedArray):  # np.asarray would drop the mask.
        raise TypeError("Masked arrays are not supported: pass .filled(numpy.nan).")
    if isinstance(values, list | tuple):
        # NumPy would turn the items of a datetime64[ns] row into integers.
        rows = [
            [*row] if isinstance(row, np.ndarray) and row.ndim else row
            for row in values
        ]
        return np.array(rows, dtype=object)
    return np.asarray(values)


def _split_columns(
    X: Any, role: str = "X"
) -> tuple[str, list[tuple[Any, pd.Series, ColumnType]]]:
    if sparse.issparse(X):
        raise TypeError(f"Sparse data is not supported: pass {role}.toarray().")
    if isinstance(X, pd.DataFrame):
        container, shape = "pandas", X.shape
        decoded = ((n, _decode_storage(v)) for n, v in X.items())
        named = [(n, v, ColumnType.from_series(n, v)) for n, v in decoded]
    elif nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        container, shape = frame.implementation.value, frame.shape
        named = [(s.name, *_convert_from_narwhals(s)) for s in frame.iter_columns()]
    else:
        array = convert_to_array(X)
        if role == "y" and array.ndim == 1:
            array = array[:, None]
        if array.ndim != 2:
            raise ValueError(
                f"{role} must be a table or a 2D array, got {type(X).__name__} with "
                f"{array.ndim} dimension(s). Reshape your data with .reshape(-1, 1) "
                "if it is one column, or else read it into a DataFrame."
            )
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported.")
        container, shape = "numpy", array.shape
        named = [
            (j, *_convert_from_numpy(j, column)) for j, column in enumerate(array.T)
        ]
        if isinstance(X, list | tuple):
            named = [(j, v, replace(t, native=INFERRED)) for j, v, t in named]
    check_not_empty(role, shape)
    return container, named


def _decode_storage(values: pd.Series) -> pd.Series:
    """Undo sparse, dictionary, decimal and enum storage, one value at a time."""
    dtype = values.dtype
    if isinstance(dtype, pd.SparseDtype):
        return _decode_storage(values.sparse.to_dense())
    if isinstance(dtype, pd.ArrowDtype):
        arrow_type = dtype.pyarrow_dtype
        if hasattr(arrow_type, "index_type"):  # A dictionary.
            decoded = values.astype(pd.ArrowDtype(arrow_type.value_type))
            return _decode_storage(decoded).astype("category")
        if hasattr(arrow_type, "scale"):
            decimals = values.to_numpy(object, na_value=None)
            return _convert_decimals(decimals).astype("double[pyarrow]")
    if dtype == np.dtype(object) and has_enums(values.to_numpy()):
        return pd.Series([*map(to_scalar, values)], dtype=object)
    return values


def _convert_decimals(decimals: Iterable[Any]) -> pd.Series:
    """Return the nearest floats as objects; Arrow's own cast can miss the nearest."""
    return pd.Series([d if d is None else float(d) for d in decimals], dtype=object)


def _convert_from_numpy(name: int, column: Array) -> tuple[pd.Series, ColumnType]:
    kind = column.dtype.kind
    if kind in "UT":
        values = pd.Series(column, dtype=object)
        return values, replace(ColumnType.from_series(name, values), native=kind)
    values = pd.Series(column, dtype=object if kind == "O" else None, copy=False)
    values = _decode_storage(values)
    column_type = ColumnType.from_series(name, values)
    if column.dtype == "datetime64[D]":
        column_type = replace(
            column_type, kind=ValueKind.DATE, native=column.dtype.name
        )
    return values, column_type


def _convert_from_narwhals(series: Any) -> tuple[pd.Series, ColumnType]:
    """Convert to a pandas dtype that does not depend on which values are present."""
    dtype, native = series.dtype, series.dtype.base_type().__name__
    if native.endswith("Int128"):
        raise build_dtype_error(series.name, native)
    if dtype.is_integer():
        values = pd.Series(series.fill_null(0).to_numpy(), dtype=native)
        values = values.mask(series.is_null().to_numpy())
    elif dtype == nw.Boolean:
        values = pd.Series(series.to_list(), dtype="boolean")
    elif dtype.is_decimal():
        native, values = "Float64", _convert_decimals(series.to_list()).astype(float)
    elif dtype == nw.Time:
        values = pd.Series(series.to_list(), dtype=object)
    elif dtype == nw.Datetime and dtype.time_zone:
        naive = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        values = (
            pd.Series(naive.to_numpy())
            .dt.tz_localize("UTC")
            .dt.tz_convert(dtype.time_zone)
        )
    elif dtype.is_float() or dtype in (nw.Datetime, nw.Date, nw.Duration):
        values = pd.Series(series.to_numpy())
    elif dtype in (nw.String, nw.Categorical, nw.Enum):
        values = pd.Series(series.cast(nw.String).to_numpy(), dtype=object)
    else:
        raise build_dtype_error(series.name, native)
    if native == "Enum":
        categories = pd.Index(dtype.categories, dtype=object)
        values = values.astype(pd.CategoricalDtype(categories, ordered=True))
    column_type = replace(ColumnType.from_series(series.name, values), native=native)
    if dtype in (nw.Date, nw.Time):
        column_type = replace(column_type, kind=ValueKind(native.lower()))
    return values, column_type


def _convert_to_narwhals(
    name: str, values: pd.Series, column_type: ColumnType, backend: Any
) -> Any:
    kind, native = column_type.kind, column_type.native
    if column_type.is_time and values.dtype.kind in "Mm":
        zone = getattr(values.dtype, "tz", None)
        naive = values.dt.tz_convert(None) if zone else values
        naive = naive.dt.as_unit("ms") if naive.dt.unit == "s" else naive
        series = nw.new_series(name, naive.to_numpy(), backend=backend)
        if zone:
            return series.dt.replace_time_zone("UTC").dt.convert_time_zone(str(zone))
        return series.cast(nw.Date) if kind == ValueKind.DATE else series
    if native == "Enum":
        dtype: Any = nw.Enum(values.cat.categories)
    else:
        dtype = getattr(nw, native, None)
    if (
        kind in (ValueKind.BOOL, ValueKind.INTEGER, ValueKind.FLOAT)
        and not values.hasnans
    ):
        plain = values.to_numpy(dtype=getattr(values.dtype, "numpy_dtype", None))
        return nw.new_series(name, plain, dtype, backend=backend)
    listed = values.to_numpy(dtype=object, na_value=None).tolist()
    return nw.new_series(name, listed, dtype, backend=backend)


def write_table(
    container: str,
    columns: Mapping[Hashable, pd.Series],
    types: Mapping[Hashable, ColumnType],
) -> Any:
    """Put `columns` in the kind of container that `read_table` named."""
    if container == "pandas":
        return pd.DataFrame(dict(columns), copy=False)
    if container == "numpy":
        arrays = [
            v.to_numpy().astype(types[n].native)
            if types[n].native in _NUMPY_ONLY
            else v.to_numpy()
            for n, v in columns.items()
        ]
        kinds = {array.dtype.kind for array in arrays}
        is_homogeneous = len(kinds) == 1 or kinds <= set("biuf")
        return np.column_stack(
            arrays if is_homogeneous else [a.astype(object) for a in arrays]
        )
    backend: Any = container
    series = {
        str(n): _convert_to_narwhals(str(n), v, types[n], backend).to_native()
        for n, v in columns.items()
    }
    return nw.from_dict(series, backend=backend).to_native()
