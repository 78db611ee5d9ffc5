"""Batches of Wishart matrices, each with its own scale and degrees of freedom."""

import numpy as np

from .._utils.typing import Array


def sample_bartlett_factor(rng: np.random.Generator, dof: Array, size: int) -> Array:
    """Return a lower-triangular A for each of `dof`, with AAᵀ ~ Wishart(I, dof)."""
    factor = np.tril(rng.standard_normal((*dof.shape, size, size)), -1)
    diagonal = np.arange(size)
    factor[..., diagonal, diagonal] = np.sqrt(rng.chisquare(dof[..., None] - diagonal))
    return factor


def sample_inverse_wishart_precision(
    rng: np.random.Generator, scale: Array, dof: float
) -> Array:
    """Return Σ⁻¹ for Σ ~ IW(scale, dof), for each of a batch of `scale` matrices."""
    factor = sample_bartlett_factor(
        rng, np.full(scale.shape[:-2], dof), scale.shape[-1]
    )
    root = np.linalg.solve(np.linalg.cholesky(scale).mT, factor)
    return root @ root.mT
