"""Checks of the column names that a parameter lists."""

from collections.abc import Collection, Hashable
from typing import Any

from .._utils.messages import find_closest_match


def check_names(
    role: str, selection: Any, names: Collection[Hashable]
) -> list[Hashable]:
    """Return `selection` as a list of distinct column names."""
    listed = [selection] if isinstance(selection, str | int) else list(selection)
    for i, name in enumerate(listed):
        if not isinstance(name, Hashable) or name not in names:
            suggestion = find_closest_match(
                str(name), {str(known): known for known in names}
            )
            raise ValueError(
                f"{role} names {name!r}, which is not a column. "
                f"Did you mean {suggestion!r}?"
            )
        if name in listed[:i]:
            raise ValueError(f"{role} names the column {name!r} twice.")
    if not listed:
        raise ValueError(f"{role} must name at least one column.")
    return listed
