"""What each ε would buy, from trial releases of a public table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._utils.limits import MAX_DATASETS
from .._utils.progress import make_progress_bar
from .._utils.typing import Seed
from .._utils.validation import (
    InvalidParameterError,
    check_count,
    check_fraction,
    check_positive,
    make_rng,
)
from ..analysis import Analysis
from ..models import get_interval_probabilities
from ..synthesis import BaseSynthesizer
from ._analyses import collect_notes, name_analyses, summarize_release
from ._real_table import RealTable


@dataclass(frozen=True, eq=False, repr=False)
class ReleasePlan:
    """The expected precision of some analyses, for each ε. Print it for a summary.

    `plotting.PlanDisplay` draws it.

    Attributes
    ----------
    table : DataFrame
        A row for each ε, analysis and parameter. "effect" is the parameter in the
        reference table. "width" is the median width of its interval, which is infinite
        if most trial releases cannot estimate it, and "width_ratio" is that over the
        width without privacy. "power" is the probability that the interval excludes 0,
        and "real_power" the same without privacy.
    notes : tuple of str
        The warnings and errors of the trial releases.
    level : float
        The probability inside each interval.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]
    level: float

    @property
    def summary(self) -> pd.DataFrame:
        """Each analysis's median width ratio and mean power, for each ε."""
        groups = self.table.groupby(["epsilon", "analysis"], sort=False)
        return groups.agg(
            {"width_ratio": "median", "power": "mean", "real_power": "mean"}
        )

    def __repr__(self) -> str:
        return "\n".join([self.summary.round(2).to_string(), *self.notes])


def plan_release(
    synthesizer: BaseSynthesizer,
    reference_table: Any,
    analyses: Any,
    epsilons: Sequence[float],
    *,
    sample_weight: Any = None,
    groups: Any = None,
    n_samples: int | None = None,
    n_repeats: int = 3,
    n_datasets: int = 50,
    level: float = 0.95,
    random_state: Seed = None,
    verbose: int = 0,
) -> ReleasePlan:
    """Estimate the width and the power of analyses at each ε. This spends no budget.

    It makes trial releases of `reference_table`, with simulated noise.

    Parameters
    ----------
    synthesizer : NoiseAwareSynthesizer or GaussianSynthesizer
        The settings to try. Its `epsilon` and `budget` are ignored, and it is not
        fitted.
    reference_table : DataFrame
        Public or made-up rows that resemble the private ones, such as an earlier
        wave. The result is not private, so never pass the private table.
    analyses : list or dict of Regression, Description or Estimand
        What analysts will run. A dict names them.
    epsilons : list of float
        The values of ε to try.
    sample_weight, groups : array-like of shape (n_rows,), str or None, default=None
        The reference table's weights and groups, or their columns' names, as in `fit`.
    n_samples : int or None, default=None
        The rows of the private table, to which the reference rows are resampled. By
        default they are used as they are.
    n_repeats : int, default=3
        The trial releases for each ε.
    n_datasets : int, default=50
        The data sets of each analysis; see `MixturePosteriorEstimator`.
    level : float, default=0.95
        The probability inside each interval.
    random_state : int, Generator or None, default=None
        Makes the result repeatable.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    ReleasePlan
        The widths and the power.

    Examples
    --------
    >>> from sksynthbayes import NoiseAwareSynthesizer, Regression, plan_release
    >>> from sksynthbayes.datasets import load_adult
    >>> public = load_adult()[["gender", "income"]][:2000]
    >>> gap = Regression("income ~ gender", "binomial")
    >>> plan = plan_release(NoiseAwareSynthesizer(), public, [gap], [5], n_repeats=1)
    >>> plan.table["power"].round().tolist()
    [1.0, 1.0]
    """
    if not isinstance(synthesizer, BaseSynthesizer):
        raise InvalidParameterError(
            "synthesizer must be a NoiseAwareSynthesizer or a GaussianSynthesizer, got "
            f"a {type(synthesizer).__name__}."
        )
    listed = epsilons if pd.api.types.is_list_like(epsilons) else [epsilons]
    values = sorted({check_positive("Each of epsilons", value) for value in listed})
    if not (named := name_analyses(analyses)) or not values:
        raise InvalidParameterError("analyses and epsilons must not be empty.")
    n_repeats = check_count("n_repeats", n_repeats, maximum=MAX_DATASETS)
    n_datasets = check_count("n_datasets", n_datasets, 2, MAX_DATASETS)
    level, rng = check_fraction("level", level), make_rng(random_state)

    reference = RealTable.read(reference_table, sample_weight, groups)
    for name in reference.fit_parameters:
        if not has_fit_parameter(synthesizer, name):
            raise InvalidParameterError(
                f"{type(synthesizer).__name__} takes no {name}. Remove it, or use a "
                "NoiseAwareSynthesizer."
            )
    if n_samples is not None:
        reference = reference.resize(n_samples, rng)
    real = pd.concat(
        {k: reference.summarize_analysis(v, level) for k, v in named.items()}
    )
    trials = _TrialRunner(synthesizer, reference, named, n_datasets, level, rng)
    tables = {}
    with make_progress_bar("Trial releases", verbose, len(values) * n_repeats) as bar:
        for epsilon in values:
            widths = []
            for _ in range(n_repeats):
                widths.append(trials.measure_widths(epsilon).reindex(real.index))
                bar.update()
            tables[epsilon] = _tabulate_widths(real, pd.concat(widths, axis=1), level)
    if len(trials.fit_errors) == len(values) * n_repeats:
        raise trials.fit_errors[-1]
    table = pd.concat(tables).rename_axis(["epsilon", "analysis", "parameter"])
    return ReleasePlan(table, tuple(trials.notes), level)


class _TrialRunner:
    """Releases and analyses `reference`. A failure at one ε is a result, in `notes`."""

    def __init__(
        self,
        synthesizer: BaseSynthesizer,
        reference: RealTable,
        analyses: Mapping[str, Analysis],
        n_datasets: int,
        level: float,
        rng: np.random.Generator,
    ) -> None:
        self._synthesizer = clone(synthesizer).set_params(
            budget=None, random_state=None
        )
        self._reference, self._analyses = reference, analyses
        self._options = n_datasets, level, rng
        self._rng = rng
        self.notes: list[str] = []
        self.fit_errors: list[ValueError] = []

    def measure_widths(self, epsilon: float) -> pd.Series:
        """Return one trial's widths, by analysis and parameter."""
        prefix, seed = f"epsilon={epsilon:g}", int(self._rng.integers(2**63))
        synthesizer = self._synthesizer.set_params(epsilon=epsilon, noise_seed=seed)
        reference = self._reference
        with collect_notes(self.notes, prefix) as errors:
            release = synthesizer.fit(reference.X, **reference.fit_parameters).release_
        self.fit_errors += errors
        widths = {}
        for name, analysis in {} if errors else self._analyses.items():
            with collect_notes(self.notes, f"{prefix}, {name}"):
                summary = summarize_release(analysis, release, *self._options)
                widths[name] = summary["upper"] - summary["lower"]
        return pd.concat(widths) if widths else pd.Series(dtype=float)


def _tabulate_widths(
    real: pd.DataFrame, widths: pd.DataFrame, level: float
) -> pd.DataFrame:
    """Return the plan's rows for one ε, from a column of `widths` for each trial."""
    widths, real_width = widths.fillna(np.inf), real["upper"] - real["lower"]
    critical = ndtri(get_interval_probabilities(level)[1])

    def compute_power(width: pd.Series) -> pd.Series:
        # The estimate is normal, with the sd that its interval implies.
        z_scores = (2 * critical * real["mean"].abs() / width).fillna(0)
        power = ndtr(z_scores - critical) + ndtr(-z_scores - critical)
        return power.where(width < np.inf, 0.0)

    width = widths.median(axis=1)
    return pd.DataFrame(
        {
            "effect": real["mean"],
            "width": width,
            "width_ratio": width / real_width.where(real_width > 0),
            "power": widths.apply(compute_power).mean(axis=1),
            "real_power": compute_power(real_width),
        }
    )
