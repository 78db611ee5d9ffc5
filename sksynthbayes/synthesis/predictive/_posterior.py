"""The population of a release for prediction: p(features) · p(target | features)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._utils.messages import warn_at_caller
from ..._utils.typing import Array
from ...domain.constraints import Constraint
from ...domain.containers import Values
from ...domain.schema import Schema
from ...exceptions import UnmeasuredMarginalWarning
from ...inference.pool import evaluate_potential
from ...inference.problem import Columns, Variable
from ...inference.unmeasured import UnmeasuredTerms
from ...mcmc.diagnostics import Diagnostics
from ...models import NormalPosterior
from .._sampling import Sampler, draw_filtered_rows
from ._basis import CodeBasis
from ._copula import Copula
from ._outcomes import ClassOutcome, NumberOutcome, PredictorDraw

# The rows of features in a data set of counts. Each has all its outcomes, so a model
# of them needs only several rows for each of its parameters.
_MIN_FEATURE_ROWS, _ROWS_PER_EFFECT = 800, 4
# Interactions that an estimator could fit explain this share of the outcome's noise,
# so on average the data sets keep the measured distribution of the target.
_INTERACTION_SHARE = 0.25


def _compute_predictor(rows: Array, effects: Array) -> Array:
    """Return the (n_rows, n_outputs) predictor of encoded `rows`."""
    return rows @ effects.reshape(-1, rows.shape[1]).T


@dataclass(frozen=True, eq=False)
class PredictivePopulationPosterior:
    """Features from `copula`, and the last column from an additive model of them.

    `effects` has a block of the columns of `basis` for each output of the model.
    """

    schema: Schema
    copula: Copula
    basis: CodeBasis
    effects: NormalPosterior
    outcome: ClassOutcome | NumberOutcome

    n_draws = None
    diagnostics = Diagnostics(1.0, np.inf)  # It is in closed form.

    @property
    def target_index(self) -> int:
        """The target's position, after the features."""
        return len(self.schema.codecs) - 1

    def is_measured(self, term: Columns) -> bool:
        """Return whether `term` has at most one feature that varies."""
        return len(self._select_features(term)) <= 1

    def _select_features(self, term: Columns) -> Columns:
        codecs = self.schema.codecs
        return tuple(
            c for c in term if c != self.target_index and codecs[c].n_codes > 1
        )

    def describe_limit(self) -> str:
        """Return the sentences that say what this release cannot be used for."""
        return (
            f"The release was measured only to predict "
            f"{self.schema.codecs[-1].name!r} (marginals='target'), so it has no valid "
            "intervals for anything else. Fit a NoiseAwareSynthesizer with "
            "marginals='auto' for other analyses."
        )

    def make_sampler(
        self, columns: Columns, interactions: Sequence[Columns] | None
    ) -> Sampler:
        """Return a sampler of `columns`; see `PopulationPosterior`."""
        if interactions is not None and not interactions:  # No estimator is known.
            warn_at_caller(self.describe_limit(), UnmeasuredMarginalWarning)
        needed = [
            self._select_features(term)
            for term in interactions or ()
            if term[-1] == self.target_index and not self.is_measured(term)
        ]
        return PredictiveSampler(self, columns, UnmeasuredTerms(needed))

    def draw_point_estimate_rows(self, n_rows: int, rng: np.random.Generator) -> Values:
        """Return fresh rows under the posterior mean."""
        codes = self.copula.draw_codes(n_rows, rng, is_stratified=True)
        centre = _compute_predictor(self.basis.encode(codes), self.effects.mean)
        predictor = PredictorDraw(centre, centre)
        targets = self.outcome.draw_codes(predictor, rng.random(n_rows), None)
        columns = range(len(self.schema.codecs))
        return self.schema.decode(columns, np.vstack([codes, targets]), rng)

    def draw_subgroup_rows(
        self,
        where: Constraint,
        n_rows: int,
        is_point_estimate: bool,
        rng: np.random.Generator,
    ) -> Values:
        """Return rows that satisfy `where`; see `PopulationPosterior`."""
        return draw_filtered_rows(
            self, self.schema, where, n_rows, is_point_estimate, rng
        )


@dataclass(frozen=True, eq=False)
class PredictiveSampler:
    """Draws `columns`, with random `unmeasured` interactions; see `Sampler`."""

    posterior: PredictivePopulationPosterior
    columns: Columns
    unmeasured: UnmeasuredTerms

    def _draw_predictor(self, codes: Array, rng: np.random.Generator) -> PredictorDraw:
        posterior, rows = self.posterior, self.posterior.basis.encode(codes)
        centre = _compute_predictor(rows, posterior.effects.mean)
        drawn = _compute_predictor(rows, posterior.effects.sample(1, rng))
        if not self.unmeasured.needed:
            return PredictorDraw(centre, drawn)
        variables = self._list_variables()
        sd = np.sqrt(_INTERACTION_SHARE) * posterior.outcome.noise_sd
        for output in drawn.T:
            potential = self.unmeasured.draw(variables, rng)
            values = evaluate_potential(potential, codes.astype(np.uint16))
            output += sd * (values - values.mean()) / (values.std() or 1)
        return PredictorDraw(centre, drawn, np.sqrt(1 - _INTERACTION_SHARE))

    def _list_variables(self) -> list[Variable]:
        variables, copula = [], self.posterior.copula
        for codec, shares in zip(
            self.posterior.basis.codecs, copula.probabilities, strict=True
        ):
            values = getattr(codec, "centres", np.full(codec.n_codes, np.nan))
            variables.append(Variable(shares, values, np.isfinite(values)))
        return variables

    def draw_rows(
        self, draw_index: int, n_rows: int, rng: np.random.Generator
    ) -> Values:
        """Return fresh rows from one posterior draw."""
        posterior = self.posterior
        codes = posterior.copula.draw_codes(n_rows, rng)
        predictor = self._draw_predictor(codes, rng)
        targets = posterior.outcome.draw_codes(predictor, rng.random(n_rows), rng)
        codes = np.vstack([codes, targets])[[*self.columns]]
        return posterior.schema.decode(self.columns, codes, rng)

    def draw_counts(
        self, draw_index: int, n_rows: int, rng: np.random.Generator
    ) -> tuple[Values, Array]:
        """Return a data set as rows, and how often each occurs."""
        posterior = self.posterior
        size = max(_MIN_FEATURE_ROWS, _ROWS_PER_EFFECT * sum(posterior.basis.sizes))
        codes = posterior.copula.draw_codes(size, rng, is_stratified=True)
        predictor = self._draw_predictor(codes, rng)
        targets, shares = posterior.outcome.draw_weighted_codes(predictor, rng)
        counts = rng.multinomial(n_rows, shares.ravel() / shares.sum())
        cells = np.flatnonzero(counts)
        codes = np.vstack([codes[:, cells // shares.shape[1]], targets.ravel()[cells]])
        values = posterior.schema.decode(self.columns, codes[[*self.columns]], None)
        return values, counts[cells]
