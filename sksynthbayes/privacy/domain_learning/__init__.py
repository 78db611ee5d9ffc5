"""Learns the undeclared part of a table's domain, out of the fit's budget.

Every access to the rows is a count or a histogram whose bins follow from public
settings and earlier noisy outputs. `budget.ColumnBudget` adds all the noise.
"""

from .budget import check_feasible, uses_thresholds
from .columns import learn_columns
from .result import LearnedColumn

__all__ = ["LearnedColumn", "check_feasible", "learn_columns", "uses_thresholds"]
