"""Inference of a `GaussianPopulationPosterior` from rows or noisy moments."""

from collections.abc import Callable, Sequence

import numpy as np

from ..._utils.typing import Array
from ...domain.numbers import NumberCodec
from ...domain.schema import Schema
from ...mcmc.diagnostics import Diagnostics
from ...mcmc.noisy_covariance import (
    N_CHAINS,
    N_KEPT,
    denoise_moments,
    sample_positive_normal,
)
from ...models import GaussianBelief, gaussian_statistics
from ...privacy.domain_learning import LearnedColumn
from ...privacy.mechanisms.marginals import Measurement, MeasurementKind
from ._posterior import GaussianPopulationPosterior

_N_TAIL_DRAWS = 200  # Resolves the 2.5% quantiles of a tail's effect.
_MIN_VARIANCE = 1e-12  # In squared clipping radii; a constant then has a factor of 1.


def infer_exact_posterior(
    schema: Schema, prior: GaussianBelief, groups: Sequence[Array]
) -> GaussianPopulationPosterior:
    """Return the ordinary conjugate posterior, given the rows of each class."""
    size = len(prior.mean)
    empty = 0.0, np.zeros(size), np.zeros((size, size))
    statistics = [
        gaussian_statistics(rows, np.ones(len(rows))) if len(rows) else empty
        for rows in groups
    ]
    counts, means, scatters = (np.array([s]) for s in zip(*statistics, strict=True))
    posterior = GaussianPopulationPosterior(
        schema, prior, counts, means, scatters, Diagnostics(1.0, np.inf)
    )
    posterior.compute_class_posterior(0, 0)  # Raises if there are too few rows.
    return posterior


def infer_noisy_posterior(
    schema: Schema,
    prior: GaussianBelief,
    measurements: Sequence[Measurement],
    rng: np.random.Generator,
    on_sweep: Callable[[], object] = lambda: None,
    margins: Sequence[LearnedColumn] = (),
) -> GaussianPopulationPosterior:
    """Return the posterior given noisy moments, and the tails in `margins`."""
    moments = [m for m in measurements if m.kind == MeasurementKind.MOMENTS]
    whitenings = [m.whitening for m in moments if m.whitening is not None]
    counts = _draw_counts(measurements, rng)
    median_counts, scale = np.median(counts, axis=0), moments[0].noise_scale
    means, roots, diagnostics = denoise_moments(
        np.array([m.values for m in moments]) / median_counts[:, None, None],
        np.maximum(scale / median_counts, 1e-9),
        whitenings[0].radius,
        rng,
        on_sweep,
    )
    # The sums were measured, so rescale the means to each drawn row count.
    means *= (median_counts / counts)[..., None]
    inverses = np.linalg.inv([whitening.matrix for whitening in whitenings])
    centres = np.array([whitening.centre for whitening in whitenings])
    roots = inverses.mT @ roots
    means = centres + np.einsum("tki,kij->tkj", means, inverses)
    half_widths = whitenings[0].radius * np.linalg.norm(inverses, axis=1)
    lows, highs = (
        (centres - half_widths).min(axis=0),
        (centres + half_widths).max(axis=0),
    )
    for index, margin in enumerate(margins):
        limits = lows[index], highs[index]
        shifts, factors = _draw_tail_effects(margin, limits, counts.sum(axis=1), rng)
        means[:, :, index] += shifts[:, None]
        roots[:, :, index] *= factors[:, None, None]
    scatters = median_counts[:, None, None] * (roots @ roots.mT)
    return GaussianPopulationPosterior(
        schema, prior, counts, means, scatters, diagnostics
    )


def _draw_tail_effects(
    margin: LearnedColumn,
    limits: tuple[float, float],
    row_counts: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Return draws of a shift of one column's mean, and of a factor on its sd.

    They restore what clipping to `limits` removed from the moments. The factor also
    carries the sampling error of a variance beyond a Gaussian's, whose relative
    variance is the excess kurtosis over the row count.
    """
    codec, density = margin.codec, margin.density
    assert isinstance(codec, NumberCodec)
    assert density
    # A Gaussian with the variance of unseen outliers would miss the clipped moments.
    ratios = [
        density.draw_log_ratios(rng, has_outliers=False) for _ in range(_N_TAIL_DRAWS)
    ]
    weights = density.probabilities * np.exp(ratios)
    weights /= weights.sum(axis=1, keepdims=True)
    centre, unit = np.mean(limits), np.ptp(limits) / 2
    values = (codec.centres - centre) / unit

    def compute_moments(points: Array) -> tuple[Array, Array, Array]:
        mean = weights @ points
        squares = (points - mean[:, None]) ** 2 + _MIN_VARIANCE
        return mean, (weights * squares).sum(axis=1), (weights * squares**2).sum(axis=1)

    mean, variance, fourth_moment = compute_moments(values)
    clipped_mean, clipped_variance, _ = compute_moments(values.clip(-1, 1))
    draws = rng.integers(_N_TAIL_DRAWS, size=len(row_counts))
    excess = (fourth_moment / variance**2 - 3).clip(0)[draws]
    errors = rng.normal(0, np.log1p(excess / row_counts) ** 0.5)
    factors = (variance / clipped_variance)[draws] * np.exp(errors)
    return unit * (mean - clipped_mean)[draws], factors**0.5


def _draw_counts(
    measurements: Sequence[Measurement], rng: np.random.Generator
) -> Array:
    """Return draws (n_draws, n_classes) of the rows in each class, at least 2 each."""
    first, repeats = measurements[0], (N_CHAINS * N_KEPT, 1)
    if (
        first.kind == MeasurementKind.MOMENTS
    ):  # There is one class, whose size is public.
        return np.tile(first.values[0, 0], repeats).clip(2)
    counts = sample_positive_normal(
        np.tile(first.values, repeats), first.noise_scale, rng
    )
    return counts.clip(2)
