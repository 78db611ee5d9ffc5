"""Random interactions that no measurement covers, drawn from their prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from .._utils.typing import Array
from .features import Axis, TableFeatures
from .pool import Potential
from .problem import Columns, Variable

# Prior sds of the log odds ratio between random halves of each column.
_STRONG_SD, _WEAK_SD = 1.5, 0.4
# A draw holds this many contrasts of each kind at most. With more terms than that,
# it holds a random subset, and each contrast is larger by up to `_MAX_INFLATION`.
_MAX_CONTRASTS = 16
_MAX_INFLATION = 2.0
# A random step has a slope of 0.3 in the normal score. Times this, it has the effect
# of a step between two equal levels, whose slope is 0.5.
_ORDERED_AMPLITUDE = 1.6
# Rows that lack a value are often another population, such as those without a job, in
# which correlations differ by about 0.1. Most analyses drop them.
_MISSING_AMPLITUDE = 3.0
_CONTRASTS_PER_TERM = 4  # Of a needed term, so that its draws are close to normal.


@dataclass(frozen=True)
class UnmeasuredTerms:
    """Sets of columns whose interaction is unknown.

    An analysis asks for those in `needed`, so they may be strong, as may `pairs`.
    The interactions in `triples` are as weak as is typical.
    """

    needed: Sequence[Columns] = ()
    pairs: Sequence[Columns] = ()
    triples: Sequence[Columns] = ()

    def draw(
        self, variables: Sequence[Variable], rng: np.random.Generator
    ) -> Potential:
        """Return random tables and their coefficients."""
        tables, coefficients = [], []
        for terms, repeats, sd in [
            (self.needed, _CONTRASTS_PER_TERM, _STRONG_SD),
            (self.pairs, _CONTRASTS_PER_TERM, _STRONG_SD),
            (self.triples, 1, _WEAK_SD),
        ]:
            count = min(repeats * len(terms), _MAX_CONTRASTS)
            for index in np.resize(rng.permutation(len(terms)), count).tolist():
                parts = [_draw_split(c, variables[c], rng) for c in terms[index]]
                tables.append(tuple(axis for axis, _ in parts))
                contrast = reduce(np.multiply.outer, [values for _, values in parts])
                scale = sd * min(np.sqrt(len(terms) / count), _MAX_INFLATION)
                coefficients.append(rng.normal(0, scale) * contrast.ravel())
        return [(TableFeatures(tables), np.concatenate(coefficients))] if tables else []


def _draw_split(
    column: int, variable: Variable, rng: np.random.Generator
) -> tuple[Axis, Array]:
    """Return a random split of the codes, and its centred indicator.

    A number is split at a random quantile, or by whether it is missing. Levels are
    split at random.
    """
    is_upper, amplitude = rng.permutation(variable.size) % 2 == 1, 1.0
    scores = variable.scores
    is_known = np.isfinite(scores)
    if is_known.sum() > 2:
        missing_share = variable.probabilities @ ~is_known
        if rng.random() < min(2 * missing_share, 0.5):
            is_upper, amplitude = ~is_known, _MISSING_AMPLITUDE
        else:
            ordered = np.sort(scores[is_known])
            cut = min(max(rng.standard_normal(), ordered[0]), ordered[-2])
            is_upper = np.where(is_known, scores > cut, is_upper)
            amplitude = _ORDERED_AMPLITUDE
    share = variable.probabilities @ is_upper
    return Axis.from_bins(column, is_upper, 2), amplitude * np.array(
        [-share, 1 - share]
    )
