"""The data holder's side of a noisy statistic, and its two messages."""

import os
import threading
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from ..._utils.typing import Array, Seed
from ..._utils.validation import check_count, check_fraction, check_positive, make_rng
from ...privacy.accounting.budget import PrivacyBudget, charge_budget, check_budget
from ...privacy.accounting.guarantee import Guarantee
from ...privacy.mechanisms.private_values import check_private_column
from ...privacy.mechanisms.statistics import Mechanism, StatisticSpec
from ...privacy.noise import Noise
from .._messages import Message, check_finite_array


@dataclass(frozen=True)
class Statistic(StatisticSpec, Message):
    """A statistic to release: the analyst's message to the data holder.

    Each record is clipped to `bounds`, made absolute if `absolute`, and raised to
    `power`. The results are then aggregated, and noise is added.

    Parameters
    ----------
    bounds : (low, high)
        Public bounds on a record. Inference allows for the clipping, so tight
        bounds cause no bias.
    power : float, default=1.0
        A positive exponent.
    absolute : bool, default=False
        Whether to drop the sign of a record.
    aggregate : {"mean", "median", "max", "each"}, default="mean"
        "each" adds noise to every record, which is local privacy. The median of
        an even number of records is the lower middle one.
    noise : {"laplace", "gaussian", "randomized-response"}, default="laplace"
        A median or maximum takes Laplace noise only, and randomised response
        needs ``aggregate="each"``.

    Examples
    --------
    >>> from sksynthbayes.direct import Statistic
    >>> print(Statistic((-10, 10), power=2))
    mean of x^2 on [-10, 10], laplace
    """

    _format_name = "statistic"

    def __str__(self) -> str:
        record = "|x|" if self.absolute else "x"
        record += "" if self.power == 1 else f"^{self.power:g}"
        low, high = self.bounds
        return f"{self.aggregate} of {record} on [{low:g}, {high:g}], {self.noise}"


def check_statistics(name: str, given: Any) -> list[Statistic]:
    """Return `given`, one statistic or several, as a list."""
    statistics = list(given) if isinstance(given, list | tuple) else [given]
    if not statistics or not all(isinstance(item, Statistic) for item in statistics):
        raise ValueError(
            f"{name} takes Statistic objects, such as Statistic(bounds=(0, 10)), got "
            f"{given!r}."
        )
    return statistics


@dataclass(frozen=True)
class NoisyStatistic(Message):
    """A released statistic: the data holder's message to the analyst.

    Parameters
    ----------
    statistic : Statistic
        What was computed.
    values : float or sequence of float
        The noisy value, or one for each record under ``aggregate="each"``.
    n_records : int
        The number of records, which is public.
    epsilon : float, default=1.0
        The level to which the noise was calibrated.
    delta : float, default=1e-9
        Used by Gaussian noise, medians and maxima.
    mu : float or None, default=None
        The level of Gaussian differential privacy, if that replaced `epsilon`.
    secret_noise : bool, default=True
        False if a `noise_seed` was used.
    """

    _format_name = "noisy-statistic"

    statistic: Statistic
    values: tuple[float, ...]
    n_records: int
    epsilon: float = 1.0
    delta: float = 1e-9
    mu: float | None = None
    secret_noise: bool = True

    def __post_init__(self) -> None:
        if isinstance(self.statistic, dict):
            self._set_field("statistic", Statistic(**self.statistic))
        check_statistics("statistic", [self.statistic])
        n_records = self.mechanism.n_records  # This checks the privacy level too.
        count = n_records if self.statistic.aggregate == "each" else 1
        values = check_finite_array("values", np.atleast_1d(self.values), (count,))
        is_binary = self.statistic.noise == "randomized-response"
        if is_binary and not np.isin(values, (0, 1)).all():
            raise ValueError("values must be 0 or 1 under randomised response.")
        self._set_field("values", tuple(values.tolist()))

    def _allows_duplicates(self) -> bool:
        is_binary = self.statistic.noise == "randomized-response"
        return self.mechanism.is_exact or (is_binary and self.n_records < 100)

    @property
    def mechanism(self) -> Mechanism:
        """The public description of how the values were made."""
        return Mechanism(
            self.statistic, self.n_records, self.epsilon, self.delta, self.mu
        )

    @property
    def privacy(self) -> Guarantee:
        """The guarantee for the records behind the values."""
        return self.mechanism.compute_guarantee(self.secret_noise)


def merge_local_releases(releases: list[NoisyStatistic]) -> list[NoisyStatistic]:
    """Merge the per-record releases that have the same mechanism."""
    merged: list[NoisyStatistic] = []
    groups: dict[Mechanism, list[NoisyStatistic]] = {}
    for release in releases:
        if release.statistic.aggregate == "each":
            settings = replace(release.mechanism, n_records=1)
            groups.setdefault(settings, []).append(release)
        else:
            merged.append(release)
    for group in groups.values():
        values = tuple(value for release in group for value in release.values)
        merged.append(replace(group[0], values=values, n_records=len(values)))
    return merged


class StatisticHolder:
    """The owner of private records, who uses each in at most one release.

    However many statistics it releases, the total privacy cost is therefore
    that of one. Threads may share it. It cannot be copied or pickled, and raises an
    error on a release in a forked process.

    Parameters
    ----------
    records : array-like of shape (n_records,)
        The private values, one for each person.
    epsilon : float, default=1.0
        The privacy level. ``float("inf")`` means no noise.
    delta : float, default=1e-9
        Used by Gaussian noise, medians and maxima.
    mu : float or None, default=None
        For Gaussian noise only: a level of Gaussian differential privacy, in
        place of `epsilon`.
    budget : PrivacyBudget or None, default=None
        A limit shared with other releases. The first release charges it `epsilon`
        and `delta`, for all releases of this holder.
    noise_seed : int, Generator or None, default=None
        For experiments on public data: repeatable noise, and no guarantee.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the division of the records among releases.

    Examples
    --------
    >>> from sksynthbayes.direct import Statistic, StatisticHolder
    >>> holder = StatisticHolder([3.1, 0.4, 2.2, 5.0], epsilon=1.0)
    >>> holder.release(Statistic(bounds=(0, 10)), n_records=1).privacy.epsilon
    1.0
    >>> holder.n_unused
    3
    """

    def __init__(
        self,
        records: ArrayLike,
        epsilon: float = 1.0,
        *,
        delta: float = 1e-9,
        mu: float | None = None,
        budget: PrivacyBudget | None = None,
        noise_seed: Seed = None,
        random_state: Seed = None,
    ) -> None:
        self._level = (
            check_positive("epsilon", epsilon, allow_inf=True),
            check_fraction("delta", delta),
            None if mu is None else check_positive("mu", mu, allow_inf=True),
        )
        self._noise = Noise(noise_seed)
        self._uncharged_budget = check_budget(budget)
        self._lock, self._owner_pid = threading.Lock(), os.getpid()
        # Shuffled, so that every release sees a random sample even of sorted records.
        self._unused = make_rng(random_state).permutation(
            check_private_column(records, "records")
        )

    @property
    def n_unused(self) -> int:
        """The number of records that no release has used."""
        return len(self._unused)

    def release(
        self, statistic: Statistic | str, n_records: int | None = None
    ) -> NoisyStatistic:
        """Release a statistic of records not used before.

        Parameters
        ----------
        statistic : Statistic or str
            What to release, or its JSON.
        n_records : int or None, default=None
            The number of records to use. None uses all unused records.

        Returns
        -------
        NoisyStatistic
            The message for the analyst.
        """
        if isinstance(statistic, str):
            statistic = Statistic.from_json(statistic)
        check_statistics("statistic", [statistic])
        if os.getpid() != self._owner_pid:
            raise RuntimeError(
                "A StatisticHolder cannot release in a forked process, as its parent "
                "could use the same records. Release in the process that created it."
            )
        with self._lock:
            mechanism, records = self._reserve_records(statistic, n_records)
        values = tuple(mechanism.release(records, self._noise).tolist())
        return NoisyStatistic(
            statistic, values, len(records), *self._level, self._noise.is_secret
        )

    def _reserve_records(
        self, statistic: Statistic, n_records: int | None
    ) -> tuple[Mechanism, Array]:
        """Validate a release, charge the budget, and mark its records as used."""
        count = (
            self.n_unused if n_records is None else check_count("n_records", n_records)
        )
        if not 0 < count <= self.n_unused:
            raise ValueError(
                f"Only {self.n_unused} records are unused, and a second use would "
                "exceed epsilon. Divide them among the statistics with n_records."
            )
        mechanism = Mechanism(statistic, count, *self._level)
        mechanism.check_float_range()
        epsilon = mechanism.compute_guarantee(self._noise.is_secret).epsilon
        # delta is charged even for Laplace noise, as a later release may need it.
        charge_budget(
            self._uncharged_budget, self._noise, epsilon, mechanism.delta, "replace"
        )
        self._uncharged_budget = None
        records, self._unused = self._unused[:count], self._unused[count:]
        return mechanism, records

    def __getstate__(self) -> NoReturn:
        raise TypeError(
            "A StatisticHolder cannot be copied or pickled: it holds private records, "
            "and a copy could use them again. Save its releases instead."
        )
