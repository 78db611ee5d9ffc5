"""The posterior of an additive model, from adaptive rounds of noisy scores.

Each round takes the rows' residuals at the current posterior mean, and measures them
along the functions of the features that are still most uncertain. So the budget goes to
the features that show an effect, and to as much of each curve as the noise resolves.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from ..._utils.progress import track_progress
from ..._utils.typing import Array
from ...domain.levels import LevelCodec
from ...models import NormalPosterior
from ...models.additive import (
    WeightDesign,
    compute_shrinkage_errors,
    learn_variances,
    make_initial_variances,
    solve_normal_model,
)
from ._basis import CodeBasis
from ._copula import Copula, measure_copula
from ._dependence import measure_dependent_rows, select_pairs
from ._queries import RowQueries
from ._rounds import LinearRound, ScoreRound, choose_directions, compute_block_gram
from ._scores import ClassScore, NumberScore, Score

# Later rounds are measured nearer to the final weights, so they count for more.
_FIRST_SHARE, _ROUND_SHARES = 0.14, np.array([1, 1, 1.5, 2, 2.5, 3]) / 11
_COPULA_SHARE, _PAIR_SHARE = 0.08, 0.06
_RADIUS_SHARE = 0.06  # Of a round.
# Of one update's change of the rows' log odds, in the 4-norm. Under the 2-norm, a small
# group of rows could still oscillate.
_MAX_STEP = 1.5
_POOL_ROWS, _N_DRAWS = 6000, 32
_N_FINAL_UPDATES = 3  # The scales, the posterior's spread and the intercept, in turn.


class EffectLearner:
    """Spends a budget on the weights of `basis`, whose intercepts start at `null`.

    Attributes
    ----------
    copula : Copula
        The features' distribution. They are independent until the second round.
    score : Score
        The last round's residual.
    """

    def __init__(
        self,
        queries: RowQueries,
        basis: CodeBasis,
        probabilities: Sequence[Array],
        score: Score,
        null: Array,
    ) -> None:
        self._queries, self._basis, self.score = queries, basis, score
        self._prior = prior = basis.build_prior(probabilities)
        self._groups = np.tile(prior.groups, len(null))
        self._variances = make_initial_variances(prior.kinds)
        self._weights = np.outer(null, prior.groups == 0)
        self._factor = np.diag(np.sqrt(self._variances[self._groups]))
        self._rounds: list[ScoreRound] = []
        orders = [np.arange(len(own)) for own in probabilities]
        self.copula = Copula(probabilities, orders, np.eye(len(orders)))
        self._set_pool(self._draw_copula_rows())

    def _draw_copula_rows(self) -> Array:
        # The pool is a numerical device of public rows, and adds no privacy noise.
        return self.copula.draw_codes(_POOL_ROWS, np.random.default_rng(0), True)

    def _set_pool(self, codes: Array) -> None:
        self._pool = WeightDesign(self._basis.encode(codes), self._prior)

    def learn_effects(self, rho: float) -> NormalPosterior:
        """Return the posterior of each output's intercept and effects."""
        self._measure_round(first_rho := _FIRST_SHARE * rho)
        start = self._weights, self._variances
        self._update_posterior()
        self._measure_copula(copula_rho := _COPULA_SHARE * rho)
        rho -= first_rho + copula_rho + self._measure_pairs(_PAIR_SHARE * rho)
        # That fit took the features as independent, so it overshot.
        self._weights, self._variances = start
        self._update_posterior()
        for share in track_progress(_ROUND_SHARES, "Measuring rounds"):
            self._damp_step()
            self._measure_round(share * rho)
            self._update_posterior()
        # Second moments let the rounds explore any effect that may be large. Where the
        # data stay weak, they would give every feature the prior's far tail at once.
        for _ in range(_N_FINAL_UPDATES):
            self._update_posterior(order=1)
        posterior = NormalPosterior(self._weights.ravel(), self._factor)
        errors = compute_shrinkage_errors(
            posterior, self._groups, self._prior.kinds, self._variances
        )
        self._factor = factor = np.c_[self._compute_interval_factor(), errors]
        # A wider posterior would raise a rare class's mean, so its centre is refitted.
        self._update_posterior(order=1)
        posterior = NormalPosterior(self._weights.ravel(), factor)
        effects = self._pool.compute_effects(posterior)
        return self._basis.add_pooling_errors(effects)

    def _measure_copula(self, rho: float) -> None:
        """Order the levels by their effects, in which their correlations matter."""
        probabilities = self.copula.probabilities
        effects = self._basis.compute_code_effects(
            self._prior.loadings @ self._weights.T
        )
        orders, strengths = [], []
        for codec, own, shares in zip(
            self._basis.codecs, effects, probabilities, strict=True
        ):
            variances, axes = np.linalg.eigh(own.T * shares @ own)
            keys = own @ axes[:, -1] if isinstance(codec, LevelCodec) else codec.centres
            orders.append(np.argsort(keys))
            strengths.append(variances.sum())
        ranking = np.argsort(strengths)[::-1]
        self.copula = measure_copula(self._queries, probabilities, orders, ranking, rho)

    def _measure_pairs(self, rho: float) -> float:
        """Fit the pool to any tables that `rho` resolves, and return the rho spent."""
        queries, copula, codecs = self._queries, self.copula, self._basis.codecs
        pairs = select_pairs(copula, codecs, queries.compute_count_signal(rho))
        if not pairs:
            self._set_pool(self._draw_copula_rows())
            return 0.0
        self._set_pool(
            measure_dependent_rows(queries, copula, codecs, pairs, rho, _POOL_ROWS)
        )
        return rho

    def _damp_step(self) -> None:
        """Move the next round's pilot only part of the way from the last one."""
        if len(self._rounds) > 1:
            pilot = self._rounds[-1].pilot
            self._weights = pilot + self.score.step_share * (self._weights - pilot)

    def _measure_round(self, rho: float) -> None:
        queries, basis, loadings = self._queries, self._basis, self._prior.loadings
        effects = loadings @ self._weights.T
        if isinstance(self.score, NumberScore):
            self.score = self.score.measure_radius(
                queries, lambda x, _: basis.encode(x) @ effects, _RADIUS_SHARE * rho
            )
            rho *= 1 - _RADIUS_SHARE
        score, directions = self.score, self._choose_directions(rho)
        functions = loadings @ directions
        # A row is scaled as if each unpublished code were a random published one.
        parts = [np.vecdot(own, own) for own in basis.compute_code_effects(functions)]
        variances = np.array(
            [*map(np.dot, self.copula.probabilities, parts, strict=True)]
        )

        def compute_scores(features: Array, targets: Array) -> Array:
            rows = basis.encode(features)
            residuals = score.compute_residuals(rows @ effects, targets)
            values = rows @ functions
            squares = np.vecdot(values, values) + variances @ (features < 0)
            values /= np.sqrt(squares)[:, None]
            return residuals[:, :, None] * values[:, None]

        size = len(self._weights) * directions.shape[1]
        noisy = queries.release_sum(compute_scores, size, rho)
        self._rounds.append(ScoreRound(score, self._weights, directions, *noisy))

    def _choose_directions(self, rho: float) -> Array:
        """Return the directions that are best for the mean over the outputs."""
        n_outputs, size = self._weights.shape
        predictor = self._pool.matrix @ self._weights.T
        curvatures = np.einsum("nii->n", self.score.compute_curvature(predictor))
        slopes = self.score.compute_scales(predictor) * curvatures / n_outputs
        blocks = self._factor.reshape(n_outputs, size, -1)
        signal = self._queries.compute_signal(rho)
        return choose_directions(
            (blocks @ blocks.mT).mean(axis=0),
            self._pool.compute_gram(slopes / slopes.sum()),
            (signal * slopes.mean()) ** 2,
        )

    def _draw_predictor_errors(self) -> Array:
        """Return a posterior error for each row of the pool, from antithetic draws."""
        rng, size = np.random.default_rng(0), self._pool.n_columns
        normals = rng.standard_normal((self._factor.shape[1], _N_DRAWS // 2))
        half = self._factor @ normals
        rows = np.arange(_POOL_ROWS)
        return np.column_stack(
            [
                (self._pool.matrix @ np.c_[own, -own])[rows, rows % _N_DRAWS]
                for own in half.reshape(-1, size, _N_DRAWS // 2)
            ]
        )

    def _limit_step(self, weights: Array) -> Array:
        """Return `weights`, within a trust region, as Newton steps can diverge."""
        if not isinstance(self.score, ClassScore):
            return weights
        step = weights - self._weights
        changes = (self._pool.matrix @ step.T) @ self.score.contrasts
        size = np.mean(np.ptp(changes, axis=1) ** 4) ** 0.25
        return self._weights + step * (_MAX_STEP / max(size, _MAX_STEP))

    def _linearize_rounds(self, predictor: Array) -> tuple[list[LinearRound], Array]:
        """Return the rounds and the rows' Fisher information, at this `predictor`."""
        pool, n_rows = self._pool, self._queries.n_rows
        rounds = [
            own.linearize(pool, n_rows, self._weights, predictor)
            for own in self._rounds
        ]
        fisher = compute_block_gram(pool, self.score.compute_curvature(predictor))
        return rounds, fisher * (n_rows / _POOL_ROWS / self.score.dispersion)

    def _compute_interval_factor(self) -> Array:
        """Return the root of a covariance that allows for less curvature.

        Where a class is rare, the rounds bound an effect mostly on one side. So the
        curvature is that of the posterior's other half. An estimate's error is the
        noise over the real rows' curvature, so the pool's error in that widens it too.
        """
        predictor = self._pool.matrix @ self._weights.T
        errors = self._draw_predictor_errors()
        predictor += errors * np.sign(np.vecdot(errors, predictor))[:, None]
        rounds, fisher = self._linearize_rounds(predictor)
        stacked = np.vstack([own.whiten(self._weights.ravel()) for own in rounds])
        stacked /= np.hypot(1, self.score.curvature_error)
        likelihood = _add_sampling_error(stacked, fisher)
        return solve_normal_model(*likelihood, self._variances[self._groups]).factor

    def _update_posterior(self, order: int = 2) -> None:
        """Take a Gauss-Newton step on all rounds, and relearn the prior's variances."""
        predictor = self._pool.matrix @ self._weights.T
        if len(self._rounds) > 1 and isinstance(self.score, ClassScore):
            predictor += self._draw_predictor_errors()
        rounds, fisher = self._linearize_rounds(predictor)
        weights = self._weights.ravel()
        # The first pass shows how far each round was from the new weights.
        for is_last in (False, True):
            stacked = np.vstack([own.whiten(weights) for own in rounds])
            information, gradient = _add_sampling_error(stacked, fisher)
            if is_last:
                self._variances = learn_variances(
                    information,
                    gradient,
                    self._groups,
                    self._prior.kinds,
                    self._variances,
                    order,
                )
            variances = self._variances[self._groups]
            posterior = solve_normal_model(information, gradient, variances)
            weights = posterior.mean
        self._weights = self._limit_step(weights.reshape(self._weights.shape))
        self._factor = posterior.factor


def _add_sampling_error(stacked: Array, fisher: Array) -> tuple[Array, Array]:
    """Return the information and the gradient on the population's weights.

    The whitened rounds, [jacobian, values], measure the real rows' own estimate. That
    differs from the population's by an error of the precision `fisher`.
    """
    products = stacked[:, :-1].T @ stacked
    total = products[:, :-1] + fisher
    total += (
        1e-10 * total.diagonal().max() * np.eye(len(total))
    )  # Weights are redundant.
    whitened = solve_triangular(np.linalg.cholesky(total), products, lower=True)
    products -= whitened[:, :-1].T @ whitened
    return products[:, :-1], products[:, -1]
