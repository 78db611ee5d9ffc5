"""The coverage of an analysis, in populations drawn from its release's posterior."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import bdtr

from ..._utils.limits import MAX_DATASETS
from ..._utils.parallel import map_in_parallel
from ..._utils.progress import make_progress_bar, make_progress_callback
from ..._utils.threads import check_n_jobs, limit_threads
from ..._utils.typing import Array, Seed
from ..._utils.validation import check_count, check_fraction, make_rng
from ...domain.containers import take_rows
from ...models import get_interval_probabilities
from ...synthesis import (
    DatasetSeed,
    Release,
    Sampler,
    simulate_release,
    spawn_dataset_seeds,
)
from .._estimator import MixturePosteriorEstimator
from .._state import get_state
from ..posterior._intervals import compute_parameter_interval
from ..sources._lookup import require_release
from ._model_check import FALSE_ALARM_RATE
from ._reanalysis import Reanalysis, make_reanalysis

_LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
# The true parameters are estimated on a table this many times the real one.
_TRUTH_RATIOS = (10, 50)
_TRUTH_ROWS = 500_000


@dataclass(frozen=True, eq=False, repr=False)
class CalibrationCheck:
    """The result of `check_calibration`. Print it for a summary.

    Attributes
    ----------
    parameter_names : ndarray of shape (n_parameters,)
        The parameters' names.
    level : float
        The level at which coverage is tested.
    levels : ndarray of shape (n_levels,)
        All levels that were evaluated, in order.
    covered : ndarray of shape (n_repeats, n_levels, n_parameters)
        Whether each interval contained the true value.
    width_ratios : ndarray of shape (n_repeats, n_parameters)
        The width at `level`, over that from the simulated real table itself.
    unmeasured_marginals : list of tuples
        Sets of columns that the analysis needs and the release did not measure.
    """

    parameter_names: Array
    level: float
    levels: Array
    covered: Array
    width_ratios: Array
    unmeasured_marginals: Sequence[tuple[Hashable, ...]]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Each parameter's coverage, its p-value, and the median width ratio."""
        covered_counts = self.covered[:, self.levels.searchsorted(self.level)].sum(
            axis=0
        )
        columns = {
            "coverage": covered_counts / len(self.covered),
            "p_value": bdtr(covered_counts, len(self.covered), self.level),
            "width_ratio": np.median(self.width_ratios, axis=0),
        }
        return pd.DataFrame(columns, pd.Index(self.parameter_names, name="parameter"))

    @property
    def overconfident(self) -> list[str]:
        """The parameters that were covered significantly too rarely, worst first."""
        p_values = self.summary["p_value"].sort_values()
        return [*p_values.index[p_values < FALSE_ALARM_RATE / len(p_values)]]

    @property
    def passed(self) -> bool:
        """Whether all intervals cover, and depend on measured marginals only."""
        return not (self.overconfident or self.unmeasured_marginals)

    def __repr__(self) -> str:
        coverage = self.summary["coverage"]
        lines = [
            f"{'Passed' if self.passed else 'Flagged'}: {100 * self.level:g}% "
            f"intervals covered {coverage.mean():.2f} in {len(self.covered)} "
            f"simulated releases; the worst was {coverage.idxmin()!r}, at "
            f"{coverage.min():.2f}."
        ]
        if self.overconfident:
            lines.append(
                f"The intervals of {self.overconfident} are overconfident. Raise "
                "size_ratio, weaken the estimator's prior, or simplify the analysis."
            )
        if self.unmeasured_marginals:
            lines.append(
                f"The release did not measure {list(self.unmeasured_marginals)}. "
                "Intervals that depend on them show the prior, and no simulation can "
                "validate that. Ask the provider for these marginals."
            )
        return "\n".join(lines)


@dataclass(frozen=True, eq=False)
class _Simulation:
    """One analysis of one release, to be repeated on simulated populations."""

    release: Release
    sampler: Sampler
    analysis: Reanalysis
    n_datasets: int
    size_ratio: float
    levels: Array
    level: float

    def __call__(self, dataset_seed: DatasetSeed) -> tuple[Array, Array]:
        """Return the coverage indicators at each level, and the width ratios."""
        rng, n = dataset_seed.make_rng(), self.release.n_samples_
        n_large = int(np.clip(_TRUTH_ROWS, *np.multiply(_TRUTH_RATIOS, n)))
        with limit_threads(1):
            # One call, so that both parts come from the same population.
            rows = self.sampler.draw_rows(dataset_seed.draw_index, n + n_large, rng)
            table, large_table = (
                take_rows(rows, np.arange(n)),
                take_rows(rows, n + np.arange(n_large)),
            )
            truth = self.analysis.estimate_parameters(large_table, rng)
            real_draws = self.analysis.fit_rows(table, rng)
            release = simulate_release(self.release, table, rng)
            draws = self.analysis.fit_release(
                release, self.n_datasets, self.size_ratio, rng
            )
        is_positive = self.analysis.is_positive
        endpoints = np.array(
            [
                compute_parameter_interval(draws, is_positive, level)
                for level in self.levels
            ]
        )
        widths = np.ptp(endpoints[self.levels.searchsorted(self.level)], axis=1)
        real_endpoints = np.quantile(
            real_draws, get_interval_probabilities(self.level), axis=0
        )
        real_widths = np.ptp(real_endpoints, axis=0).clip(1e-150)
        return (endpoints[..., 0] <= truth) & (
            truth <= endpoints[..., 1]
        ), widths / real_widths


def check_calibration(
    mixture: MixturePosteriorEstimator,
    *,
    n_repeats: int = 40,
    level: float = 0.95,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: int = 0,
) -> CalibrationCheck:
    """Measure the coverage of a mixture's intervals, from its release alone.

    Each repeat takes a posterior draw as the population, samples a table from it,
    measures that with new noise, repeats the provider's inference and the mixture,
    and tests whether the intervals contain the population's parameters. So it costs
    about one fit of the synthesizer and one of the mixture, and no budget.

    The populations come from the provider's model. The check cannot detect how the
    real one differs from those: in what was not measured, in what clipping or
    pooling removed, and in rows that are not independent.

    Parameters
    ----------
    mixture : MixturePosteriorEstimator
        Fitted to a release or a synthesizer, with an estimator that has a posterior.
    n_repeats : int, default=40
        The number of simulated releases. With 40, a true coverage of 0.7 is usually
        flagged; distinguishing 0.9 from 0.95 takes several hundred.
    level : float, default=0.95
        The level at which coverage is tested.
    n_jobs : int or None, default=None
        The number of parallel repeats. Results do not depend on it.
    random_state : int, Generator or None, default=None
        Makes the result repeatable.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    CalibrationCheck
        The test result, and each parameter's coverage and width.

    See Also
    --------
    check_model : Whether the model reproduces the measurements.

    Examples
    --------
    >>> import numpy as np
    >>> from sksynthbayes import BayesianGaussian, GaussianSynthesizer
    >>> from sksynthbayes import MixturePosteriorEstimator, check_calibration
    >>> X = np.random.default_rng(0).normal(size=(100, 1))
    >>> mixture = MixturePosteriorEstimator(
    ...     BayesianGaussian(), GaussianSynthesizer(np.inf), n_datasets=10
    ... ).fit(X)
    >>> check_calibration(mixture, n_repeats=10, random_state=0).covered.shape
    (10, 11, 2)
    """
    if not isinstance(mixture, MixturePosteriorEstimator):
        raise ValueError(
            f"mixture must be a fitted MixturePosteriorEstimator, got {mixture!r}."
        )
    get_state(mixture).require_posterior()
    release, rng = require_release(mixture), make_rng(random_state)
    n_repeats = check_count("n_repeats", n_repeats, 2, MAX_DATASETS)
    levels = np.union1d(_LEVELS, check_fraction("level", level))
    check_n_jobs(n_jobs)
    schema, unmeasured = release.schema, mixture.unmeasured_marginals_
    unmeasured_terms = [schema.get_indices("A marginal", names) for names in unmeasured]
    assert mixture.size_ratio_ is not None  # A release records its row count.
    simulation = _Simulation(
        release,
        release.posterior.make_sampler(
            tuple(range(len(schema.codecs))), unmeasured_terms
        ),
        make_reanalysis(mixture, release, rng),
        mixture.n_datasets_,
        mixture.size_ratio_,
        levels,
        level,
    )
    dataset_seeds = spawn_dataset_seeds(n_repeats, release.posterior.n_draws, rng)
    with make_progress_bar("Simulating releases", verbose, n_repeats) as bar:
        report_progress = make_progress_callback(bar, range(n_repeats + 1))
        results = map_in_parallel(simulation, dataset_seeds, n_jobs, report_progress)
    covered, ratios = map(np.array, zip(*results, strict=True))
    names = mixture.parameter_names_
    return CalibrationCheck(names, level, levels, covered, ratios, unmeasured)
