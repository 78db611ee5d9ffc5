"""The posterior of a table's mean and covariance, given noisy whitened moments.

The noise on the second moments is invariant under rotations. So with
a covariance V diag(λ) Vᵀ, uniform axes V and independent λ, a Gibbs sampler is
simple: given V, each λ has its own normal likelihood, and given λ, the angle of a
rotation of two axes is von Mises. Unlike a flat prior on the entries, this prior
does not bias the eigenvalues apart or away from zero.

References
----------
Yang and Berger, "Estimation of a Covariance Matrix Using the Reference Prior", 1994.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, log_ndtr, ndtri_exp

from .._utils.typing import Array
from .diagnostics import Diagnostics, compute_diagnostics
from .metropolis import sample_acceptance
from .weights import sample_categorical

N_CHAINS, N_KEPT = 10, 100
_N_WARM_UP = 50
_THINNINGS = (1, 4, 16)
# Each λ is Gamma. Its shape and rate are learned from all of them, on this grid.
_SHAPES = np.array([0.25, 0.5, 1.0, 2.0, 4.0])
_MEANS = np.geomspace(1e-5, 0.5, 24)  # For a radius of 1.
_SHAPE, _MEAN = (grid.ravel() for grid in np.meshgrid(_SHAPES, _MEANS))
_RATE = _SHAPE / _MEAN


class _Chains:
    """Markov chains along the first axis, for rows inside the unit ball.

    `first` and `second` are noisy moments about the origin. The noise has sd
    `first_sd` on the first, and `sd` off the diagonal of the second.
    """

    def __init__(
        self,
        first: Array,
        second: Array,
        first_sd: Array,
        sd: Array,
        rng: np.random.Generator,
    ) -> None:
        self._second, self._sd, self._rng = second, sd[:, None], rng
        self._size = size = first.shape[1]
        # Nearly flat in the mean λ, up to the maximum inside the unit ball.
        self._log_prior = np.where(size * _MEAN <= 0.5, 0.75 * np.log(_MEAN), -np.inf)
        # The prior on the mean spans the unit ball, and is part of its proposal.
        shrinkage = 1 / (1 + size * first_sd[:, None] ** 2)
        self._mean_center = shrinkage * first
        self._mean_sd = shrinkage**0.5 * first_sd[:, None]
        self.mean = self._mean_center + self._mean_sd * rng.standard_normal(first.shape)
        jitter = rng.standard_normal(second.shape) * sd[:, None, None] / 2**0.5
        values, axes = np.linalg.eigh(
            self._compute_noisy_covariance(self.mean) + jitter + jitter.mT
        )
        self.values = values.clip(self._sd / 10).clip(max=1 / size**0.5)
        self.axes = axes.mT.copy()  # One axis in each row.

    def _compute_noisy_covariance(self, mean: Array) -> Array:
        """Return the noisy covariance, given `mean`."""
        return self._second - mean[:, :, None] * mean[:, None]

    @property
    def root(self) -> Array:
        """R, such that R Rᵀ is the covariance."""
        return self.axes.mT * np.sqrt(self.values)[:, None]

    def run_sweep(self) -> None:
        """Update every part of the state."""
        axes_and_images = np.concatenate(
            [self.axes, self.axes @ self._compute_noisy_covariance(self.mean)], axis=2
        )
        for _ in range(self._size if self._size > 1 else 0):
            self._rotate_axes(axes_and_images)
        self.axes, images = np.split(axes_and_images, 2, axis=2)
        observed = np.einsum("cij,cij->ci", self.axes, images)
        for _ in range(2):
            self._update_eigenvalues(observed)
        self._propose_all_eigenvalues(observed)
        covariance = self.root @ self.root.mT
        for step in (1.0, 0.5, 0.15):
            self._update_mean(covariance, step)

    def _rotate_axes(self, axes_and_images: Array) -> None:
        """Rotate disjoint pairs of axes and their images under the noisy covariance."""
        size, half = self._size, self._size // 2
        order = self._rng.permutation(size)
        i, j = order[:half], order[half : 2 * half]
        a, b = axes_and_images[:, i], axes_and_images[:, j]

        def compute_bilinear_form(left: Array, right: Array) -> Array:
            return np.einsum("cij,cij->ci", left[..., :size], right[..., size:])

        concentration = (
            compute_bilinear_form(a, a) - compute_bilinear_form(b, b)
        ) / 2 + 1j * compute_bilinear_form(a, b)
        concentration *= (self.values[:, i] - self.values[:, j]) / (2 * self._sd**2)
        angle = (
            self._rng.vonmises(np.angle(concentration), np.abs(concentration))[
                ..., None
            ]
            / 2
        )
        cos, sin = np.cos(angle), np.sin(angle)
        axes_and_images[:, i] = cos * a + sin * b
        axes_and_images[:, j] = cos * b - sin * a

    def _update_eigenvalues(self, observed: Array) -> None:
        """Draw the prior's parameters, then move each λ by two Metropolis steps."""
        rng, values, sd = self._rng, self.values, 2**0.5 * self._sd
        log_marginal = (
            np.log(values).sum(axis=1, keepdims=True) * _SHAPE
            - values.sum(axis=1, keepdims=True) * _RATE
            + self._size * (_SHAPE * np.log(_RATE) - gammaln(_SHAPE))
            + self._log_prior
        )
        shape, rate = self._sample_gamma_parameters(log_marginal)

        def accept_values(proposed: Array, log_ratio: Array) -> Array:
            return np.where(sample_acceptance(rng, log_ratio), proposed, values)

        # For an informative likelihood, propose from all but the prior's power of λ.
        proposed = sample_positive_normal(observed - rate * sd**2, sd, rng)
        values = accept_values(proposed, (shape - 1) * np.log(proposed / values))
        # For an uninformative likelihood, propose from the prior.
        proposed = rng.gamma(shape, 1 / rate, values.shape).clip(1e-100)
        squared_error_change = (proposed - observed) ** 2 - (values - observed) ** 2
        self.values = accept_values(proposed, -squared_error_change / (2 * sd**2))

    def _sample_gamma_parameters(self, log_weights: Array) -> tuple[Array, Array]:
        """Draw a shape and a rate from the grid, for each chain."""
        chain_log_weights = np.broadcast_to(
            log_weights, (len(self.values), len(_SHAPE))
        )
        indices = sample_categorical(self._rng, chain_log_weights)[:, None]
        return _SHAPE[indices], _RATE[indices]

    def _propose_all_eigenvalues(self, observed: Array) -> None:
        """Propose all λ from the prior: under heavy noise they move only together."""
        shape, rate = self._sample_gamma_parameters(self._log_prior)
        proposed = self._rng.gamma(shape, 1 / rate, observed.shape).clip(1e-100)
        squared_error_change = (proposed - observed) ** 2 - (
            self.values - observed
        ) ** 2
        log_ratio = -squared_error_change.sum(axis=1, keepdims=True) / (4 * self._sd**2)
        self.values = np.where(
            sample_acceptance(self._rng, log_ratio), proposed, self.values
        )

    def _update_mean(self, covariance: Array, step: float) -> None:
        """Move the mean by a preconditioned Crank–Nicolson step."""
        innovation = self._mean_sd * self._rng.standard_normal(self.mean.shape)
        retained = (1 - step**2) ** 0.5 * (self.mean - self._mean_center)
        proposed = self._mean_center + retained + step * innovation
        before, after = (
            ((self._compute_noisy_covariance(mean) - covariance) ** 2).sum(axis=(1, 2))[
                :, None
            ]
            for mean in (self.mean, proposed)
        )
        accepted = sample_acceptance(self._rng, (before - after) / (4 * self._sd**2))
        self.mean = np.where(accepted, proposed, self.mean)


def sample_positive_normal(
    mean: Array, sd: Array | float, rng: np.random.Generator
) -> Array:
    """Sample normal distributions truncated to (0, inf), also in the far tail."""
    tail = log_ndtr(mean / sd) - rng.standard_exponential(mean.shape)
    return np.maximum(mean - sd * ndtri_exp(tail), 1e-12 * sd)


def denoise_moments(
    moments: Array,
    sd: Array,
    radius: float,
    rng: np.random.Generator,
    on_sweep: Callable[[], object] = lambda: None,
) -> tuple[Array, Array, Diagnostics]:
    """Sample each class's mean and covariance, with more thinning until convergence.

    `moments[k]` is the noisy mean of u uᵀ in class k, where u is 1 and then a row
    within `radius`, and `sd[k]` is its noise off the diagonal. The results are
    means of shape (n_draws, n_classes, d) and covariance roots with one more axis.
    """
    moments, sd = np.tile(moments, (N_CHAINS, 1, 1)), np.tile(sd, N_CHAINS)
    first, second = moments[:, 0, 1:] / radius, moments[:, 1:, 1:] / radius**2
    chains = _Chains(first, second, sd / radius, sd / radius**2, rng)
    for _ in range(_N_WARM_UP):
        chains.run_sweep()
    for thinning in _THINNINGS:
        retained = []
        for _ in range(N_KEPT):
            for _ in range(thinning):
                chains.run_sweep()
                on_sweep()
            retained.append((chains.mean, chains.root))
        means, roots = (radius * np.array(part) for part in zip(*retained, strict=True))
        monitored = np.concatenate([means, (roots**2).sum(axis=-1)], axis=-1)
        diagnostics = compute_diagnostics(monitored.reshape(N_KEPT, N_CHAINS, -1).T)
        if diagnostics.converged:
            break
    shape = N_KEPT * N_CHAINS, -1, first.shape[1]
    return means.reshape(shape), roots.reshape(*shape, shape[-1]), diagnostics
