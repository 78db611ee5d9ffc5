"""Learns every column of a table."""

from collections.abc import Hashable, Mapping, Sequence

from ..._utils.progress import track_progress
from ...domain.containers import Table
from ...domain.validation.specs import ColumnSpec, LevelSpec, NumberSpec
from ..accounting.accountant import Accountant
from .budget import allocate_budgets
from .levels import learn_levels
from .numbers import learn_number, learn_range
from .result import LearnedColumn


def learn_columns(
    table: Table,
    specs: Sequence[ColumnSpec],
    accountant: Accountant,
    n_rows: float,
    delta: float,
    *,
    target: Hashable | None,
    max_levels: int,
    max_cells: Sequence[int] | Mapping[int, int] | None,
) -> list[LearnedColumn]:
    """Return the codes and the noisy histograms of each column in `specs`.

    `n_rows` is public or noisy, and `delta` is the thresholds' share of δ. The column
    `target` may spend more. `max_cells[i]` limits the range cells of number i. With
    None, numbers get a coarse histogram and no fine one.
    """
    learned = {}
    budgets = allocate_budgets(specs, accountant, n_rows, delta, target)
    for index, budget in track_progress(budgets, "Learning columns"):
        spec = specs[index]
        values = table.columns[spec.name]
        if isinstance(spec, NumberSpec):
            learned[index] = (
                learn_range(spec, values, budget)
                if max_cells is None
                else learn_number(spec, values, budget, max_cells[index])
            )
        elif isinstance(spec, LevelSpec):
            is_target = spec.name == target
            learned[index] = learn_levels(spec, values, budget, max_levels, is_target)
        else:
            learned[index] = LearnedColumn(spec, [])
    return [learned[index] for index in range(len(specs))]
