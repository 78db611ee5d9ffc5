"""The tables of a comparison."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import pandas as pd

from .._utils.files import PathLike, write_atomically
from ..privacy.accounting.statement import PrivacyStatement
from ._report import SIGNATURE, render_report


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ReleaseComparison:
    """Real statistics beside synthetic ones. It is confidential: never publish it.

    A distance is the total variation distance, on bins: the share of rows that would
    have to move. "sampling_distance" is that of a bootstrap resample of the real rows.

    Attributes
    ----------
    privacy : PrivacyStatement
        The guarantee of the release, which does not cover this comparison.
    margins : DataFrame
        Each column's mean "distance" and its "sampling_distance", the greatest first.
    pairs : DataFrame
        The same for each pair, and Cramér's V as "real_association" and
        "synthetic_association".
    shares : dict of DataFrames
        For each column and the four most distant pairs, by tuple of names: each bin's
        "real" share, and the data sets' mean ("synthetic"), "minimum" and "maximum".
    analyses : dict of DataFrames
        For each analysis, both fits' means and intervals, their "width_ratio", and
        whether the real estimate "is_covered" by the synthetic interval.
    notes : tuple of str
        The warnings and errors that an analyst would get.
    level : float
        The probability inside each interval.
    """

    privacy: PrivacyStatement
    margins: pd.DataFrame
    pairs: pd.DataFrame
    shares: Mapping[tuple[Hashable, ...], pd.DataFrame]
    analyses: Mapping[str, pd.DataFrame]
    notes: tuple[str, ...]
    level: float

    def save(self, path: PathLike) -> None:
        """Write one HTML file, atomically, that only its owner may read.

        It holds no script, and loads nothing.

        Parameters
        ----------
        path : str or path-like
            The file to create, or a report to replace.
        """
        content = render_report(**vars(self)).encode(errors="backslashreplace")
        write_atomically(path, content, SIGNATURE, is_confidential=True)

    def __repr__(self) -> str:
        return (
            f"<Confidential comparison of {len(self.margins)} columns and "
            f"{len(self.analyses)} analyses; call save to write its report>"
        )
