"""Regression samplers that model the features as normal, to infer the true sums.

Both put x ~ N(0, Σ) with Σ ~ IW(I, d + 1). The first axis is the chain, and the second
is the party.
"""

from typing import Protocol

import numpy as np

from ..._utils.progress import track_progress
from ..._utils.typing import Array
from ...mcmc.diagnostics import Diagnostics, compute_diagnostics
from ...mcmc.metropolis import sample_acceptance
from ...mcmc.wishart import sample_bartlett_factor, sample_inverse_wishart_precision
from ._gaussian_mixture import GaussianMixture
from ._model import (
    LinearEquations,
    NoisySums,
    RegressionPrior,
    compose_symmetric,
    decompose_symmetric,
)

_N_COMPONENTS = 500


class Chains(Protocol):
    """The state of a sampler, where θ was drawn from N(mean, root·rootᵀ)."""

    theta: Array
    variance: Array
    mean: Array
    root: Array

    def advance_chains(self, tuning_rate: float) -> None:
        """Advance every chain once."""


def run_chains(
    chains: Chains, n_iterations: int
) -> tuple[GaussianMixture, Diagnostics]:
    """Tune on the first half of the iterations, and summarise the second."""
    for iteration in track_progress(range(n_iterations // 2), "Tuning chains"):
        chains.advance_chains((iteration + 1) ** -0.6)
    n_draws = n_iterations - n_iterations // 2
    thinning = max(1, n_draws * len(chains.theta) // _N_COMPONENTS)
    draws, components = [], []
    for iteration in track_progress(range(n_draws), "Sampling chains"):
        chains.advance_chains(0.0)
        draws.append(np.column_stack([chains.theta, chains.variance]))
        if iteration % thinning == 0:
            components.append((chains.mean, chains.root, chains.variance))
    means, roots, variances = map(np.concatenate, zip(*components, strict=True))
    weights = np.full(len(means), 1 / len(means))
    diagnostics = compute_diagnostics(np.array(draws).T)
    return GaussianMixture(weights, means, roots, variances), diagnostics


def _draw_precision(rng: np.random.Generator, xx: Array, n_rows: float) -> Array:
    size = xx.shape[-1]
    return sample_inverse_wishart_precision(rng, xx + np.eye(size), n_rows + size + 1)


class NormalXChains:
    """The MCMC-normalX sampler, on plain releases.

    References
    ----------
    Alparslan, Yıldırım and Birbil, "Differentially Private Distributed Bayesian Linear
    Regression with MCMC", 2023, arXiv:2301.13778.
    """

    def __init__(
        self,
        sums: NoisySums,
        prior: RegressionPrior,
        n_chains: int,
        rng: np.random.Generator,
    ) -> None:
        self._sums, self._prior, self._rng = sums, prior, rng
        # Start from the pooled S: from each party's noisy S, warm-up is very slow.
        row_fractions = sums.n_rows / sums.n_rows.sum()
        start = row_fractions[:, None, None] * compose_symmetric(
            *sums.decompose_pooled_xx()
        )
        self.values, self.vectors = decompose_symmetric(
            np.tile(start, (n_chains, 1, 1, 1))
        )
        self.variance = np.full(n_chains, prior.typical_variance)
        self._log_dof = np.tile(2 * np.log(sums.n_rows / 10), (n_chains, 1))
        self._draw_theta(LinearEquations.from_parties(self.values, self.vectors, sums))

    def advance_chains(self, tuning_rate: float) -> None:
        """Update Σ, each party's S, θ and v in turn."""
        accepted = self._update_sums()
        self._log_dof -= tuning_rate * (accepted - 0.2)
        equations = LinearEquations.from_parties(self.values, self.vectors, self._sums)
        self._draw_theta(equations)

        candidates = self.variance * np.exp(
            np.array([[0.0], [0.5]]) * self._rng.standard_normal(len(self.variance))
        )
        current, proposed = self._prior.compute_log_density(
            candidates
        ) + equations.compute_log_likelihoods(self.theta, candidates).sum(axis=-1)
        self.variance = np.where(
            sample_acceptance(self._rng, proposed - current),
            candidates[1],
            candidates[0],
        )

    def _draw_theta(self, equations: LinearEquations) -> None:
        self.mean, self.root = equations.compute_posterior(
            self.variance, self._prior.coefficient_variance
        )
        innovations = self._rng.standard_normal(self.mean.shape)
        self.theta = self.mean + np.matvec(self.root, innovations)

    def _update_sums(self) -> Array:
        """Propose S* ~ Wishart(S/ν, ν) for each party; return the accepted mask."""
        size = self.values.shape[-1]
        total = compose_symmetric(self.values, self.vectors).sum(axis=1)
        precision = _draw_precision(self._rng, total, self._sums.n_rows.sum())
        self._log_dof = np.maximum(self._log_dof, np.log(size + 2))
        dof = np.exp(self._log_dof)
        factor = (
            sample_bartlett_factor(self._rng, dof, size) / np.sqrt(dof)[..., None, None]
        )
        root = (self.vectors * np.sqrt(self.values)[..., None, :]) @ factor
        values, vectors = decompose_symmetric(root @ root.mT)

        # tr(S⁻¹S*) and tr(S*⁻¹S) are the squared norms of the factor and its inverse.
        traces = (factor**2 - np.linalg.inv(factor) ** 2).sum(axis=(-2, -1))
        log_determinant_ratio = 2 * np.log(np.diagonal(factor, axis1=-2, axis2=-1)).sum(
            axis=-1
        )
        accepted = sample_acceptance(
            self._rng,
            self._compute_log_target(values, vectors, precision)
            - self._compute_log_target(self.values, self.vectors, precision)
            - (dof - (size + 1) / 2) * log_determinant_ratio
            + dof / 2 * traces,
        )
        self.values = np.where(accepted[..., None], values, self.values)
        self.vectors = np.where(accepted[..., None, None], vectors, self.vectors)
        return accepted

    def _compute_log_target(
        self, values: Array, vectors: Array, precision: Array
    ) -> Array:
        """Return the log density of each party's S, given everything else."""
        sums, size = self._sums, values.shape[-1]
        xx = compose_symmetric(values, vectors)
        squared_errors = np.triu((sums.xx - xx) / sums.gram_sd[:, :-1, :-1]) ** 2
        equations = LinearEquations.from_parties(values, vectors, sums)
        fit = equations.compute_log_likelihoods(self.theta, self.variance).reshape(
            values.shape
        )
        return (
            (sums.n_rows - size - 1) / 2 * np.log(values).sum(axis=-1)
            - 0.5 * (precision[:, None] * xx + squared_errors).sum(axis=(-2, -1))
            + fit.sum(axis=-1)
        )


class BernsteinSheldonChains:
    """The Gibbs sampler of Bernstein and Sheldon (2019), on joint releases.

    Its prior on θ is conjugate: the variance is multiplied by v.

    References
    ----------
    Bernstein and Sheldon, "Differentially Private Bayesian Linear Regression", 2019.
    """

    def __init__(
        self,
        sums: NoisySums,
        prior: RegressionPrior,
        n_chains: int,
        rng: np.random.Generator,
    ) -> None:
        self._sums, self._prior, self._rng = sums, prior, rng
        self._upper = np.triu_indices(sums.gram.shape[-1])
        self._draw_parameters(np.tile(sums.gram.sum(axis=0), (n_chains, 1, 1)))

    def advance_chains(self, tuning_rate: float) -> None:
        """Update Σ, the true sums, v and θ in turn. There is nothing to tune."""
        self._draw_parameters(self._draw_gram(self._draw_row_covariance()))

    def _draw_row_covariance(self) -> Array:
        """Draw Σ, and return the covariance of a row (x, y)."""
        n_chains, size = self.theta.shape
        precision = _draw_precision(self._rng, self._xx, self._sums.n_rows.sum())
        row_map = np.concatenate(
            [np.tile(np.eye(size), (n_chains, 1, 1)), self.theta[:, None]], axis=1
        )
        covariance = row_map @ np.linalg.solve(precision, row_map.mT)
        covariance[:, -1, -1] += self.variance
        return covariance

    def _draw_gram(self, covariance: Array) -> Array:
        """Draw the total of the true sums, each normal by the central limit."""
        row, column = self._upper
        n_rows = self._sums.n_rows[:, None]
        noise = self._sums.gram_sd[:, :1, 0] ** 2
        values, vectors = decompose_symmetric(
            covariance[:, row[:, None], row] * covariance[:, column[:, None], column]
            + covariance[:, row[:, None], column] * covariance[:, column[:, None], row]
        )
        expected = n_rows * covariance[:, None, row, column]
        gain = n_rows * values[:, None] / (n_rows * values[:, None] + noise)
        shift = gain * ((self._sums.gram[:, row, column] - expected) @ vectors)
        shift += np.sqrt(noise * gain) * self._rng.standard_normal(shift.shape)
        total = expected.sum(axis=1) + np.matvec(vectors, shift.sum(axis=1))
        gram = np.empty_like(covariance)
        gram[:, row, column] = gram[:, column, row] = total
        return gram

    def _draw_parameters(self, gram: Array) -> None:
        """Draw v and θ from their normal-inverse-gamma posterior."""
        values, vectors = decompose_symmetric(gram[:, :-1, :-1])
        self._xx = compose_symmetric(values + 1, vectors)
        precision = values + 1 + 1 / self._prior.coefficient_variance
        xy = gram[:, :-1, -1]
        self.mean = np.matvec(vectors, np.matvec(vectors.mT, xy) / precision)
        rss = np.maximum(gram[:, -1, -1] - (self.mean * xy).sum(axis=1), 0.0)
        shape = self._prior.shape + self._sums.n_rows.sum() / 2
        self.variance = (self._prior.scale + rss / 2) / self._rng.gamma(
            shape, size=len(gram)
        )
        self.root = vectors * np.sqrt(self.variance[:, None] / precision)[:, None]
        self.theta = self.mean + np.matvec(
            self.root, self._rng.standard_normal(xy.shape)
        )
