"""What domain learning returns for one column."""

from dataclasses import dataclass

from ...domain.density.estimate import CodeHistogram, ColumnDensity
from ...domain.schema import Codec


@dataclass(frozen=True, eq=False)
class LearnedColumn:
    """One column's codes, and the noisy measurements from which they were chosen.

    Attributes
    ----------
    codec : LevelCodec or NumberCodec
        A number's basis is the identity.
    histograms : list of CodeHistogram
        Measurements of the codes, with independent noise.
    density : ColumnDensity or None
        A number's estimated distribution. None for levels.
    is_incomplete : bool
        Whether a significant count of rows has values that were not located.
    """

    codec: Codec
    histograms: list[CodeHistogram]
    density: ColumnDensity | None = None
    is_incomplete: bool = False
