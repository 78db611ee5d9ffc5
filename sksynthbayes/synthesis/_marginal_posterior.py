"""The posterior of a release of noisy sums, which the engine solves on demand."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._utils.messages import warn_at_caller
from .._utils.progress import make_progress_bar
from .._utils.threads import limit_threads
from .._utils.typing import Array
from ..domain.constraints import Constraint, tabulate_constraint
from ..domain.containers import Values
from ..domain.schema import Schema
from ..exceptions import NoiseDominatesWarning
from ..inference.centre import CentreSolver
from ..inference.features import BATCH_SIZE
from ..inference.moves import PoolSampler, choose_pool_size
from ..inference.pool import Pool, merge_duplicates
from ..inference.posterior import Draw, Population, Posterior
from ..inference.problem import Columns, Rule
from ..inference.rows import draw_rows
from ..inference.scope import restrict_problem, select_scope
from ..inference.subgroup import restrict_population
from ..inference.unmeasured import UnmeasuredTerms
from ..mcmc.diagnostics import Diagnostics
from ..privacy.mechanisms.marginals import Measurement
from ._bootstrap_posterior import draw_pool_counts
from ._evidence import Evidence
from ._sampling import Sampler, spawn_dataset_seeds

_MAX_CACHED_POSTERIORS = 2
_MIN_CONSTRAINED_ROWS = 64  # A row that cannot be made valid is replaced by another.


@dataclass(frozen=True, eq=False)
class PosteriorSampler:
    """Decodes `columns`, which are the posterior's columns `indices`; see `Sampler`."""

    schema: Schema
    columns: Columns
    indices: list[int]
    posterior: Posterior
    unmeasured: UnmeasuredTerms
    _batches: dict[int, list[Draw]] = field(default_factory=dict)

    def draw_population(self, draw_index: int, rng: np.random.Generator) -> Population:
        """Return the population of one posterior draw."""
        seed, index = divmod(draw_index, BATCH_SIZE)
        if (batch := self._batches.get(seed)) is None:
            own = np.random.default_rng(seed)
            batch = self.posterior.start_draws(self.unmeasured, own)
            self._batches.clear()
            self._batches[seed] = batch
        return self.posterior.finish_draw(batch[index], rng)

    def draw_rows(
        self, draw_index: int, n_rows: int, rng: np.random.Generator
    ) -> Values:
        """Return fresh rows from one posterior draw."""
        with limit_threads(1):
            population = self.draw_population(draw_index, rng)
        return self.decode_population(population, n_rows, rng)

    def decode_population(
        self,
        population: Population,
        n_rows: int,
        rng: np.random.Generator,
        where: Constraint | None = None,
        is_balanced: bool = False,
    ) -> Values:
        """Return fresh rows of `population`, which was restricted to `where`."""
        size = (
            max(n_rows, _MIN_CONSTRAINED_ROWS) if self.schema.rules or where else n_rows
        )
        with limit_threads(1):
            codes = draw_rows(self.posterior, population, size, rng, is_balanced)
        values = self.schema.decode(self.columns, codes[self.indices], rng, where)
        return {name: column[:n_rows] for name, column in values.items()}

    def draw_counts(
        self, draw_index: int, n_rows: int, rng: np.random.Generator
    ) -> tuple[Values, Array]:
        """Return a data set as distinct rows, and how often each occurs."""
        with limit_threads(1):
            pool = self.draw_population(draw_index, rng).pool
        pool = Pool(pool.codes[self.indices], pool.weights)
        return draw_pool_counts(self.schema, self.columns, pool, n_rows, rng)


class MarginalPopulationPosterior:
    """The posterior given `measurements`, which is solved at its first use.

    `rules` are the masks of impossible combinations; the schema has the expressions.
    `n_threads` and `verbose` apply to that solve.
    """

    n_draws = None

    def __init__(
        self,
        schema: Schema,
        measurements: Sequence[Measurement],
        rules: Sequence[Mapping[int, Array]],
        public_n_rows: int | None,
        n_threads: int = 1,
        verbose: int = 0,
    ) -> None:
        self.schema, self.measurements = schema, measurements
        self.rules, self.public_n_rows = rules, public_n_rows
        self._n_threads, self._verbose = n_threads, verbose
        self.evidence = Evidence(schema, measurements, public_n_rows)
        self._all_columns = tuple(range(len(schema.codecs)))
        self._posteriors: dict[tuple[Columns, bool], tuple[Posterior, Columns]] = {}

    def __reduce__(self) -> tuple[object, ...]:
        state = self.rules, self.public_n_rows, self._n_threads, self._verbose
        return type(self), (self.schema, self.measurements, *state)  # Without caches.

    def add_measurements(
        self, measurements: Sequence[Measurement]
    ) -> MarginalPopulationPosterior:
        """Return a new posterior, given `measurements` as well."""
        state = self.rules, self.public_n_rows, self._n_threads, self._verbose
        return type(self)(self.schema, [*self.measurements, *measurements], *state)

    @cached_property
    def _engine_rules(self) -> list[Rule]:
        codecs = self.schema.codecs
        tables = (tabulate_constraint(own, codecs) for own in self.schema.constraints)
        return [*map(Rule.from_masks, self.rules), *(Rule(*table) for table in tables)]

    def _find_solved(
        self, scope: Columns, is_precise: bool
    ) -> tuple[Posterior, Columns] | None:
        """Return a cached posterior of `scope`, if it has the requested pool."""
        for (own_scope, _), (posterior, held) in self._posteriors.items():
            size = choose_pool_size(posterior.problem, is_precise)
            sampler = posterior.sampler
            if own_scope == scope and (sampler.is_exact or sampler.size == size):
                return posterior, held
        return None

    def _solve_posterior(
        self, columns: Columns, is_precise: bool = False
    ) -> tuple[Posterior, Columns]:
        """Return a posterior that covers `columns`, and the columns that it has."""
        evidence, rules = self.evidence, self._engine_rules
        scope = select_scope(evidence.sums, rules, columns, len(self._all_columns))
        if (solved := self._find_solved(scope, is_precise)) is None:
            problem, held = restrict_problem(
                evidence.variables, evidence.sums, rules, evidence.n_rows, scope
            )
            # The pool is a numerical device: a fixed seed makes it the same each time.
            with (
                limit_threads(self._n_threads),
                make_progress_bar("Solving the posterior", self._verbose) as bar,
            ):
                rng = np.random.default_rng(0)
                solved = Posterior(problem, rng, bar.update, is_precise), held
            if not (diagnostics := solved[0].diagnostics).converged:
                warnings.warn(
                    "The posterior misses a measurement by "
                    f"{diagnostics.max_misfit:.1f} times what its noise explains, so "
                    "intervals may be wrong. check_model names the columns.",
                    ConvergenceWarning,
                    stacklevel=2,
                )
            recent = [*self._posteriors.items(), ((scope, is_precise), solved)]
            self._posteriors = dict(recent[-_MAX_CACHED_POSTERIORS:])
        return solved

    def approximate_centre(self, columns: Columns) -> Pool:
        """Return weighted rows of `columns`, from a fast and rough fit."""
        evidence = self.evidence
        problem, held = restrict_problem(
            evidence.variables,
            evidence.sums,
            self._engine_rules,
            evidence.n_rows,
            columns,
        )
        solver = CentreSolver(problem, PoolSampler(problem), np.random.default_rng(0))
        pool = solver.approximate()
        rows = np.flatnonzero(pool.weights)
        codes = pool.codes[np.ix_([*map(held.index, columns)], rows)]
        return merge_duplicates(codes, pool.weights[rows])

    @property
    def diagnostics(self) -> Diagnostics:
        """How well the posterior of all columns was solved."""
        return self._solve_posterior(self._all_columns)[0].diagnostics

    def is_measured(self, term: Columns) -> bool:
        """Return whether the joint behaviour of these sorted columns was measured."""
        return self.evidence.is_measured(term)

    def make_sampler(
        self, columns: Columns, interactions: Sequence[Columns] | None
    ) -> Sampler:
        """Return a sampler of `columns`; see `PopulationPosterior`."""
        posterior, held = self._solve_posterior(columns)
        varying = sorted(c for c in columns if self.schema.codecs[c].n_codes > 1)
        groups = [
            interactions or (),
            combinations(varying, 2),
            combinations(varying, 3),
        ]
        unknown = [
            [
                tuple(held.index(c) for c in term if c in varying)
                for term in terms
                if not self.is_measured(term)
            ]
            for terms in (groups if interactions is not None else ())
        ]
        indices = [*map(held.index, columns)]
        return PosteriorSampler(
            self.schema, columns, indices, posterior, UnmeasuredTerms(*unknown)
        )

    def _make_full_sampler(self, is_precise: bool) -> PosteriorSampler:
        columns = self._all_columns
        posterior = self._solve_posterior(columns, is_precise)[0]
        return PosteriorSampler(
            self.schema, columns, [*columns], posterior, UnmeasuredTerms()
        )

    def draw_point_estimate_rows(self, n_rows: int, rng: np.random.Generator) -> Values:
        """Return fresh rows from the posterior's centre."""
        sampler = self._make_full_sampler(is_precise=True)
        mode = sampler.posterior.mode
        return sampler.decode_population(mode, n_rows, rng, is_balanced=True)

    def draw_subgroup_rows(
        self,
        where: Constraint,
        n_rows: int,
        is_point_estimate: bool,
        rng: np.random.Generator,
    ) -> Values:
        """Return fresh rows that satisfy `where`; see `PopulationPosterior`."""
        condition = Rule(*tabulate_constraint(where, self.schema.codecs))
        sampler = self._make_full_sampler(is_point_estimate)
        posterior = sampler.posterior
        with limit_threads(1):
            population = posterior.mode
            if not is_point_estimate:
                (seed,) = spawn_dataset_seeds(1, None, rng)
                population = sampler.draw_population(seed.draw_index, rng)
            subgroup = restrict_population(posterior, population, condition, rng)
        if subgroup is None:
            raise where.build_empty_error()
        values = sampler.decode_population(
            subgroup, n_rows, rng, where, is_point_estimate
        )
        size, problem = subgroup.pool.weights.sum(), posterior.problem
        noise_sd = problem.n_rows * problem.min_shares[[*condition.bins]].max()
        if size < noise_sd:
            warn_at_caller(
                f"where={where.expression.text!r} selects about {size:.2g} real rows, "
                f"and the noise sd of a count is {noise_sd:.0f}. The subgroup may not "
                "exist, and its rows mostly follow from other groups. Widen it.",
                NoiseDominatesWarning,
            )
        return values
