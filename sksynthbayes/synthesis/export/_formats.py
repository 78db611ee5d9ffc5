"""A writer for each file format of an export."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.errors import InvalidColumnName

from ._columns import ExportColumn, ExportType

# What a spreadsheet would run as a formula, the empty text, and the escape itself.
_NEEDS_ESCAPE = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r\n']|\Z")
_STATA_VERSION = 118  # Stata 14, the first with Unicode.
_MAX_STATA_NAME_LENGTH, _MAX_STATA_LABEL_LENGTH = 32, 80


def escape_text(value: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would not read as that text."""
    is_escaped = isinstance(value, str) and _NEEDS_ESCAPE.match(value)
    return f"'{value}" if is_escaped else value


def write_csv(path: Path, rows: pd.DataFrame) -> None:
    """Write `rows` with escaped text, and a byte order mark for Excel."""
    escaped = {
        escape_text(name): values.map(escape_text, na_action="ignore")
        if isinstance(values.dtype, pd.CategoricalDtype)
        else values
        for name, values in rows.items()
    }
    for name, values in escaped.items():
        if values.dtype == object:  # `map` would infer another dtype.
            escaped[name] = pd.Series([*map(escape_text, values)], dtype=object)
    # With this terminator, a field that holds either of its characters is quoted.
    pd.DataFrame(escaped).to_csv(
        path, index=False, encoding="utf-8-sig", lineterminator="\r\n"
    )


def _write_csv_dataset(
    path: Path, rows: pd.DataFrame, columns: Sequence[ExportColumn]
) -> None:
    write_csv(path, _convert_dates(rows, columns))


def _write_parquet_dataset(
    path: Path, rows: pd.DataFrame, columns: Sequence[ExportColumn]
) -> None:
    _convert_dates(rows, columns).to_parquet(path, engine="pyarrow", index=False)


def _convert_dates(rows: pd.DataFrame, columns: Sequence[ExportColumn]) -> pd.DataFrame:
    rows = rows.copy(deep=False)
    for name, column in zip(rows.columns, columns, strict=True):
        if column.type == ExportType.DATE:
            rows[name] = rows[name].dt.date
    return rows


def _write_stata_dataset(
    path: Path, rows: pd.DataFrame, columns: Sequence[ExportColumn]
) -> None:
    by_name = dict(zip(rows.columns, columns, strict=True))
    rows.to_stata(
        path,
        version=_STATA_VERSION,
        write_index=False,
        convert_dates={
            name: "td" for name, own in by_name.items() if own.type == ExportType.DATE
        },
        variable_labels={
            name: str(own.codec.name)[:_MAX_STATA_LABEL_LENGTH]
            for name, own in by_name.items()
        },
    )


def _convert_stata_name(name: str) -> str:
    """Return a valid variable name. pandas knows the reserved words."""
    buffer = io.BytesIO()
    row = pd.DataFrame({re.sub(r"\W|^$", "_", name): [0]})
    with warnings.catch_warnings(action="ignore", category=InvalidColumnName):
        row.to_stata(buffer, version=_STATA_VERSION, write_index=False)
    return pd.read_stata(io.BytesIO(buffer.getvalue())).columns[0]


def _convert_stata_names(names: Sequence[str]) -> list[str]:
    """Return distinct variable names. Those that are already valid are unchanged."""
    variables: list[str] = []
    for name in names:
        variable = stem = _convert_stata_name(name)
        suffixes = (f"_{number}" for number in count(2))
        while variable != name and variable in (*names, *variables):
            suffix = next(suffixes)
            variable = stem[: _MAX_STATA_NAME_LENGTH - len(suffix)] + suffix
        variables.append(variable)
    return variables


@dataclass(frozen=True)
class FileFormat:
    """How data sets are written, and how the scripts read the file `path`."""

    write_dataset: Callable[[Path, pd.DataFrame, Sequence[ExportColumn]], None]
    convert_names: Callable[[Sequence[str]], list[str]]
    r_reader: str
    stata_reader: str | None


FORMATS = {
    "csv": FileFormat(
        _write_csv_dataset,
        list,
        "read_text(path)",
        'import delimited "`path\'", clear varnames(1) case(preserve) asdouble '
        'encoding("utf-8") bindquote(strict)',
    ),
    "parquet": FileFormat(
        _write_parquet_dataset, list, "nanoparquet::read_parquet(path)", None
    ),
    "dta": FileFormat(
        _write_stata_dataset,
        _convert_stata_names,
        "haven::as_factor(haven::read_dta(path))",
        'use "`path\'", clear',
    ),
}
"""Each format, by its file extension."""
