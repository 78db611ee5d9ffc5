"""The mode and the scales of a log density without derivatives.

Newton's method runs on finite differences. Each iteration takes them along the axes
of the previous iteration, at steps that change the density by about one unit, so that
neither the parameters' units nor their correlations matter.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import rq
from scipy.optimize import minimize_scalar

from ..._utils.typing import Array
from ...mcmc.ensemble import LogDensity
from ..distributions import NormalPosterior

_MAX_ITERATIONS = 100
_MAX_SWEEPS = 12
_MAX_RESCALINGS = 60
_STEP_LENGTHS = np.append(2.0 ** np.arange(-12, 13), [0.75, 0.9, 0.99, 1.4])
_MIN_IMPROVEMENT = 0.01
_MAX_LOG_MASS_DEFICIT = 10.0
_RELATIVE_PRECISION = 1e-14


def _calibrate_steps(
    log_density: LogDensity, point: Array, value: float, axes: Array, target: float
) -> tuple[Array, Array, Array]:
    """Scale the rows of `axes` until each second difference is about `target`.

    Return them, with the changes in density one step forward and one step backward.
    """
    size = len(point)
    scale, low, high = np.ones(size), np.zeros(size), np.full(size, np.inf)
    forward, backward, steps = np.empty(size), np.empty(size), axes.copy()
    pending = np.arange(size)
    for _ in range(_MAX_RESCALINGS):
        steps[pending] = scale[pending, None] * axes[pending]
        forward[pending] = log_density(point + steps[pending]) - value
        backward[pending] = log_density(point - steps[pending]) - value
        # Where one side has zero density, the slope on the other sets the scale.
        is_interior = np.isfinite(forward + backward)
        second_difference = np.abs(
            np.where(is_interior, forward + backward, np.maximum(forward, backward))
        )
        is_short = second_difference < target / 4
        is_long = second_difference > target * 4
        low, high = np.where(is_short, scale, low), np.where(is_long, scale, high)
        pending = np.flatnonzero((is_short | is_long) & (high > 1.2 * low))
        if len(pending) == 0:
            break
        rescaled = scale * np.clip(np.sqrt(target / second_difference), 1e-2, 1e2)
        is_bracketed = (low > 0) & np.isfinite(high)
        scale[pending] = np.where(is_bracketed, np.sqrt(low * high), rescaled)[pending]
    return steps, forward, backward


def _estimate_derivatives(
    log_density: LogDensity,
    point: Array,
    value: float,
    stencil: tuple[Array, Array, Array],
    target: float,
) -> tuple[Array, Array]:
    """Return the gradient and minus the Hessian, in units of the stencil's steps."""
    steps, forward, backward = stencil
    is_interior = np.isfinite(forward + backward)
    second_difference = np.where(is_interior, -(forward + backward), target)
    # At the boundary of the support, the step is either inward or zero.
    inward_step = target * ((forward > 0).astype(float) - (backward > 0))
    gradient = np.where(is_interior, (forward - backward) / 2, inward_step)
    curvature = np.diag(second_difference)
    i, j = np.nonzero(np.triu(np.outer(is_interior, is_interior), 1))
    joint_steps = steps[i] + steps[j]
    joint = (
        2 * value - log_density(point + joint_steps) - log_density(point - joint_steps)
    )
    cross = (joint - second_difference[i] - second_difference[j]) / 2
    curvature[i, j] = curvature[j, i] = np.where(np.isfinite(cross), cross, 0)
    return gradient, curvature


def _triangularize_factor(factor: Array) -> Array:
    """Return the unique upper triangular, positive factor of the same covariance."""
    upper = rq(factor, mode="r", check_finite=False)
    return upper * np.copysign(1, upper.diagonal())


def _compute_target_difference(value: float) -> float:
    return max(0.25, 1e-9 * abs(value))  # Well above rounding errors.


def _estimate_axis_scales(log_density: LogDensity, point: Array, value: float) -> Array:
    """Return each parameter's scale while the others are held fixed."""
    axes = np.diag(np.where(point == 0, 1, np.abs(point) / 100))
    steps, forward, backward = _calibrate_steps(
        log_density, point, value, axes, _compute_target_difference(value)
    )
    return np.where((forward == 0) & (backward == 0), 1, 2 * steps.diagonal())


def _run_coordinate_ascent(
    log_density: LogDensity, point: Array, value: float
) -> tuple[Array, float]:
    """Maximise over each parameter in turn, until the improvement is small.

    Far from the mode, a joint step may worsen one parameter to improve another.
    """

    def compute_loss(
        length: float, origin: Array, axis: Array, min_value: float
    ) -> float:
        return -max(log_density((origin + length * axis)[None])[0], min_value)

    for _ in range(_MAX_SWEEPS):
        previous_value = value
        # A parameter whose effect is below rounding error gets an overestimated scale.
        limits = np.maximum(np.abs(point), 1)
        for axis in np.diag(
            _estimate_axis_scales(log_density, point, value).clip(max=limits)
        ):
            arguments = point, axis, value - 1e6 * (abs(value) + 1)
            best = minimize_scalar(
                compute_loss, args=arguments, tol=1e-4, options={"maxiter": 40}
            )
            if -best.fun - value > _MIN_IMPROVEMENT + 1e-12 * abs(value):
                point, value = point + best.x * axis, -best.fun
        if value - previous_value < len(point):
            break
    return point, value


def _take_newton_step(
    log_density: LogDensity, point: Array, value: float, factor: Array
) -> tuple[Array, float, Array, bool]:
    """Return the best trial point, its value, a new factor and its reliability."""
    target = _compute_target_difference(value)
    axes = np.sqrt(target) * factor.T
    steps, forward, backward = _calibrate_steps(log_density, point, value, axes, target)
    is_flat = (forward == 0) & (backward == 0)
    steps[is_flat] = axes[is_flat]
    gradient, curvature = _estimate_derivatives(
        log_density, point, value, (steps, forward, backward), target
    )
    curvature += np.diag(target * is_flat)
    eigenvalues, eigenvectors = np.linalg.eigh(curvature)
    whitening = eigenvectors / np.sqrt(np.abs(eigenvalues).clip(1e-4 * target))
    factor = steps.T @ whitening
    newton = factor @ (gradient @ whitening)
    # The least concave direction escapes a saddle point.
    moves = np.vstack([np.outer(_STEP_LENGTHS, newton), factor[:, 0], -factor[:, 0]])
    trials = point + np.vstack([0 * point, moves, steps, -steps])
    values = np.hstack(
        [value, log_density(point + moves), value + forward, value + backward]
    )
    best = np.argmax(values)
    is_reliable = np.abs(eigenvalues).min() > 0.02 * target
    return trials[best], values[best], _triangularize_factor(factor), is_reliable


def _find_collinear(normal: NormalPosterior) -> Array:
    """Return the mask of the parameters that others determine, within rounding."""
    return normal.factor.diagonal() < _RELATIVE_PRECISION * normal.sd


def _check_identified(
    log_density: LogDensity, normal: NormalPosterior, names: Sequence[str]
) -> None:
    """Raise ValueError for a parameter that only rounding errors constrain."""
    value = log_density(normal.mean[None])[0]
    is_collinear = _find_collinear(normal)
    for j, axis in enumerate(np.diag(1 + np.abs(normal.mean))):
        test_points = (normal.mean + length * axis for length in (1, -1, 1e10, -1e10))
        if is_collinear[j] or all(
            log_density(test_point[None])[0] == value for test_point in test_points
        ):
            raise ValueError(
                f"The posterior does not depend on parameter {names[j]!r}, or only "
                "through a combination with others. Remove it, or give it a proper "
                "prior through log_prior."
            )


@np.errstate(all="ignore")
def find_mode(
    log_density: LogDensity, point: Array, factor: Array | None, names: Sequence[str]
) -> NormalPosterior:
    """Return a normal approximation at the mode, from a `point` of positive density.

    `factor` is that of a similar posterior around `point`, if there is one. The result
    need only be approximate, as a chain corrects it. Where the mode is a narrow peak of
    negligible mass, as in a centred hierarchy, the iterate with the largest Laplace
    mass before that peak is used.
    """
    value = log_density(point[None])[0]
    iterates = [
        (value, point, np.diag(_estimate_axis_scales(log_density, point, value)))
    ]
    is_stalled = factor is None
    factor = iterates[0][2] if factor is None else factor
    for _ in range(_MAX_ITERATIONS):
        if is_stalled:
            previous_value = value
            point, value = _run_coordinate_ascent(log_density, point, value)
            if value - previous_value > 1:
                factor = np.diag(_estimate_axis_scales(log_density, point, value))
        previous_value = value
        point, value, factor, is_reliable = _take_newton_step(
            log_density, point, value, factor
        )
        if not np.isfinite(np.log(factor.diagonal())).all():
            break
        iterates.append((value, point, factor))
        is_stalled = value - previous_value < _MIN_IMPROVEMENT
        if is_stalled and is_reliable:
            break
    if (
        _estimate_axis_scales(log_density, point, value)
        < _RELATIVE_PRECISION * np.abs(point)
    ).any():
        del iterates[1:]  # The peak is narrower than floating-point resolution.
    log_masses = [
        value + np.log(factor.diagonal()).sum() for value, _, factor in iterates
    ]
    deficits = np.maximum.accumulate(log_masses) - log_masses
    has_collapsed = deficits > _MAX_LOG_MASS_DEFICIT + len(point)
    # After the first collapse, rounding errors can inflate an iterate's mass.
    is_singular = _find_collinear(NormalPosterior(*iterates[-1][1:])).any()
    is_degenerate_mode = has_collapsed[-1] or (has_collapsed.any() and is_singular)
    best = np.argmax(log_masses[: has_collapsed.argmax()]) if is_degenerate_mode else -1
    normal = NormalPosterior(*iterates[best][1:])
    _check_identified(log_density, normal, names)
    return normal
