"""The data holder's side of distributed linear regression."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._utils.typing import Array, Seed
from ..._utils.validation import (
    ParameterCheck,
    check_count,
    check_fraction,
    check_option,
    check_parameters,
    check_positive,
)
from ...privacy.accounting.budget import PrivacyBudget, charge_budget, check_budget
from ...privacy.accounting.guarantee import Guarantee
from ...privacy.mechanisms.regression_sums import (
    RELEASES,
    NoisePlan,
    plan_noise,
    release_regression_sums,
)
from ...privacy.mechanisms.regression_units import Units
from ...privacy.noise import Noise
from .._messages import Message, check_finite_array, read_messages
from ._inputs import check_rows, get_column_names, make_units

_RELEASE_CHECKS: dict[str, ParameterCheck] = {
    "release": partial(check_option, options=RELEASES),
    "epsilon": partial(check_positive, allow_inf=True),
    "delta": check_fraction,
    "neighbors": partial(check_option, options=("replace", "add-remove")),
}


class ReleaseConfig(NamedTuple):
    """The sums that a party releases, and their privacy parameters."""

    release: str
    epsilon: float
    delta: float
    neighbors: str


def check_release_config(config: ReleaseConfig | PartySummary) -> None:
    """Validate `release`, `epsilon`, `delta` and `neighbors` of `config`."""
    check_parameters(config, _RELEASE_CHECKS)


@dataclass(frozen=True)
class PartySummary(Message):
    """One party's noisy sums: the only data that it releases.

    Attributes
    ----------
    release : {"balanced", "plain", "joint", "split"}
        Which sums were released, and how the noise was shared among them.
    epsilon, delta : float
        The level to which the noise was calibrated.
    neighbors : {"replace", "add-remove"}
        The neighbouring relation of the guarantee.
    secret_noise : bool
        False if a `noise_seed` was used.
    units : Units
        Centres and scales, made from the public bounds.
    feature_names : tuple of str or None
        The column names, if the table had any.
    n_rows : int or None
        None under "add-remove", where it is private.
    radius : float
        The norm to which longer rows were shrunk.
    gram : tuple of tuple of float
        Noisy sums of products of the rescaled columns, with the target last.
    extra : float
        The noisy sum of squared row weights ("balanced"), the noisy least
        eigenvalue ("split"), or 0.
    """

    _format_name = "party-summary"

    release: str
    epsilon: float
    delta: float
    neighbors: str
    secret_noise: bool
    units: Units
    feature_names: tuple[str, ...] | None
    n_rows: int | None
    radius: float
    gram: tuple[tuple[float, ...], ...]
    extra: float

    def __post_init__(self) -> None:
        check_release_config(self)
        check_positive("radius", self.radius)
        check_finite_array("extra", self.extra, ())
        if self.neighbors == "replace":
            check_count("n_rows", self.n_rows)
        if isinstance(self.units, dict):
            fields: dict[str, Any] = self.units | {
                key: tuple(self.units[key]) for key in ("x_center", "x_scale")
            }
            self._set_field("units", Units(**fields))
        if self.feature_names is not None:
            self._set_field("feature_names", tuple(self.feature_names))
            if len(self.feature_names) != len(self.units.x_scale):
                raise ValueError("feature_names must hold one name for each feature.")
        gram = check_finite_array(
            "gram", self.gram, (self.units.n_coefficients + 1,) * 2
        )
        if not np.array_equal(gram, gram.T):
            raise ValueError("gram must be symmetric.")
        self._set_field("gram", tuple(map(tuple, gram.tolist())))

    def _allows_duplicates(self) -> bool:
        return self.epsilon == np.inf

    @property
    def privacy(self) -> Guarantee:
        """The guarantee for this party's rows."""
        epsilon = self.epsilon if self.secret_noise else np.inf
        return Guarantee(epsilon, self.delta, self.neighbors)

    @property
    def noise_plan(self) -> NoisePlan:
        """The standard deviations of the noise on `gram` and `extra`."""
        return plan_noise(
            self.release,
            self.units.n_coefficients,
            self.radius,
            self.epsilon,
            self.delta,
            self.neighbors,
        )


def read_summaries(summaries: Iterable[PartySummary | str]) -> list[PartySummary]:
    """Return the parties' messages, if they can belong to one regression."""
    messages = read_messages("summaries", summaries, PartySummary)
    for field, setting in (
        ("feature_names", "column names or order"),
        ("units", "x_bound, y_bound or fit_intercept"),
        ("release", "release"),
        ("neighbors", "neighbors"),
    ):
        for index, message in enumerate(messages):
            if getattr(message, field) != getattr(messages[0], field):
                raise ValueError(
                    f"Summaries 0 and {index} differ in their {setting}. All "
                    "parties must use the same."
                )
    return messages


@dataclass
class RegressionParty:
    """A holder of private rows, who sends one noisy summary of them.

    All parties to one regression must declare the same bounds, `fit_intercept`,
    `release` and `neighbors`. Each may choose its own `epsilon` and `delta`.

    Parameters
    ----------
    epsilon : float, default=1.0
        The privacy level that each call of `summarize` spends.
    delta : float, default=1e-9
        Should be far below one over the number of rows.
    x_bound, y_bound : see :class:`DistributedLinearRegression`
        Public bounds. Both are required.
    fit_intercept : bool, default=True
        Whether the regression has an intercept.
    release : {"balanced", "plain", "joint", "split"}, default="balanced"
        The sums to release, which must suit the analyst's `method`.
    neighbors : {"replace", "add-remove"}, default="replace"
        The neighbouring relation. Under "replace" the number of rows is public.
    budget : PrivacyBudget or None, default=None
        A limit shared with other releases. Each call of `summarize` is charged.
    noise_seed : int, Generator or None, default=None
        For experiments on public data: repeatable noise, and no guarantee.
        Give each party its own.

    Examples
    --------
    >>> from sksynthbayes.direct import RegressionParty
    >>> party = RegressionParty(x_bound=[(18, 90)], y_bound=(80, 200))
    >>> party.summarize([[25], [61], [47]], [118, 141, 130]).privacy.epsilon
    1.0
    """

    epsilon: float = 1.0
    _: KW_ONLY
    delta: float = 1e-9
    x_bound: Any = None
    y_bound: Any = None
    fit_intercept: bool = True
    release: str = "balanced"
    neighbors: str = "replace"
    budget: PrivacyBudget | None = None
    noise_seed: Seed = None

    def summarize(self, X: ArrayLike, y: ArrayLike) -> PartySummary:
        """Spend the privacy budget on one summary of the rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Private features.
        y : array-like of shape (n_rows,)
            Private targets.

        Returns
        -------
        PartySummary
            The message for the analyst.
        """
        config = ReleaseConfig(self.release, self.epsilon, self.delta, self.neighbors)
        check_release_config(config)
        (features, target), names = check_rows(X, y), get_column_names(X)
        units = make_units(
            self.x_bound, self.y_bound, self.fit_intercept, features.shape[1], names
        )
        noise = Noise(self.noise_seed)
        charge_budget(
            check_budget(self.budget), noise, self.epsilon, self.delta, self.neighbors
        )
        return summarize_rows(features, target, names, units, config, noise)


def summarize_rows(
    X: Array,
    y: Array,
    names: tuple[str, ...] | None,
    units: Units,
    config: ReleaseConfig,
    noise: Noise,
) -> PartySummary:
    """Release the noisy sums of the validated rows `X` and `y`."""
    radius, gram, extra = release_regression_sums(X, y, units, *config, noise)
    n_rows = len(X) if config.neighbors == "replace" else None
    return PartySummary(
        *config, noise.is_secret, units, names, n_rows, radius, tuple(gram), extra
    )
