"""Which marginals to measure, and with what shares. Only public sizes enter."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import prod
from typing import Any

import numpy as np

from ..._utils.limits import MAX_CELLS, MAX_MARGINAL_COLUMNS
from ...domain.names import check_names
from ..accounting.accountant import compute_count_scale

type Columns = tuple[int, ...]


@dataclass(frozen=True)
class Workload:
    """The marginals to measure, as sorted column positions.

    Attributes
    ----------
    listed : list of tuples
        Those that the user named.
    with_target, pairs : list of tuples
        The other pairs under "auto", with the target and without it.
    singletons : list of tuples
        Columns that are in no other marginal.
    """

    listed: Sequence[Columns]
    with_target: Sequence[Columns]
    pairs: Sequence[Columns]
    singletons: Sequence[Columns]

    @classmethod
    def parse(
        cls, marginals: Any, names: Sequence[Hashable], has_target: bool
    ) -> Workload:
        """Return the workload of the `marginals` parameter."""
        entries = (
            [marginals]
            if isinstance(marginals, str) and marginals == "auto"
            else marginals
        )
        if not isinstance(entries, list | tuple | set) or not all(
            isinstance(entry, list | tuple | set) or entry == "auto"
            for entry in entries
        ):
            raise ValueError(
                "marginals must be 'auto' or a list of tuples of columns, such as "
                f"[('age', 'income'), ('sex',)], got {marginals!r}."
            )
        named = [check_names("marginals", e, names) for e in entries if e != "auto"]
        listed = sorted({tuple(sorted(map(names.index, entry))) for entry in named})
        if any(len(entry) > MAX_MARGINAL_COLUMNS for entry in listed):
            raise ValueError(
                f"marginals can join at most {MAX_MARGINAL_COLUMNS} columns; split the "
                "longest into smaller ones."
            )
        all_pairs = combinations(range(len(names)), 2) if "auto" in entries else ()
        pairs = [pair for pair in all_pairs if pair not in listed]
        target = len(names) - 1 if has_target else None
        covered = {column for entry in (*listed, *pairs) for column in entry}
        return cls(
            listed,
            [pair for pair in pairs if target in pair],
            [pair for pair in pairs if target not in pair],
            [(column,) for column in range(len(names)) if column not in covered],
        )

    @property
    def marginals(self) -> list[Columns]:
        """The marginals of all four groups."""
        return [*self.listed, *self.singletons, *self.with_target, *self.pairs]

    def add_marginals(self, marginals: Sequence[Columns]) -> Workload:
        """Return the workload that also lists those of `marginals` that it lacks."""
        measured = [set(marginal) for marginal in self.marginals]
        added = [m for m in marginals if not any({*m} <= own for own in measured)]
        covered = {column for marginal in added for column in marginal}
        singletons = [own for own in self.singletons if own[0] not in covered]
        return replace(self, listed=[*self.listed, *added], singletons=singletons)

    def drop_large_pairs(self, sizes: Sequence[int], max_cells: float) -> Workload:
        """Return the workload without its unlisted pairs of over `max_cells` cells."""
        with_target, pairs = (
            [(a, b) for a, b in group if sizes[a] * sizes[b] <= max_cells]
            for group in (self.with_target, self.pairs)
        )
        covered = {c for entry in (*self.listed, *with_target, *pairs) for c in entry}
        singletons = [(c,) for c in range(len(sizes)) if c not in covered]
        return Workload(self.listed, with_target, pairs, singletons)

    def check_size(self, sizes: Sequence[int], names: Sequence[Hashable]) -> None:
        """Raise ValueError if the marginals exceed MAX_CELLS at these `sizes`."""
        cells = {m: prod(sizes[c] for c in m) for m in self.marginals}
        if sum(cells.values()) > MAX_CELLS:
            largest = [names[c] for c in max(cells, key=cells.__getitem__)]
            raise ValueError(
                f"The marginals have {sum(cells.values()):,} cells, and the limit is "
                f"{MAX_CELLS:,}. The largest is {largest}. Group levels, drop "
                "columns, or list fewer and smaller marginals."
            )

    def allocate_shares(
        self, sizes: Sequence[int], n_rows: float, rho: float, neighbors: str
    ) -> dict[Columns, float]:
        """Split a budget. Listed marginals get equal shares; larger pairs get more."""
        given = [*self.listed, *self.singletons]
        n_pairs = len(self.with_target) + len(self.pairs)
        listed_share = (
            min(0.5, 2 * len(given) / (2 * len(given) + min(n_pairs, 12)))
            if n_pairs
            else 1.0
        )
        target_share = float(bool(self.with_target))
        if self.with_target and self.pairs:
            # The target's share rises as the other pairs' signal-to-noise ratio falls.
            scale = compute_count_scale(0.6 * rho / len(self.pairs), neighbors)
            target_share = float(
                np.interp(n_rows / max(scale, 1e-9), [15, 40], [0.9, 0.4])
            )
            target_weight = 1.5 * len(self.with_target)
            target_share = max(
                target_share, target_weight / (target_weight + len(self.pairs))
            )

        shares = {marginal: listed_share / len(given) for marginal in given}
        for pairs, share in (
            (self.with_target, target_share),
            (self.pairs, 1 - target_share),
        ):
            weights = {(a, b): np.sqrt(sizes[a] * sizes[b]) for a, b in pairs}
            per_weight = (1 - listed_share) * share / (sum(weights.values()) or 1)
            shares |= {pair: weight * per_weight for pair, weight in weights.items()}
        return shares
