"""The codes of a whole table."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._utils.typing import Array
from .constraints import (
    Constraint,
    check_named_levels,
    enforce_constraints,
    parse_rule,
    parse_where,
)
from .containers import Values, write_table
from .levels import LevelCodec
from .names import check_names
from .numbers import NumberCodec

type Codec = LevelCodec | NumberCodec


@dataclass(frozen=True, eq=False)
class Schema:
    """A codec for each column, and the container that tables come in.

    `rules` are the expressions in `impossible`, which are true of no decoded row.
    """

    container: str
    codecs: Sequence[Codec]
    rules: Sequence[str] = ()

    @cached_property
    def constraints(self) -> list[Constraint]:
        """The parsed `rules`."""
        types = {codec.name: codec.type for codec in self.codecs}
        return [own for text in self.rules for own in parse_rule(text, types)]

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        """The position of each column, by name."""
        return {codec.name: i for i, codec in enumerate(self.codecs)}

    def get_indices(self, role: str, names: Any) -> tuple[int, ...]:
        """Return the positions of the columns that the parameter `role` names."""
        return tuple(
            self.positions[n] for n in check_names(role, names, self.positions)
        )

    def decode(
        self,
        columns: Sequence[int],
        codes: Array,
        rng: np.random.Generator | None,
        where: Constraint | None = None,
    ) -> Values:
        """Return the values of the rows `codes`, of shape (n_columns, n_rows)."""
        codecs = (self.codecs[column] for column in columns)
        pairs = zip(codecs, codes, strict=True)
        values = {codec.name: codec.decode(row, rng) for codec, row in pairs}
        return self.enforce_rules(values, rng, where)

    def enforce_rules(
        self,
        values: Values,
        rng: np.random.Generator | None,
        where: Constraint | None = None,
    ) -> Values:
        """Return `values`, changed to satisfy `where` and the rules on its columns."""
        constraints = [*self.constraints, *filter(None, [where])]
        return enforce_constraints(
            [own for own in constraints if own.types.keys() <= values.keys()],
            self.codecs,
            values,
            rng or np.random.default_rng(0),
        )

    def parse_where(self, text: str) -> Constraint:
        """Return the constraint that the condition `text` is true."""
        constraint = parse_where(
            text, {codec.name: codec.type for codec in self.codecs}
        )
        codecs = [self.codecs[self.positions[name]] for name in constraint.types]
        check_named_levels(constraint, [c for c in codecs if isinstance(c, LevelCodec)])
        first_row = {codec.name: codec.decode(np.zeros(1, int)) for codec in codecs}
        constraint.find_violations(first_row)  # Raises the errors of types.
        return constraint

    def build_table(self, columns: Mapping[Hashable, pd.Series]) -> Any:
        """Return decoded `columns` in this schema's container."""
        types = {codec.name: codec.type for codec in self.codecs}
        return write_table(self.container, columns, types)

    def build_rule_masks(self, rule: Mapping[Hashable, Any]) -> dict[int, Array]:
        """Return the codes of each column that an impossible combination covers."""
        columns = [self.positions[name] for name in rule]
        return {
            c: self.codecs[c].match_codes(rule[self.codecs[c].name]) for c in columns
        }
