"""Combinations of values that are declared never to occur."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.limits import MAX_LEARNED_LEVELS
from ..._utils.typing import Array
from ..canonical import canonicalize_level
from ..constraints import Constraint, check_named_levels, check_rule, parse_rule
from ..containers import Table
from ..declarations import Numeric, convert_to_list
from ..levels import LevelCodec, factorize_levels
from ..matching import get_match_key
from ..names import check_names
from ..numbers import convert_bounds
from .specs import ColumnSpec, LevelSpec, NumberSpec

type ImpossibleRule = Mapping[Hashable, Any] | str


def check_impossible(
    rules: Any, table: Table, specs: Sequence[ColumnSpec]
) -> tuple[list[ImpossibleRule], list[ColumnSpec]]:
    """Return the rules, and specs whose cells will respect their ranges."""
    if rules is None or isinstance(rules, Mapping | str):
        rules = [] if rules is None else [rules]
    if not isinstance(rules, Sequence) or not all(
        isinstance(rule, Mapping | str) for rule in rules
    ):
        raise ValueError(
            "impossible must be a list of expressions, or of dicts from column names "
            "to values, such as ['left < hired', {'sex': 'M', 'pregnant': True}]."
        )
    by_name = {spec.name: spec for spec in specs}
    for rule in rules:
        if isinstance(rule, str):
            for constraint in parse_rule(rule, {s.name: s.type for s in specs}):
                _apply_constraint(constraint, table, by_name)
        else:
            _apply_combination(rule, table, by_name)
    return list(rules), list(by_name.values())


def _apply_combination(
    rule: Mapping[Hashable, Any], table: Table, specs: dict[Hashable, ColumnSpec]
) -> None:
    """Check the rows against `rule`, and update the `specs` of its columns."""
    check_names("impossible", rule, specs)
    is_violated = np.ones(table.n_rows, dtype=bool)
    for name, selection in rule.items():
        spec, values = specs[name], table.columns[name]
        if isinstance(spec, NumberSpec):
            specs[name], matches = _apply_to_numbers(spec, selection, values)
        else:
            specs[name], matches = _apply_to_levels(spec, selection, values)
        is_violated &= matches
    if is_violated.any():
        raise ValueError(
            f"Some rows have the combination of {[*rule]} that is declared "
            "impossible. Correct or drop those rows, or remove the rule."
        )


def _apply_constraint(
    constraint: Constraint, table: Table, specs: dict[Hashable, ColumnSpec]
) -> None:
    """Check the rows against `constraint`, and update the `specs` of its columns."""
    own = [specs[name] for name in constraint.types]
    values = {
        spec.name: _read_as_sampled(spec, table.columns[spec.name]) for spec in own
    }
    check_named_levels(constraint, [s for s in own if isinstance(s, LevelCodec)])
    is_violated = constraint.find_violations(values)
    level_counts = {
        spec.name: spec.n_codes if isinstance(spec, LevelCodec) else MAX_LEARNED_LEVELS
        for spec in own
        if not isinstance(spec, NumberSpec)
    }
    check_rule(constraint, level_counts)
    if is_violated.any():
        raise ValueError(
            f"Some rows satisfy {constraint.expression.text!r}, which is declared "
            "impossible. A rule states what never occurs. Correct or drop those rows, "
            "or change the rule."
        )
    for spec in own:
        specs[spec.name] = _add_literals(spec, constraint)


def _read_as_sampled(spec: ColumnSpec, values: pd.Series) -> pd.Series:
    """Return `values` with the spelling, the pooling and the order of samples."""
    if isinstance(spec, LevelCodec):
        return spec.decode(spec.encode(values))
    if isinstance(spec, NumberSpec):
        is_category = isinstance(values.dtype, pd.CategoricalDtype)
        return values.astype(object) if is_category else values
    # Learned levels may not be published, so their order cannot be used.
    indices, levels = factorize_levels(values)
    return pd.Series(levels, dtype=object).take(indices)


def _add_literals(spec: ColumnSpec, constraint: Constraint) -> ColumnSpec:
    """Return `spec`, with the values that `constraint` compares its column with."""
    literals = constraint.list_literals(spec.name)
    if isinstance(spec, LevelSpec):
        named = (value for value, side in literals if not side)
        return replace(spec, named=(*spec.named, *named))
    if isinstance(spec, LevelCodec):
        return spec
    numbers = constraint.convert_literals(spec.name)
    sides = np.array([side for _, side in literals], int)
    points = numbers[(sides == 0) & spec.is_admissible(numbers)]
    cuts = zip(numbers[sides != 0].tolist(), sides[sides != 0].tolist(), strict=True)
    return replace(
        spec,
        point_masses=np.union1d(spec.point_masses, points),
        cuts=[*spec.cuts, *cuts],
    )


def _apply_to_numbers(
    spec: NumberSpec, selection: Any, values: pd.Series
) -> tuple[ColumnSpec, Array]:
    """Return the request with any new edges, and the rows that `selection` covers."""
    numbers = spec.type.to_numbers(values)
    try:
        if isinstance(selection, Numeric):
            low, high = convert_bounds(selection, spec.type)
            if low > high:
                raise ValueError("low must not exceed high.")
            cuts = [*spec.cuts, (low, -1), (high, 1)]
            return replace(spec, cuts=cuts), (numbers >= low) & (numbers <= high)
        points = spec.type.convert_declared_values(convert_to_list(selection))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"impossible gives {selection!r} for the column {spec.name!r}, which "
            f"holds {spec.type.kind} values: {error}"
        ) from None
    masses = np.union1d(spec.point_masses, points[spec.is_admissible(points)])
    matches = np.isin(numbers, points) | (np.isnan(numbers) & np.isnan(points).any())
    return replace(spec, point_masses=masses), matches


def _apply_to_levels(
    spec: LevelCodec | LevelSpec, selection: Any, values: pd.Series
) -> tuple[ColumnSpec, Array]:
    """Return the request, and the rows that `selection` covers."""
    listed = convert_to_list(selection)
    for level in listed:
        if isinstance(level, Numeric) or (
            isinstance(spec, LevelCodec) and not spec.match_codes([level]).any()
        ):
            raise ValueError(
                f"impossible gives {level!r} for the column {spec.name!r}, which is "
                "not one of its levels. Correct it, or declare it in domain."
            )
    if isinstance(spec, LevelCodec):
        return spec, spec.match_codes(listed)[spec.encode(values)]
    positions, found = factorize_levels(values)
    keys = [*map(get_match_key, listed)]
    matches = np.array([get_match_key(value) in keys for value in found])[positions]
    named = (*spec.named, *map(canonicalize_level, listed))
    return replace(spec, named=named), matches
