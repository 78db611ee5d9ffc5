"""Lookup of a synthesizer's release, and of the columns that match X and y."""

from collections.abc import Hashable
from typing import Any

from sklearn.frozen import FrozenEstimator

from ...domain.containers import get_target_name, read_table
from ...synthesis import BaseSynthesizer, Release


def find_release(source: Any) -> Release | None:
    """Return the release of `source`, which may be frozen, or None."""
    source = source.estimator if isinstance(source, FrozenEstimator) else source
    if isinstance(source, BaseSynthesizer):
        return source._get_release()
    return source if isinstance(source, Release) else None


def require_release(source: Any) -> Release:
    """Return the release of a synthesizer or a fitted mixture, or `source`."""
    release = find_release(getattr(source, "synthesizer_", source))
    if release is None:
        raise ValueError(
            "This function needs a release: pass one, a fitted synthesizer, or a "
            "mixture that was fitted to either. Plain tables do not record their "
            "measurements."
        )
    return release


def match_columns(
    release: Release, X: Any, y: Any
) -> tuple[list[Hashable], Hashable | None]:
    """Return the release's columns that `X` and `y` correspond to."""
    names, table = [*release.schema.positions], read_table(X)
    features, target = [*table.columns], None
    by_position = table.container == "numpy" and features[0] not in names
    if y is not None:
        remaining_names = [name for name in names if name not in features]
        if get_target_name(y) in names:
            target = get_target_name(y)
        elif release.target_ is not None:
            target = release.target_
        elif len(remaining_names) == 1:
            target = remaining_names[0]
        else:
            raise ValueError(
                "Cannot determine which column of the release y is. Pass y as a Series "
                "named after it."
            )
    if by_position:
        expected = [name for name in names if name != target]
        if len(expected) != len(features):
            raise ValueError(
                f"X has {len(features)} unnamed columns, and the release has "
                f"{len(expected)}. Pass a DataFrame with the release's column names."
            )
        features = expected
    return features, target
