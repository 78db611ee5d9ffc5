"""The guarantee of a release, and its printable statement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .guarantee import Guarantee


@dataclass(frozen=True)
class PrivacyStatement(Guarantee):
    """The guarantee of a release. Print it for a statement to publish.

    Attributes
    ----------
    epsilon, delta : float
        The guarantee. `epsilon` is infinite if there was no noise, or if
        `noise_seed` made it repeatable.
    neighbors : {"replace", "add-remove"}
        The neighbouring relation.
    rho : float
        The zCDP parameter of all the noise together.
    shares : dict
        The share of `rho` that each purpose took.
    public : tuple of str
        What was taken as public.
    notes : tuple of str
        Information lost to the noise that affects analyses.
    is_grouped : bool
        Whether the guarantee covers all rows of a group, and not one row.
    is_weighted : bool
        Whether the rows had weights.
    max_weight : float or None
        The noisy limit on the total weight of a row or a group.
    """

    rho: float = np.inf
    shares: Mapping[str, float] = field(default_factory=dict)
    public: Sequence[str] = ()
    notes: Sequence[str] = ()
    is_grouped: bool = False
    is_weighted: bool = False
    max_weight: float | None = None

    def _compose(self, later: PrivacyStatement) -> PrivacyStatement:
        """Return the guarantee of this release and a `later` one of the same table."""
        epsilon, rho, shares = self.epsilon + later.epsilon, self.rho + later.rho, {}
        if rho < np.inf:
            shares = {
                name: sum(s.rho * s.shares.get(name, 0) for s in (self, later)) / rho
                for name in {**self.shares, **later.shares}
            }
        delta = self.delta + later.delta if epsilon < np.inf else 0.0
        notes = (*self.notes, *later.notes)
        return replace(
            self, epsilon=epsilon, delta=delta, rho=rho, shares=shares, notes=notes
        )

    def _format_guarantee(self) -> str:
        text = super()._format_guarantee()
        return (
            text.replace("one row", "all rows of one group")
            if self.is_grouped
            else text
        )

    def _describe_design(self) -> list[str]:
        if not (self.is_grouped or self.is_weighted):
            return []
        lines = [
            "Synthetic rows are independent and unweighted. They stand for the "
            + "weighted " * self.is_weighted
            + "population of rows."
        ]
        if self.max_weight is not None:
            unit = "group" if self.is_grouped else "row"
            size = "weight" if self.is_weighted else "number of rows"
            lines += [f"A {unit}'s {size} was limited to {self.max_weight:.3g}."]
        if self.is_weighted and self.epsilon < np.inf:
            lines += [
                "The guarantee takes each row's weight as given: it does not cover how "
                "one person changes the weights of others."
            ]
        return lines

    def __str__(self) -> str:
        if self.epsilon < np.inf:
            lines = [f"{self._format_guarantee()} of the table given to fit."]
        elif self.shares:
            lines = ["No privacy guarantee: noise_seed made the noise repeatable."]
        else:
            lines = [
                "No privacy guarantee: epsilon is infinite, so no noise was added."
            ]
        if self.shares:
            split = ", ".join(
                f"{name} {share:.0%}" for name, share in self.shares.items()
            )
            lines += [
                f"Budget: {split}.",
                f"Taken as public: {'; '.join(self.public)}.",
            ]
        return "\n".join([*lines, *self._describe_design(), *self.notes])
