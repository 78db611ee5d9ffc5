"""DPVI (Jälkö, Dikmen and Honkela, 2017) for logistic regression, on many tables.

Mean-field Gaussian variational inference by Adam, on clipped and noisy gradients.
Every step uses all rows, as counts of the distinct ones, so the steps compose
exactly in zCDP. The noise is NumPy's: this is a baseline for public data.
"""

import numpy as np
from scipy.special import expit
from workloads import PAPER_PRIOR_SCALE

CLIP, FIRST_SD = 3.0, 0.1
RATES = (0.05, 0.002)  # The first and the last.
DECAYS = (0.9, 0.999)


def fit_dpvi(X, y, counts, rho, n_steps, rng):
    """Return means and sds (table, d), from distinct rows and `counts` (table, row).

    The first column of X is the intercept's, and the others are of order 1.
    """
    noise_sd = 2 * CLIP * np.sqrt(n_steps / (2 * rho))
    state = np.zeros((2, len(counts), X.shape[1]))
    state[1] = np.log(FIRST_SD)
    velocity, square = np.zeros_like(state), np.zeros_like(state)
    for step, rate in enumerate(np.geomspace(*RATES, n_steps), start=1):
        mean, sd = state[0], np.exp(state[1])
        offset = sd * rng.standard_normal(mean.shape)
        residuals = y - expit((mean + offset) @ X.T)
        # A row's gradient is residual * x for the means, and offset times that for
        # the log sds.
        norms = np.abs(residuals) * np.sqrt((1 + offset**2) @ X.T**2)
        total = (counts * residuals / np.maximum(norms / CLIP, 1)) @ X
        gradient = rng.normal([total, total * offset], noise_sd)
        gradient += [-mean / PAPER_PRIOR_SCALE**2, 1 - (sd / PAPER_PRIOR_SCALE) ** 2]
        velocity += (1 - DECAYS[0]) * (gradient - velocity)
        square += (1 - DECAYS[1]) * (gradient**2 - square)
        scale = np.sqrt(square / (1 - DECAYS[1] ** step)) * (1 - DECAYS[0] ** step)
        state += rate * velocity / scale
    return state[0], np.exp(state[1])
