"""Detects tables that were parsed incorrectly from a file.

The checks read private values, so they run before any budget is spent and quote
none. The warning reads published levels only.
"""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.messages import format_values
from ..containers import Table
from ..declarations import Categorical, Numeric
from ..kinds import ValueKind
from ..levels import LevelCodec, factorize_levels
from ..matching import fold_case, get_match_key
from ..schema import Schema

_MAX_TEXTS_CHECKED, _MAX_TEXT_LENGTH = 2000, 60
_MANY_TEXTS = 30  # From this many distinct texts, a share of numbers is enough.
_MIN_NUMERIC_SHARE = 0.9
_MAX_EMPTY_ROW_SHARE = 0.001  # A trailing empty line changes no result.
_NUMBER_OR_DATE = re.compile(
    # In a time, minutes follow the first colon. "2:84:1" is therefore an identifier.
    r"(?i)(?![^:]*:(?![0-5]?\d(?!\d)))"
    r"[-+−$€£(]*\s*[.,]?\d[\d\s.,:/'’T+-]*(e[-+]?\d+)?(Z|UTC|[AP]M|[%$€£)\s])*"
    r"|.{0,14}\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d[\d\W]+"
)
# "18-24" and "65+" are levels; "2020-01" and "01-2020" are months.
_RANGE = re.compile(
    r"(?!\d{4}-(0[1-9]|1[0-2])$|(0[1-9]|1[0-2])-\d{4}$)\D?[\d.,]+ ?- ?[\d.,]+\D?|.*\+"
)
_MISSING_MARKER = re.compile(r"(?i)\W*(n\W?a|nan|null|none|missing|unknown)?\W*")


def reject_unsplit_lines(table: Table) -> None:
    """Reject a table whose only column holds whole lines of a file."""
    name = next(iter(table.columns))
    is_text = table.types[name].kind == ValueKind.TEXT
    if len(table.columns) == 1 and is_text and re.search(r"\S[,;\t|]\S", str(name)):
        raise ValueError(
            f"The only column is named {name!r}, so the file was probably read with "
            "the wrong separator. Read it again with sep=..., or rename the column."
        )


def reject_unnamed_column(name: Hashable) -> None:
    """Reject the name that pandas or polars gives to a column without a header."""
    if isinstance(name, str) and re.fullmatch(r"(Unnamed: \d+)?", name):
        raise ValueError(
            f"Column {name!r} had no header in its file, so it is probably a saved row "
            "index, or the header is not the first line. Read the file with "
            "index_col=0 or skiprows=..., or drop the column. To keep it, rename it or "
            "declare it in domain."
        )


def _allows_missing(declared: Categorical | Numeric | None) -> bool:
    if isinstance(declared, Categorical) and declared.levels is not None:
        return None in declared.levels or declared.other is not None
    return isinstance(declared, Numeric) and bool(declared.missing)


def reject_empty_rows(
    table: Table, declarations: Mapping[Hashable, Categorical | Numeric]
) -> None:
    """Reject rows without any value, if some column is otherwise complete.

    They cannot be dropped here, as the number of rows may be published exactly.
    """
    if len(table.columns) < 2 or any(map(_allows_missing, declarations.values())):
        return
    is_missing = np.array([values.isna() for values in table.columns.values()])
    empty_count = is_missing.all(axis=0).sum()
    has_complete_column = is_missing.sum(axis=1).min() == empty_count
    if has_complete_column and empty_count > _MAX_EMPTY_ROW_SHARE * table.n_rows:
        raise ValueError(
            "The table has empty rows, such as the lines ',,,' of a spreadsheet "
            "export, which would be counted as people. Drop them with "
            ".dropna(how='all'). If they are people, declare a column that can be "
            "missing in domain: Numeric(missing=True), or None among its levels."
        )


def _are_formatted_numbers(texts: Collection[str]) -> bool:
    """Return whether a few texts are numbers or dates that a reader failed to parse.

    A reader would have parsed digits alone, so those are intended as text.
    """
    present = [text for text in texts if not _MISSING_MARKER.fullmatch(text)]
    return (
        len(present) > 1
        and not all(map(str.isdigit, texts))
        and all(map(_NUMBER_OR_DATE.fullmatch, present))
        and not any(map(_RANGE.fullmatch, present))
    )


def reject_numbers_as_text(name: Hashable, values: pd.Series) -> None:
    """Reject a text column whose values are numbers or dates."""
    levels = factorize_levels(
        values.dropna().drop_duplicates().iloc[:_MAX_TEXTS_CHECKED]
    )[1]
    texts = [level[:_MAX_TEXT_LENGTH] for level in levels]
    if len(texts) >= _MANY_TEXTS:
        numeric_count = sum(bool(_NUMBER_OR_DATE.fullmatch(text)) for text in texts)
        is_numeric = numeric_count > _MIN_NUMERIC_SHARE * len(texts)
    else:
        is_numeric = values.dtype != "category" and _are_formatted_numbers(texts)
    if is_numeric:
        raise ValueError(
            f"Column {name!r} holds numbers or dates written as text, perhaps because "
            "of a decimal comma or a marker such as '?'. Convert it with "
            "pandas.to_numeric or pandas.to_datetime, or, if these are codes, declare "
            f"domain={{{name!r}: Categorical()}}."
        )


def warn_about_letter_case(
    schema: Schema, declarations: Mapping[Hashable, Any], stacklevel: int
) -> None:
    """Warn about published, undeclared levels that differ only in letter case."""
    for codec in schema.codecs:
        is_declared = getattr(declarations.get(codec.name), "levels", None) is not None
        if is_declared or not isinstance(codec, LevelCodec):
            continue
        keys = {level: fold_case(get_match_key(level)) for level in codec.levels}
        counts = Counter(keys.values())
        if variants := [level for level, key in keys.items() if counts[key] > 1]:
            warnings.warn(
                f"Column {codec.name!r} has levels that differ only in letter case: "
                f"{format_values(variants, max_count=8)}. They were measured "
                "separately. Declare its levels in domain: one spelling merges them, "
                "and all keep them apart.",
                UserWarning,
                stacklevel=stacklevel + 1,
            )
