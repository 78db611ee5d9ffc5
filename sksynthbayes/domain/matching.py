"""Matches values to known levels, by the same rule in fit and in predict."""

import datetime
from collections.abc import Sequence
from typing import Any

import pandas as pd

from .canonical import canonicalize_level

UNKNOWN, AMBIGUOUS = -1, -2


def get_match_key(value: Any) -> Any:
    """Return the canonical level, with a date as its midnight."""
    level = canonicalize_level(value)
    return pd.Timestamp(level) if type(level) is datetime.date else level


def fold_case(key: Any) -> Any:
    """Return a canonical level without distinctions of letter case."""
    return canonicalize_level(key.casefold()) if isinstance(key, str) else key


class LevelIndex:
    """Looks up a scalar among `levels`: as it is, canonical, and then in any case.

    `levels` need not be canonical, as declared ones and those of a saved release
    keep their spelling.
    """

    def __init__(self, levels: Sequence[Any]) -> None:
        self._exact = {level: index for index, level in enumerate(levels)}
        self._canonical: dict[Any, int] = {}
        for index, level in enumerate(levels):
            self._canonical.setdefault(get_match_key(level), index)
        self._folded: dict[Any, int] = {}
        for key, index in self._canonical.items():
            folded = fold_case(key)
            self._folded[folded] = AMBIGUOUS if folded in self._folded else index

    def get_index(self, value: Any) -> int:
        """Return the index of the level that `value` is, or UNKNOWN or AMBIGUOUS."""
        if value in self._exact:
            return self._exact[value]
        key = get_match_key(value)
        return self._canonical.get(key, self._folded.get(fold_case(key), UNKNOWN))
