"""Fresh rows from a population."""

import numpy as np

from .._utils.progress import track_progress
from .._utils.typing import Array
from .pool import Pool, resample_systematically
from .posterior import Population, Posterior

_MAX_BLOCK_ROWS = 2**17
_N_SWEEPS = 2


def draw_rows(
    posterior: Posterior,
    population: Population,
    n_rows: int,
    rng: np.random.Generator,
    is_balanced: bool = False,
) -> Array:
    """Return codes of shape (n_columns, n_rows), in random order.

    With `is_balanced`, their sums are as close to the population's as possible.
    Otherwise those sums vary as they do for independent rows.
    """
    n_blocks = -(-n_rows // _MAX_BLOCK_ROWS)
    sizes = np.diff(np.arange(n_blocks + 1) * n_rows // n_blocks).tolist()
    blocks = [
        _draw_block(posterior, population, size, rng, is_balanced)
        for size in track_progress(sizes, "Drawing blocks of rows")
    ]
    return np.concatenate(blocks, axis=1)


def _draw_block(
    posterior: Posterior,
    population: Population,
    n_rows: int,
    rng: np.random.Generator,
    is_balanced: bool,
) -> Array:
    pool, features = population.pool, posterior.problem.features
    total = pool.weights.sum()
    size = n_rows if posterior.sampler.is_exact else max(n_rows, len(pool.weights))
    weights = pool.weights
    if not is_balanced:
        weights = rng.multinomial(size, weights / total) * (total / size)
    codes = pool.codes.take(resample_systematically(weights, size, rng), axis=1)
    if not posterior.sampler.is_exact:
        # Moves separate the copies of a row, and calibration restores the sums.
        targets = features.bind(pool.codes).accumulate(weights)
        posterior.sampler.move_rows(codes, population.potential, _N_SWEEPS, rng)
        fresh, tilt = posterior.centre.calibrator.calibrate_pool(
            features.bind(codes), Pool(codes, np.full(size, total / size)), targets
        )
        # Only `n_rows` are resampled, so that a row is repeated as seldom as possible.
        order = rng.permutation(size)
        chosen = resample_systematically(fresh.weights[order], n_rows, rng)
        codes = codes.take(order[chosen], axis=1)
        repeated = np.flatnonzero(np.diff(chosen) == 0)
        if len(repeated) and not is_balanced:  # A move adds sampling error.
            copies = codes.take(repeated, axis=1)
            (_, coefficients), *others = population.potential
            potential = [(features, coefficients + tilt), *others]
            posterior.sampler.move_rows(copies, potential, _N_SWEEPS, rng)
            codes[:, repeated] = copies
    return codes.take(rng.permutation(n_rows), axis=1)
