"""Conditions that sampled rows satisfy: the rules in `impossible`, and `where`."""

from .checks import check_named_levels, check_rule
from .constraint import Constraint, parse_rule, parse_where
from .enforcement import enforce_constraints
from .tabulation import tabulate_constraint

__all__ = [
    "Constraint",
    "check_named_levels",
    "check_rule",
    "enforce_constraints",
    "parse_rule",
    "parse_where",
    "tabulate_constraint",
]
