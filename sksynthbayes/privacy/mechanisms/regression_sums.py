"""One party's noisy sums of squares and products, for linear regression.

Rows are in `Units`, where |y| ≤ 1. Every release is the Gram matrix of the rows
(x, y): S = XᵀX, then z = Xᵀy in the last column and yᵀy in the corner.

plain
    S and z with equal noise (Alparslan, Yıldırım and Birbil, 2023).
joint
    The same, and yᵀy (Bernstein and Sheldon, 2019).
split
    S, z and the least eigenvalue of S, each at (ε/3, δ/3) (Wang, 2018).
balanced
    S, z, yᵀy and the sum of the rows' squared weights, each with its own noise,
    after shrinking the rows to a privately estimated typical norm.

References
----------
Alparslan, Yıldırım and Birbil, "Differentially Private Distributed Bayesian Linear
Regression with MCMC", 2023, arXiv:2301.13778.

Bernstein and Sheldon, "Differentially Private Bayesian Linear Regression", 2019.

Wang, "Revisiting Differentially Private Linear Regression: Optimal and Adaptive
Prediction & Estimation in Unbounded Domain", 2018.
"""

from dataclasses import dataclass

import numpy as np

from ..._utils.typing import Array
from ..noise import Noise
from .calibration import compute_gaussian_sigma
from .regression_units import Units

RELEASES = ("balanced", "plain", "joint", "split")

# Gaussian releases compose by adding 1/σ². This fraction of it estimates the radius.
_RADIUS_FRACTION = 0.04
_LOG_NORM_RANGE = np.log(16.0)
# Squared weights of yᵀy and of Σw² in the balanced release. Under replacement, the
# largest change of (S, z) leaves y² as it was, so a weight up to 1.5 costs nothing.
_CORNER_WEIGHT = {"replace": 1.5, "add-remove": 0.25}
_COUNT_WEIGHT = 0.05


@dataclass(frozen=True)
class NoisePlan:
    """The standard deviation of the noise on each number that a party releases.

    `gram` is zero in the corner when yᵀy is not released. `extra` belongs to Σw² in
    the balanced release and to the least eigenvalue in the split one.
    """

    gram: Array
    extra: float


def compute_pair_sensitivity(x_bound: float, y_bound: float, neighbors: str) -> float:
    """Return the L2 sensitivity of (S, z), with S under the Frobenius norm."""
    if neighbors == "add-remove":
        return float(x_bound * np.hypot(x_bound, y_bound))
    if y_bound**2 > 2 * x_bound**2:
        return 2 * x_bound * y_bound
    return float(np.sqrt(2) * x_bound**2 + y_bound**2 / np.sqrt(2))


def plan_noise(
    release: str, size: int, radius: float, epsilon: float, delta: float, neighbors: str
) -> NoisePlan:
    """Calibrate a release of `size` coefficients from rows of norm up to `radius`."""
    replace = neighbors == "replace"
    sigma = compute_gaussian_sigma(epsilon, delta)
    gram, extra = np.zeros((size + 1, size + 1)), 0.0
    if release == "balanced":
        # Calibrated on x / radius, which weights S and z equally.
        squared = compute_pair_sensitivity(1.0, 1.0, neighbors) ** 2 + _COUNT_WEIGHT
        squared += 0.0 if replace else _CORNER_WEIGHT[neighbors]
        scale = sigma * np.sqrt(squared / (1 - _RADIUS_FRACTION))
        gram[:] = scale * radius
        # The Frobenius norm counts each off-diagonal entry twice.
        gram[:-1, :-1] *= radius * np.sqrt((1 + np.eye(size)) / 2)
        gram[-1, -1] = scale / np.sqrt(_CORNER_WEIGHT[neighbors])
        extra = scale / np.sqrt(_COUNT_WEIGHT)
    elif release == "split":
        sigma = compute_gaussian_sigma(epsilon / 3, delta / 3)
        gram[:] = sigma * radius * (2 if replace else 1)
        gram[:-1, :-1] = sigma * radius**2 * (np.sqrt(2) if replace else 1)
        gram[-1, -1] = 0.0
        extra = sigma * radius**2
    elif release == "joint":
        gram[:] = sigma * np.hypot(
            compute_pair_sensitivity(radius, 1.0, neighbors), 1.0
        )
    else:
        gram[:] = sigma * compute_pair_sensitivity(radius, 1.0, neighbors)
        gram[-1, -1] = 0.0
    return NoisePlan(gram, float(extra))


def release_regression_sums(
    X: Array,
    y: Array,
    units: Units,
    release: str,
    epsilon: float,
    delta: float,
    neighbors: str,
    noise: Noise,
) -> tuple[float, Array, float]:
    """Return the radius used, the noisy Gram matrix and the noisy `extra` statistic."""
    rows = units.make_design_matrix(X)
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    radius = units.row_bound
    if release == "balanced" and epsilon < np.inf:
        sigma = compute_gaussian_sigma(epsilon, delta)
        radius = _choose_radius(norms, units, sigma, neighbors, noise)

    # One weight on both x and y keeps the linear relation between them.
    weights = radius / np.maximum(norms, radius)
    rows = np.column_stack(
        [rows * weights[:, None], np.clip(units.rescale_target(y) * weights, -1.0, 1.0)]
    )
    gram, extra = rows.T @ rows, 0.0
    if release == "balanced":
        extra = weights @ weights
    elif release == "split":
        extra = np.linalg.eigvalsh(gram[:-1, :-1])[0]
    if release in ("plain", "split"):
        gram[-1, -1] = 0.0

    plan = plan_noise(release, units.n_coefficients, radius, epsilon, delta, neighbors)
    upper = np.triu_indices(len(gram))
    values = np.append(gram[upper], extra)
    scales = np.append(plan.gram[upper], plan.extra)
    noisy = scales > 0
    values[noisy] = (
        noise.add_gaussian(values[noisy] / scales[noisy], 1.0) * scales[noisy]
    )
    gram[upper] = gram.T[upper] = values[:-1]
    return radius, gram, float(values[-1])


def _choose_radius(
    norms: Array, units: Units, sigma: float, neighbors: str, noise: Noise
) -> float:
    """Privately estimate the norm to which longer rows are shrunk.

    Noise grows with the square of the radius, so under heavy noise a typical
    norm gives a lower error than the maximum.
    """
    bound, half = units.row_bound, _LOG_NORM_RANGE / 2
    logs = np.log(np.clip(norms / bound, np.exp(-_LOG_NORM_RANGE), 1.0))
    total = np.sum(logs / half + 1)  # Each term lies in [−1, 1].
    if neighbors == "replace":
        scale = 2 * sigma / np.sqrt(_RADIUS_FRACTION)
        total, count = (
            noise.add_gaussian(np.array([total]), scale)[0],
            float(len(norms)),
        )
    else:
        scale = np.sqrt(2) * sigma / np.sqrt(_RADIUS_FRACTION)
        total, count = noise.add_gaussian(np.array([total, len(norms)]), scale)
        count = max(count, 1.0)

    # A small party's estimate is mostly noise: shrink it towards half the bound.
    prior_log, data_weight = np.log(0.5), 1 / (1 + (half * scale / count / 0.5) ** 2)
    mean_log = prior_log + data_weight * (half * (total / count - 1) - prior_log)
    # At low noise, increase the radius, which recovers unweighted least squares.
    inflation = max(1.0, count / (100 * sigma * units.n_coefficients)) ** 0.25
    fraction = inflation * np.exp(np.clip(mean_log, -_LOG_NORM_RANGE, 0.0))
    return float(bound * min(1.0, fraction))
