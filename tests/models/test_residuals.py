"""The distribution of a regression's residuals."""

import numpy as np
import pytest

from sksynthbayes.models._residuals import ResidualDistribution


def test_one_scale_near_zero_does_not_inflate_the_variances():
    y, scales = np.random.default_rng(0).normal(0, 2, 5000), np.ones(5000)
    scales[0] = 1e-9
    fitted = ResidualDistribution.from_rows(y, 0 * y, scales, np.ones(5000))
    variance = fitted.compute_variances(np.zeros(1), np.ones(1))
    assert variance == pytest.approx(4, abs=0.3)  # Its standard error is 0.08.
