"""Makes decoded rows satisfy constraints that hold in only part of their cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..._utils.typing import Array
from ..containers import Values, take_rows
from ..levels import LevelCodec
from ..numbers import NumberCodec
from .constraint import Constraint

_CANDIDATE_COUNTS = 8, 64, 512  # For each row that is still invalid, by round.
_MAX_CANDIDATES = 2**22  # Of one round, which bounds its memory.


def enforce_constraints(
    constraints: Sequence[Constraint],
    codecs: Sequence[LevelCodec | NumberCodec],
    values: Values,
    rng: np.random.Generator,
) -> Values:
    """Return `values`, with the numbers of invalid rows drawn again in their cells.

    A row whose cells hold no valid values, as when several constraints each allow a
    different part, is replaced by another row.
    """
    if not constraints:
        return values
    invalid = np.flatnonzero(_find_violations(constraints, values))
    used = [c for c in codecs if any(c.name in own.types for own in constraints)]
    row_count = len(values[used[0].name])
    for count in _CANDIDATE_COUNTS:
        if not len(invalid):
            return values
        count = min(count, max(_MAX_CANDIDATES // len(invalid), _CANDIDATE_COUNTS[0]))
        rows = np.repeat(invalid, count)
        candidates, weights = {}, np.ones(len(rows))
        for codec in used:
            candidates[codec.name] = own = values[codec.name].take(rows)
            if isinstance(codec, NumberCodec):
                candidates[codec.name], ratios = _propose_values(
                    constraints, codec, own, rng
                )
                weights *= ratios
        weights[_find_violations(constraints, candidates)] = 0
        # The winner of an exponential race is chosen in proportion to its weight.
        keys = (weights / rng.standard_exponential(len(rows))).reshape(-1, count)
        is_solved = keys.any(axis=1)
        chosen = count * np.arange(len(invalid)) + keys.argmax(axis=1)
        sources = np.arange(row_count)
        sources[invalid[is_solved]] = row_count + chosen[is_solved]
        joined = {name: pd.concat([values[name], v]) for name, v in candidates.items()}
        values = values | take_rows(joined, sources)
        invalid = invalid[~is_solved]
    if len(invalid) == row_count:
        raise constraints[-1].build_empty_error()
    sources = np.arange(row_count)
    sources[invalid] = rng.choice(np.delete(sources, invalid), len(invalid))
    return take_rows(values, sources)


def _find_violations(constraints: Sequence[Constraint], values: Values) -> Array:
    return np.any([own.find_violations(values) for own in constraints], axis=0)


def _propose_values(
    constraints: Sequence[Constraint],
    codec: NumberCodec,
    values: pd.Series,
    rng: np.random.Generator,
) -> tuple[pd.Series, Array]:
    """Return other values in the cells of `values`, and their importance weights.

    The constraints' constants cut a cell into parts. Each is proposed equally often,
    so that a narrow one is found.
    """
    points = [
        c.convert_literals(codec.name) for c in constraints if codec.name in c.types
    ]
    fine, parents, shares = codec.split_cells(np.concatenate(points))
    codes = codec.encode(values)
    starts, stops = (parents.searchsorted(codes, side) for side in ("left", "right"))
    parts = rng.integers(starts, stops)
    return fine.decode(parts, rng), shares[parts]
