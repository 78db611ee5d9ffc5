"""Formatting of error messages and warnings."""

import difflib
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

_PACKAGE_PREFIX = f"{Path(__file__).parents[1]}{os.sep}"


def warn_at_caller(message: str, category: type[Warning]) -> None:
    """Issue a warning, attributed to the innermost frame outside this library."""
    warnings.warn(
        message, category, stacklevel=2, skip_file_prefixes=(_PACKAGE_PREFIX,)
    )


def format_values(values: Iterable[Any], max_count: int | None = None) -> str:
    """Return the comma-separated reprs of `values`, truncated after `max_count`."""
    reprs = [*map(repr, values)]
    included = reprs[:max_count]
    return ", ".join(included) + ", ..." * (len(included) < len(reprs))


def find_closest_match(text: str, candidates: Mapping[str, Any]) -> Any:
    """Return the value of `candidates` whose key is most similar to `text`."""
    return candidates[difflib.get_close_matches(text, candidates, n=1, cutoff=0)[0]]
