from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sksynthbayes import Numeric
from sksynthbayes.domain.column_type import ColumnType
from sksynthbayes.domain.kinds import ValueKind
from sksynthbayes.domain.numbers import NumberCodec

FLOATS = ColumnType(ValueKind.FLOAT, "float64")


def build_codec(edges, masses, step):
    """Return a codec whose ranges lie between `edges`, snapped to `step`."""
    edges, points = np.array(edges, float), np.r_[sorted(masses), np.nan]
    bounds = edges[0], edges[-1]
    if step:
        ranks = np.unique(
            np.r_[
                np.ceil(edges[:-1] / step - 1e-9), np.floor(edges[-1] / step + 1e-9) + 1
            ]
        )
        # A range must hold a value that is not a point mass.
        is_free = [
            len(np.setdiff1d(np.arange(*ends), np.round(points / step))) > 0
            for ends in pairwise(ranks)
        ]
        free = np.flatnonzero(is_free)
        edges = (np.r_[ranks[free], ranks[free[-1:] + 1]] - 0.5) * step
    cells = np.vstack([np.c_[edges[:-1], edges[1:]], np.c_[points, points]])
    return NumberCodec("x", FLOATS, cells, np.eye(len(cells)), step, bounds)


@settings(max_examples=80)
@given(
    st.lists(st.integers(-30, 30), min_size=2, max_size=20, unique=True).map(sorted),
    st.sets(st.integers(-30, 30), max_size=25),
    st.sampled_from([None, 1.0, 0.1, 2.0]),
)
def test_decoding_and_encoding_agree(edges, masses, step):
    masses = [m for m in masses if edges[0] <= m <= edges[-1] and m % 2 == 0]
    codec = build_codec(edges, masses, step)
    codes = np.repeat(np.arange(codec.n_codes), 30)
    for rng in None, np.random.default_rng(0):
        values = codec.decode(codes, rng)
        assert values.dropna().between(edges[0], edges[-1]).all()
        if step or rng:  # The middle of a continuous range can be a point mass.
            np.testing.assert_array_equal(codec.encode(values), codes)


def test_a_range_is_uniform_over_the_values_that_are_not_point_masses():
    codec = build_codec([0, 5, 19], [1, 2], 1.0)
    values = codec.decode(np.zeros(30_000, dtype=int), np.random.default_rng(0))
    shares = values.value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({0: 1 / 3, 3: 1 / 3, 4: 1 / 3}, abs=0.012)


def test_a_range_that_starts_at_a_point_mass_excludes_the_cell_below():
    codec = build_codec(range(100), [40], 1.0)
    covered = codec.match_codes(Numeric(low=40))[
        codec.encode(pd.Series(np.arange(100.0)))
    ]
    np.testing.assert_array_equal(covered, np.arange(100) >= 40)
