"""DP-GLM (Kulkarni, Jälkö, Koskela, Kaski and Honkela, 2021), for many tables at once.

With y = ±1, log sigmoid(y xᵀθ) is close to y xᵀθ / 2 − (xᵀθ)² / 8 plus a constant.
So Σ y x and S = Σ x xᵀ are sufficient, and the first is about N(Sθ / 2, S). The
noise is NumPy's: this is a baseline for public data.
"""

import numpy as np
from workloads import PAPER_PRIOR_SCALE

RADIUS, MAX_COEFFICIENT_NORM = 2**0.5, 5.0
# Of both sums together, the second in Frobenius norm, when one row is replaced.
SENSITIVITY = (2 * RADIUS**2 + 2 * RADIUS**4 + 0.5) ** 0.5


def draw_symmetric_noise(shape, sd, rng):
    noise = rng.normal(0, sd, shape)
    return (noise + noise.swapaxes(-1, -2)) / 2


def sample_dp_glm(X, y, rho, n_draws, rng):
    """Return draws (table, n_draws, d) from X (table, n, d) and binary y (table, n)."""
    X = X / np.maximum(np.linalg.norm(X, axis=-1, keepdims=True) / RADIUS, 1)
    sd, (n_tables, _, d) = SENSITIVITY / (2 * rho) ** 0.5, X.shape
    first = rng.normal(np.einsum("tn,tni->ti", 2 * y - 1, X), sd)
    second = X.swapaxes(1, 2) @ X + draw_symmetric_noise((n_tables, d, d), sd, rng)

    # Importance sampling: S from its noise, then θ from the likelihood given S.
    S = second[:, None] + draw_symmetric_noise((n_tables, 2 * n_draws, d, d), sd, rng)
    values, axes = np.linalg.eigh(S)
    is_possible, values = values[..., 0] > 0, np.abs(values)
    rotated = np.einsum("tkij,ti->tkj", axes, first)
    rotated = rng.normal(rotated, np.sqrt(values + sd**2))
    theta = np.einsum("tkij,tkj->tki", axes, 2 * rotated / values)
    norms = np.linalg.norm(theta, axis=-1)
    weights = np.exp(-(norms**2) / (2 * PAPER_PRIOR_SCALE**2)) / values.prod(axis=-1)
    weights *= is_possible & (norms <= MAX_COEFFICIENT_NORM)
    pairs = zip(theta, weights, strict=True)
    return np.array([rng.choice(t, n_draws, p=w / w.sum()) for t, w in pairs])
