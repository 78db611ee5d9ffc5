"""The prior on the log density: normal given scales, with heavy-tailed scales."""

from .basis import Basis
from .scales import Scales
from .zeros import StructuralZeros

__all__ = ["Basis", "Scales", "StructuralZeros"]
