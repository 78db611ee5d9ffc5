"""The privacy level that a message or a release has."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..._utils.validation import check_fraction, check_option

_CHANGES = {
    "replace": "replacing one row",
    "add-remove": "adding or removing one row",
    "local": "any change of one person's value, even towards the collector",
}


@dataclass(frozen=True)
class Guarantee:
    """The differential privacy guarantee of a noisy message.

    Attributes
    ----------
    epsilon : float
        Infinite when there is no noise, or when a `noise_seed` made it repeatable.
    delta : float
        Zero for pure differential privacy.
    neighbors : {"replace", "add-remove", "local"}
        The neighbouring relation.
    """

    epsilon: float
    delta: float
    neighbors: str

    def __post_init__(self) -> None:
        check_option("neighbors", self.neighbors, _CHANGES)
        if not self.epsilon >= 0:
            raise ValueError(f"epsilon must not be negative, got {self.epsilon!r}.")
        if self.delta != 0:
            check_fraction("delta", self.delta)

    def __str__(self) -> str:
        if self.epsilon == np.inf:
            return "No privacy guarantee: the noise was absent or seeded."
        size = " and the number of rows" if self.neighbors == "replace" else ""
        return (
            f"{self._format_guarantee()}. The bounds{size} are taken as public, and "
            "each person as counted once."
        )

    def _format_guarantee(self) -> str:
        return (
            f"Differentially private with ε = {self.epsilon:g} and δ = "
            f"{self.delta:g}, against {_CHANGES[self.neighbors]}"
        )


def compose_parallel_guarantees(guarantees: Iterable[Guarantee]) -> Guarantee:
    """Return the guarantee of several messages about disjoint sets of records."""
    parts = list(guarantees)
    relations = {part.neighbors for part in parts}
    return Guarantee(
        max(part.epsilon for part in parts),
        max(part.delta for part in parts),
        # Local privacy implies privacy against replacing a record.
        relations.pop() if len(relations) == 1 else "replace",
    )
