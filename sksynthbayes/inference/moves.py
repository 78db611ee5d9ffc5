"""Keeps a pool representative, by resampling and Metropolis moves.

References
----------
Chopin (2002), "A sequential particle filter method for static models", Biometrika 89.
Frenkel (2004), "Speed-up of Monte Carlo simulations by sampling of rejected states",
PNAS 101.
"""

from collections.abc import Sequence
from math import prod

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from .._utils.jit import compile_kernel
from .._utils.typing import Array
from .pool import Pool, Potential, evaluate_potential, resample_systematically
from .problem import EXCLUDED, Columns, Problem

_MAX_ENUMERATED_ROWS = 2**16
# A sampled pool needs several rows for each sum that exceeds the noise, and a
# Monte Carlo error near the sampling error in what calibration does not fix.
_ROWS_PER_SUM, _ROWS_PER_REAL_ROW = 4, 1 / 8
# A point estimate has no posterior spread to dominate that error, and is solved once.
_PRECISE_ROWS_PER_REAL_ROW = 3 / 4
_POOL_SIZES = 6000, 2**16
_MIN_ROWS_PER_SUM = 1.5  # Even past that size. With fewer, relations weaken.
_LOOKUP_SIZE = 4096  # Proposal probabilities are multiples of about its inverse.
_UNIFORM_SHARE = 0.15  # Of the proposals, so that rare codes are reached.
_MIN_WALK_CODES = 16  # A number with this many ranges also takes local steps.
_MAX_LOG_ODDS = 80  # Its exponential fits in a float32.
_OVERSAMPLING = 0.5  # Rows spent on rare codes, for each row drawn by probability.
_ROWS_PER_NEIGHBOR = 6


def choose_pool_size(problem: Problem, is_precise: bool) -> int:
    """Return the number of rows in a sampled pool."""
    n_visible = int((problem.values > 2 * problem.noise_sds).sum())
    ratio = _PRECISE_ROWS_PER_REAL_ROW if is_precise else _ROWS_PER_REAL_ROW
    size = max(_ROWS_PER_SUM * n_visible, ratio * problem.n_rows)
    return int(max(np.clip(size, *_POOL_SIZES), _MIN_ROWS_PER_SUM * n_visible))


class PoolSampler:
    """Makes and refreshes the pools of one problem.

    A small domain is enumerated, and then needs no moves. Otherwise rare codes get
    more rows than their share, with smaller weights. `is_precise` enlarges the pool.
    Each sweep also moves the sets of columns in `extra_groups`.
    """

    def __init__(
        self,
        problem: Problem,
        is_precise: bool = False,
        extra_groups: Sequence[Columns] = (),
    ) -> None:
        self._problem, variables = problem, problem.variables
        self.size = choose_pool_size(problem, is_precise)
        self.is_exact = prod(v.size for v in variables) <= _MAX_ENUMERATED_ROWS
        # How much the pool's Monte Carlo error inflates a sampling variance.
        self.inflation = 1.0 if self.is_exact else 1 + problem.n_rows / self.size
        self.capacity = np.inf if self.is_exact else self.size / _ROWS_PER_SUM
        self._rules = [rule.term for rule in problem.rules]
        self._groups = [*_group_columns(problem), *extra_groups]
        n_ranges = [int(v.is_range.sum()) for v in variables]
        self._n_ordered = [n * (n >= _MIN_WALK_CODES) for n in n_ranges]
        self._lookups, self._proposals, self._oversampling = [], [], []
        for v in variables:
            shares = (1 - _UNIFORM_SHARE) * v.probabilities + _UNIFORM_SHARE / v.size
            counts = np.ceil(_LOOKUP_SIZE * shares).astype(int)
            self._lookups.append(np.repeat(np.arange(v.size, dtype=np.uint16), counts))
            self._proposals.append(counts / counts.sum())
            expected = v.size * (v.probabilities + 1 / problem.n_rows)
            self._oversampling.append(_OVERSAMPLING / len(variables) / expected)

    def _compute_oversampling(self, codes: Array) -> Array:
        return sum(map(np.take, self._oversampling, codes, strict=True), np.ones(1))

    def draw_base_pool(self, rng: np.random.Generator) -> Pool:
        """Return a pool of the base measure, without the rows that break a rule."""
        problem = self._problem
        base: Potential = [(problem.features, problem.base_coefficients)]
        if self.is_exact:
            shape = [v.size for v in problem.variables]
            codes = np.indices(shape, np.uint16).reshape(len(shape), -1)
            codes = codes[:, evaluate_potential(self._rules, codes) > EXCLUDED / 2]
            self._require_rows(codes.shape[1])
            weights = np.full(codes.shape[1], problem.n_rows / codes.shape[1])
            log_ratios = evaluate_potential([*base, *self._rules], codes)
            return Pool(codes, weights).reweight(log_ratios)
        size = self.size
        draws = [rng.choice(v.size, size, p=v.probabilities) for v in problem.variables]
        pool = Pool(np.array(draws, np.uint16), np.full(size, problem.n_rows / size))
        for count, rule in enumerate(self._rules, 1):
            log_ratios = evaluate_potential([rule], pool.codes)
            self._require_rows(int((log_ratios > EXCLUDED / 2).sum()))
            potential = [*base, *self._rules[:count]]
            pool = self._resample_and_move(pool.reweight(log_ratios), potential, 1, rng)
        return self.refresh_pool(pool, base, 1, rng)

    @staticmethod
    def _require_rows(n_possible: int) -> None:
        if not n_possible:
            raise ValueError(
                "The rules in impossible exclude nearly every row of the published "
                "domain. Remove a rule, or declare the levels of its columns."
            )

    def refresh_pool(
        self,
        pool: Pool,
        potential: Potential,
        n_sweeps: int,
        rng: np.random.Generator,
    ) -> Pool:
        """Resample `pool`, and move its rows under `potential` and the rules.

        An enumerated pool is returned as it is.
        """
        if self.is_exact:
            return pool
        potential = [*potential, *self._rules]
        pool = self._resample_and_move(pool, potential, n_sweeps, rng)
        return self._add_neighbors(pool, potential, rng)

    def _add_neighbors(
        self, pool: Pool, potential: Potential, rng: np.random.Generator
    ) -> Pool:
        """Share some rows' weights with a random neighbour, by Barker's rule.

        This keeps the distribution (Frenkel, 2004), and puts light rows in its
        empty regions. A step that would fill those regions then shows in the weights.
        """
        rows = np.arange(0, len(pool.weights), _ROWS_PER_NEIGHBOR)
        sizes = np.array([variable.size for variable in self._problem.variables])
        columns = rng.integers(len(sizes), size=len(rows))
        neighbors = pool.codes[:, rows]
        neighbors[columns, np.arange(len(rows))] = rng.integers(sizes[columns])
        both = np.concatenate([pool.codes[:, rows], neighbors], axis=1)
        before, after = np.split(evaluate_potential(potential, both), 2)
        weights = np.r_[pool.weights, pool.weights[rows] * expit(after - before)]
        weights[rows] *= expit(before - after)
        return Pool(np.concatenate([pool.codes, neighbors], axis=1), weights)

    def _resample_and_move(
        self,
        pool: Pool,
        potential: Potential,
        n_sweeps: int,
        rng: np.random.Generator,
    ) -> Pool:
        oversampled = pool.weights * self._compute_oversampling(pool.codes)
        codes = pool.codes.take(
            resample_systematically(oversampled, self.size, rng), axis=1
        )
        oversampling = self._compute_oversampling(codes)
        groups = self._groups * n_sweeps
        self._run_moves(codes, potential, oversampling, True, groups, rng)
        return Pool(codes, pool.weights.sum() / (1 / oversampling).sum() / oversampling)

    def move_rows(
        self,
        codes: Array,
        potential: Potential,
        n_sweeps: int,
        rng: np.random.Generator,
    ) -> None:
        """Separate copies of unweighted rows in place, under `potential` and the rules.

        Columns move singly. Joint moves are not needed for that, and would carry the
        rows further from the pool's calibrated sums.
        """
        groups = [group for group in self._groups if len(group) == 1] * n_sweeps
        potential = [*potential, *self._rules]
        self._run_moves(codes, potential, np.ones(codes.shape[1]), False, groups, rng)

    def _run_moves(
        self,
        codes: Array,
        potential: Potential,
        oversampling: Array,
        is_oversampled: bool,
        groups: Sequence[Columns],
        rng: np.random.Generator,
    ) -> None:
        parts = [(features.bind(codes), own) for features, own in potential]
        for group in groups:
            old = codes[[*group]]
            new, odds = np.empty_like(old), np.ones(len(oversampling))
            proposed_oversampling = oversampling.copy()
            for k, c in enumerate(group):
                bits = rng.bit_generator.random_raw(len(oversampling))
                proposal = self._lookups[c], self._proposals[c], self._n_ordered[c]
                own = self._oversampling[c] * is_oversampled
                _propose_codes(
                    *proposal, own, bits, old[k], new[k], odds, proposed_oversampling
                )
            changes = sum(d.propose_move(own, group, old, new) for d, own in parts)
            odds *= np.exp(np.minimum(changes, _MAX_LOG_ODDS, dtype=np.float32))
            _revert_rejected(
                rng.random(len(odds)),
                odds,
                old,
                new,
                oversampling,
                proposed_oversampling,
            )
            for design, _ in parts:
                design.accept_move(group, old, new)
            codes[[*group]] = new


@compile_kernel
def _propose_codes(
    lookup: Array,
    probabilities: Array,
    n_ordered: int,
    code_oversampling: Array,
    bits: Array,
    old: Array,
    new: Array,
    odds: Array,
    oversampling: Array,
) -> None:
    """Fill `new` from 64 random `bits` a row; update `odds` and `oversampling`."""
    for i in range(len(old)):
        low, high = np.int64(bits[i] & 0xFFFFFFFF), np.int64(bits[i] >> 32)
        if n_ordered and high % 3 == 0:
            # A symmetric step, of up to a quarter of the codes and mostly shorter.
            length = 1 + (low * (n_ordered // 4) >> (32 + (high >> 8) % 4))
            code = old[i] + length * (1 - (high >> 16 & 2))
            new[i] = code if old[i] < n_ordered and 0 <= code < n_ordered else old[i]
        else:
            new[i] = lookup[np.uint64(low * len(lookup) >> 32)]
            odds[i] *= probabilities[old[i]] / probabilities[new[i]]
        oversampling[i] += code_oversampling[new[i]] - code_oversampling[old[i]]


@compile_kernel
def _revert_rejected(
    uniforms: Array,
    odds: Array,
    old: Array,
    new: Array,
    oversampling: Array,
    proposed: Array,
) -> None:
    """Apply the Metropolis test, with its result in `new` and `oversampling`."""
    for j in range(len(old)):
        for i in range(len(odds)):
            is_accepted = uniforms[i] * oversampling[i] < odds[i] * proposed[i]
            new[j, i] = new[j, i] if is_accepted else old[j, i]
    for i in range(len(odds)):
        is_accepted = uniforms[i] * oversampling[i] < odds[i] * proposed[i]
        oversampling[i] = proposed[i] if is_accepted else oversampling[i]


def _group_columns(problem: Problem) -> list[Columns]:
    """Return what moves as one: each column, and those that rules tie together."""
    groups = [(c,) for c, variable in enumerate(problem.variables) if variable.size > 1]
    links = np.zeros(2 * [len(problem.variables)], bool)
    for rule in problem.rules:
        links[np.ix_([*rule.bins], [*rule.bins])] = True
    labels = connected_components(links)[1]
    tied: Sequence[Columns] = [
        tuple(columns)
        for rule in problem.rules
        for columns in (
            sorted(rule.bins),
            np.flatnonzero(labels == labels[min(rule.bins)]).tolist(),
        )
    ]
    return list(dict.fromkeys([*groups, *tied]))
