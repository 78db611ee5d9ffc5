"""Rows from a posterior over Gaussian populations, one Gaussian for each class."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._utils.typing import Array
from ...domain.constraints import Constraint
from ...domain.containers import Values
from ...domain.levels import LevelCodec
from ...domain.numbers import NumberCodec, round_to_step
from ...domain.schema import Schema
from ...inference.problem import Columns
from ...mcmc.diagnostics import Diagnostics
from ...models import (
    GaussianBelief,
    draw_gaussians,
    update_gaussian,
)
from .._sampling import Sampler, draw_filtered_rows

_CLASS_PRIOR = 0.5  # Jeffreys' Dirichlet.
_MIN_ROWS = 2


@dataclass(frozen=True, eq=False)
class GaussianPopulationPosterior:
    """Draws of the real table's statistics, each of which updates one prior.

    Without privacy there is one draw: the statistics themselves.

    Attributes
    ----------
    schema : Schema
        Numbers, and at most one column of classes.
    prior : GaussianBelief
        The provider's prior for each class.
    counts : ndarray of shape (n_draws, n_classes)
        The rows in each class.
    means : ndarray of shape (n_draws, n_classes, n_numbers)
        Their means.
    scatters : ndarray of shape (n_draws, n_classes, n_numbers, n_numbers)
        The sums of the outer products of their deviations.
    diagnostics : Diagnostics
        Convergence diagnostics of the sampler of these statistics.
    """

    schema: Schema
    prior: GaussianBelief
    counts: Array
    means: Array
    scatters: Array
    diagnostics: Diagnostics

    @property
    def n_draws(self) -> int:
        """The number of stored draws."""
        return len(self.counts)

    @cached_property
    def numeric_columns(self) -> list[int]:
        """The indices of the numeric columns."""
        codecs = self.schema.codecs
        return [i for i, codec in enumerate(codecs) if isinstance(codec, NumberCodec)]

    def is_measured(self, term: Columns) -> bool:
        """Return whether `term` joins at most two numbers, as moments do."""
        return len(set(term).intersection(self.numeric_columns)) <= 2

    def compute_class_posterior(self, draw_index: int, label: int) -> GaussianBelief:
        """Return the posterior of one class's Gaussian, given one draw."""
        prior, count = self.prior, self.counts[draw_index, label]
        mean, scatter = self.means[draw_index, label], self.scatters[draw_index, label]
        if count < _MIN_ROWS and self.counts.shape[1] > 1:
            # Below _MIN_ROWS, use the pooled covariance as a prior with dof=1.
            counts, means = self.counts[draw_index], self.means[draw_index]
            centre = counts @ means / counts.sum()
            deviations = means - centre
            total = (
                self.scatters[draw_index].sum(axis=0)
                + (counts * deviations.T) @ deviations
            )
            if prior.dof == 0:
                prior = replace(prior, variance=total / counts.sum(), dof=1.0)
            if count == 0:
                count, mean = 1, centre
        return update_gaussian(prior, count, mean, scatter)

    def make_sampler(
        self, columns: Columns, interactions: Sequence[Columns] | None
    ) -> Sampler:
        """Return a sampler of `columns`; see `PopulationPosterior`."""
        unmeasured_terms = {
            tuple(sorted(set(term).intersection(self.numeric_columns)))
            for term in interactions or ()
            if not self.is_measured(term)
        }
        return GaussianSampler(self, columns, sorted(unmeasured_terms))

    def draw_point_estimate_rows(self, n_rows: int, rng: np.random.Generator) -> Values:
        """Return rows from the Gaussians that the mean of the statistics gives."""
        statistics = (self.counts, self.means, self.scatters)
        counts, means, scatters = (s.mean(axis=0, keepdims=True) for s in statistics)
        mean = replace(self, counts=counts, means=means, scatters=scatters)
        columns = tuple(range(len(self.schema.codecs)))
        return GaussianSampler(mean, columns, (), is_point_estimate=True).draw_rows(
            0, n_rows, rng
        )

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
class GaussianSampler:
    """Draws some columns.

    Each of `unmeasured_terms` has three or more numbers. The dependence of one on the
    product of the others was not measured, so it is drawn for each data set.
    With `is_point_estimate`, the parameters are their estimates and not draws.
    """

    posterior: GaussianPopulationPosterior
    columns: Columns
    unmeasured_terms: Sequence[Columns]
    is_point_estimate: bool = False

    def _order_columns(self, rng: np.random.Generator) -> list[int]:
        """Return the numeric columns, with the one in most unmeasured terms last."""
        numbers = [c for c in self.columns if c in self.posterior.numeric_columns]
        if not self.unmeasured_terms:
            return numbers
        term_counts = Counter(
            column for term in self.unmeasured_terms for column in term
        )
        return sorted(rng.permutation(numbers).tolist(), key=term_counts.__getitem__)

    def draw_rows(
        self, draw_index: int, n_rows: int, rng: np.random.Generator
    ) -> Values:
        """Return new rows from one posterior draw."""
        counts = self.posterior.counts[draw_index]
        labels = np.zeros(n_rows, dtype=int)
        if len(counts) > 1:
            counts = counts + _CLASS_PRIOR
            shares = (
                counts / counts.sum()
                if self.is_point_estimate
                else rng.dirichlet(counts)
            )
            labels = rng.choice(len(counts), n_rows, p=shares)
        order = self._order_columns(rng)
        numbers = np.empty((len(order), n_rows))
        for label, size in enumerate(np.bincount(labels) if order else ()):
            rows = labels == label if size < n_rows else slice(None)
            distribution = self.posterior.compute_class_posterior(draw_index, label)
            if self.is_point_estimate:
                distribution = replace(distribution, count=np.inf, dof=np.inf)
            numbers[:, rows] = self._draw_numbers(distribution, order, int(size), rng)

        values = {}
        for column in self.columns:
            codec = self.posterior.schema.codecs[column]
            if isinstance(codec, LevelCodec):
                values[codec.name] = codec.decode(labels)
            else:
                column_values = numbers[order.index(column)].clip(*codec.type.limits)
                values[codec.name] = codec.type.from_numbers(
                    round_to_step(column_values, codec.step)
                )
        return values

    def _draw_numbers(
        self,
        distribution: GaussianBelief,
        order: list[int],
        n_rows: int,
        rng: np.random.Generator,
    ) -> Array:
        """Return an array (n_numbers, n_rows) from one draw of a Gaussian."""
        means, roots = draw_gaussians(distribution, 1, rng)
        column_indices = [
            self.posterior.numeric_columns.index(column) for column in order
        ]
        root = np.linalg.qr(roots[0, column_indices].T).R.T  # Lower triangular.
        innovations = rng.standard_normal((len(column_indices), n_rows))
        products = [
            innovations[[order.index(c) for c in term if c != order[-1]]].prod(axis=0)
            for term in self.unmeasured_terms
            if order[-1] in term
        ]
        if products:
            # These are uncorrelated with all innovations, so the moments are unchanged.
            weights = rng.standard_normal(len(products) + 1)
            innovations[-1] = (
                weights / np.linalg.norm(weights) @ [innovations[-1], *products]
            )
        return means[0, column_indices, None] + root @ innovations

    def draw_counts(
        self, draw_index: int, n_rows: int, rng: np.random.Generator
    ) -> tuple[Values, Array]:
        """Return a data set as distinct rows, and how often each occurs."""
        return self.draw_rows(draw_index, n_rows, rng), np.ones(n_rows, dtype=int)
