"""The distance between two posteriors."""

from typing import Any

import numpy as np

from ..._utils.typing import Array, Seed
from ..._utils.validation import check_sample_size, make_rng
from .._introspection import (
    draw_parameters,
    get_final_step,
    has_posterior,
)

_MIN_DRAWS = 100


def _get_draws(
    name: str, posterior: Any, n_draws: int, rng: np.random.Generator
) -> Array:
    """Return shuffled draws, of shape (n_draws, n_parameters)."""
    if has_posterior(get_final_step(posterior)) and posterior is not None:
        posterior = draw_parameters(get_final_step(posterior), n_draws, rng)
    elif hasattr(posterior, "rvs"):
        posterior = posterior.rvs(size=n_draws, random_state=rng)
    draws = np.asarray(posterior)
    is_table = draws.dtype.kind in "biuf" and draws.ndim in (1, 2)
    if not is_table or len(draws) < _MIN_DRAWS or not np.isfinite(draws).all():
        raise ValueError(
            f"{name} must have a sample_posterior method, or be a frozen SciPy "
            f"distribution or an array of at least {_MIN_DRAWS} finite draws."
        )
    return rng.permutation(draws.reshape(len(draws), -1))


def _estimate_distance(first: Array, second: Array) -> float:
    """Estimate the distance between two samples by cross-fitting.

    One half of the draws selects the bins where `first` is more probable, and the
    other half measures them. Using the same draws for both would bias it upward.
    """
    size = min(len(first), len(second))
    levels = np.linspace(0, 1, round(3 * size ** (1 / 3)))
    edges = np.unique(np.quantile(np.r_[first[:size], second[:size]], levels))

    def compute_bin_shares(draws: Array) -> Array:
        bins = np.searchsorted(edges[1:], draws, side="right")
        return np.bincount(bins, minlength=len(edges)) / len(draws)

    even, odd = (
        compute_bin_shares(first[half::2]) - compute_bin_shares(second[half::2])
        for half in (0, 1)
    )
    return float(np.clip((even @ np.sign(odd) + odd @ np.sign(even)) / 4, 0, 1))


def total_variation(
    first: Any, second: Any, *, n_samples: int = 100_000, random_state: Seed = 0
) -> Array:
    """Estimate the total variation distance between two posteriors' marginals.

    That is the largest difference between the probabilities that they give to any
    set of values of one parameter: 0 if they agree, and 1 if they do not overlap.

    Parameters
    ----------
    first, second : fitted estimator, frozen SciPy distribution or array-like
        Anything with `sample_posterior` or `rvs`, or draws of shape (n_draws,) or
        (n_draws, n_parameters).
    n_samples : int, default=100_000
        The draws to take from each that is not an array. The error is about
        1 / sqrt(n_samples).
    random_state : int, Generator or None, default=0
        Seeds the draws.

    Returns
    -------
    ndarray of shape (n_parameters,)
        The distance for each parameter.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from sksynthbayes import total_variation
    >>> total_variation(norm(0, 1), norm(1, 1)).round(2)
    array([0.38])
    """
    n_draws, rng = check_sample_size(n_samples, 1, _MIN_DRAWS), make_rng(random_state)
    first_draws, second_draws = (
        _get_draws("first", first, n_draws, rng),
        _get_draws("second", second, n_draws, rng),
    )
    if first_draws.shape[1] != second_draws.shape[1]:
        raise ValueError(
            f"first has {first_draws.shape[1]} parameter(s) and second "
            f"{second_draws.shape[1]}. To compare some of them, pass those columns of "
            "sample_posterior."
        )
    return np.array(
        [*map(_estimate_distance, first_draws.T, second_draws.T, strict=True)]
    )
