"""A limit on the privacy loss of several fits."""

import os
import sqlite3
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from math import exp, fsum
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..._utils.files import PathLike
from ..._utils.validation import check_fraction, check_option, check_positive
from ...exceptions import BudgetExceededError
from ..noise import Noise

_ROUNDING = 1 + 1e-12
_MAX_EXPONENT = 700  # exp overflows near 710.
_CONVERSION_NOTE = (
    " Together with neighbors='replace', each fit with neighbors='add-remove' costs "
    "twice its epsilon."
)


class _Loss(NamedTuple):
    """A privacy loss, and the neighbouring relation under which it holds."""

    epsilon: float
    delta: float
    neighbors: str | None


def _read_charges(ledger: sqlite3.Connection) -> list[_Loss]:
    rows = ledger.execute("SELECT epsilon, delta, neighbors FROM fits")
    return [_Loss(*row) for row in rows]


def _convert_to_replace(loss: _Loss) -> _Loss:
    """Apply group privacy: a replacement is one removal and one addition."""
    if loss.neighbors != "add-remove":
        return loss
    factor = 1 + exp(min(loss.epsilon, _MAX_EXPONENT))
    return _Loss(2 * loss.epsilon, factor * loss.delta, "replace")


def _compose_losses(losses: list[_Loss]) -> _Loss:
    """Sum losses under one relation.

    A "replace" release publishes the row count, so it has no "add-remove" guarantee.
    """
    relations = {loss.neighbors for loss in losses} - {None}
    if "replace" in relations:
        losses, relations = [*map(_convert_to_replace, losses)], {"replace"}
    return _Loss(
        fsum(loss.epsilon for loss in losses),
        fsum(loss.delta for loss in losses),
        next(iter(relations), None),
    )


class PrivacyBudget:
    """A limit on the sum of ε, and of δ, over all fits that are given it.

    Copies, clones, threads and worker processes on this machine all write to one
    ledger. A fit is charged in full before it draws any noise. One with a
    `noise_seed` has no guarantee, and is rejected.

    The totals hold under "add-remove" while no fit has used "replace". From then on
    they hold under "replace", where an "add-remove" fit costs 2ε and (1 + e^ε)δ.

    Parameters
    ----------
    epsilon : float
        The limit on ε.
    delta : float, default=1e-6
        The limit on δ.
    path : str, path-like or None, default=None
        A file that keeps the ledger between runs. By default the ledger ends with
        this object.

    Examples
    --------
    >>> from sksynthbayes import NoiseAwareSynthesizer, PrivacyBudget
    >>> budget = PrivacyBudget(epsilon=1.5)
    >>> _ = NoiseAwareSynthesizer(1.0, budget=budget).fit([[True], [False]] * 100)
    >>> budget.remaining_epsilon
    0.5
    """

    def __init__(
        self, epsilon: float, delta: float = 1e-6, *, path: PathLike | None = None
    ) -> None:
        self.epsilon = check_positive("epsilon", epsilon)
        self.delta = check_fraction("delta", delta)
        if path is None:
            handle, path = tempfile.mkstemp(suffix=".budget")
            os.close(handle)
            weakref.finalize(self, _remove_ledger, path, os.getpid())
        self.path = Path(path).resolve()
        with self._open_ledger(create=True) as ledger:
            ledger.execute("CREATE TABLE IF NOT EXISTS fits (epsilon REAL, delta REAL)")
            # Ledgers of version 0.1.0 lack this column; their rows get NULL.
            columns = ledger.execute("SELECT name FROM pragma_table_info('fits')")
            if ("neighbors",) not in columns.fetchall():
                ledger.execute("ALTER TABLE fits ADD COLUMN neighbors TEXT")

    @contextmanager
    def _open_ledger(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        """Open the ledger, locked against every other thread and process."""
        try:
            if not create:
                self.path.stat()  # SQLite would create a missing file.
            # A filename, as SQLite rejects the authority in the URI of a UNC path.
            with closing(sqlite3.connect(self.path, timeout=60)) as ledger, ledger:
                ledger.execute("BEGIN IMMEDIATE")
                yield ledger
        except (OSError, sqlite3.Error) as error:
            raise BudgetExceededError(
                f"The budget's ledger {str(self.path)!r} cannot be used ({error}), so "
                "nothing can be charged. To use a budget in a later run or on another "
                "machine, give PrivacyBudget a path that they share."
            ) from error

    def _read_totals(self) -> _Loss:
        with self._open_ledger() as ledger:
            return _compose_losses(_read_charges(ledger))

    @property
    def spent_epsilon(self) -> float:
        """The ε of all fits so far."""
        return self._read_totals().epsilon

    @property
    def spent_delta(self) -> float:
        """The δ of all fits so far."""
        return self._read_totals().delta

    @property
    def neighbors(self) -> str | None:
        """The relation under which the totals hold; None if no charge named one."""
        return self._read_totals().neighbors

    @property
    def remaining_epsilon(self) -> float:
        """The unspent ε."""
        return max(self.epsilon - self.spent_epsilon, 0.0)

    def charge(
        self, epsilon: float, delta: float = 0.0, *, neighbors: str | None = None
    ) -> None:
        """Record a release, such as one made by another library.

        Parameters
        ----------
        epsilon, delta : float
            Its privacy loss.
        neighbors : {"replace", "add-remove"} or None, default=None
            The relation under which that loss holds. With None it is added as it is,
            so it must hold under the relation of the totals.

        Raises
        ------
        BudgetExceededError
            If the total would exceed a limit. Nothing is recorded then.
        """
        delta = check_fraction("delta", delta) if delta else 0.0
        if epsilon != 0 or not delta:  # Gaussian noise with a small mu has ε = 0.
            epsilon = check_positive("epsilon", epsilon, allow_inf=True)
        if neighbors is not None:
            check_option("neighbors", neighbors, ("replace", "add-remove"))
        loss = _Loss(epsilon, delta, neighbors)
        with self._open_ledger() as ledger:
            charges = _read_charges(ledger)
            spent, total = _compose_losses(charges), _compose_losses([*charges, loss])
            if (
                total.epsilon > self.epsilon * _ROUNDING
                or total.delta > self.delta * _ROUNDING
            ):
                is_mixed = {neighbors, spent.neighbors} == {"replace", "add-remove"}
                raise BudgetExceededError(
                    f"This fit needs epsilon={total.epsilon - spent.epsilon:g} and "
                    f"delta={total.delta - spent.delta:g}, but the "
                    f"budget has {max(self.epsilon - spent.epsilon, 0):g} and "
                    f"{max(self.delta - spent.delta, 0):g} left. Lower them, or reuse "
                    "an earlier fit's release_, which is free."
                    + _CONVERSION_NOTE
                    * is_mixed
                )
            ledger.execute("INSERT INTO fits VALUES (?, ?, ?)", loss)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __repr__(self) -> str:
        return f"PrivacyBudget(epsilon={self.epsilon:g}, delta={self.delta:g})"


def check_budget(budget: Any) -> PrivacyBudget | None:
    """Return an estimator's `budget` parameter, if it is a budget or None."""
    if not isinstance(budget, PrivacyBudget | None):
        raise ValueError(f"budget must be a PrivacyBudget or None, got {budget!r}.")
    return budget


def charge_budget(
    budget: PrivacyBudget | None,
    noise: Noise,
    epsilon: float,
    delta: float,
    neighbors: str,
) -> None:
    """Charge `budget`, if there is one, for a release that will draw from `noise`."""
    if budget is None:
        return
    if not noise.is_secret:
        raise BudgetExceededError(
            "A release with noise_seed has no privacy guarantee, so no budget covers "
            "it. Set noise_seed=None, or budget=None for public data."
        )
    budget.charge(epsilon, delta, neighbors=neighbors)


def _remove_ledger(path: PathLike, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # A forked worker must not delete it.
        Path(path).unlink(missing_ok=True)
