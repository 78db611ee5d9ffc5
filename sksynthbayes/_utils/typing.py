"""Type aliases shared by all packages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Seed = (
    int | np.random.Generator | np.random.RandomState | np.random.SeedSequence | None
)
