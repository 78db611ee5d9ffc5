"""The contrasts of an axis."""

import numpy as np
import pytest

from sksynthbayes.inference.features import Axis
from sksynthbayes.inference.prior.contrasts import build_contrasts
from sksynthbayes.inference.problem import Variable


@pytest.mark.parametrize("empty_mass", [1e-12, 1e-20, 1e-40])
def test_codes_without_mass_keep_the_contrasts_bounded(empty_mass):
    """As past the 52 weeks of a year, in a table of many rows."""
    masses = np.r_[np.full(9, 0.07), 0.37, empty_mass, empty_mass]
    variable = Variable(masses, np.arange(12.0), np.ones(12, bool))
    axis = Axis.from_bins(0, np.minimum(np.arange(12), 10), 11)
    functions, _ = build_contrasts(axis, variable, 250_000, None)
    # The largest is the parabola, at a normal score of 4.5.
    assert np.abs(functions).max() < 4.5**2


@pytest.mark.parametrize("size", [3, 9, 10, 33, 100])
def test_an_interaction_can_take_any_function_of_the_knots(size):
    variable = Variable(np.full(size, 1 / size), np.arange(size), np.ones(size, bool))
    axis = Axis.from_bins(0, np.arange(size), size)
    functions, _ = build_contrasts(axis, variable, 25_000, None)
    assert functions.shape[1] == np.linalg.matrix_rank(functions) == size
