"""A test that synthetic rows reproduce the release's noisy measurements."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, stdtr

from ..._utils.limits import MAX_DATASETS
from ..._utils.progress import track_progress
from ..._utils.typing import Array, Seed
from ..._utils.validation import check_count, make_rng
from ...domain.levels import LevelCodec
from ...domain.schema import Codec
from ...privacy.mechanisms.marginals import Measurement, MeasurementKind
from ...synthesis import (
    Release,
    compute_exact_values,
    compute_noise_sds,
    spawn_dataset_seeds,
)
from ..sources._lookup import require_release

FALSE_ALARM_RATE = 0.01
_MIN_VARIANCE = 0.25  # Of a cell that has no noise and is always empty.


def _flatten_cells(measurement: Measurement, values: Array) -> Array:
    """Return the values that were measured, each once."""
    if measurement.whitening is not None:
        return values[np.triu_indices(len(values))][1:]
    return np.ravel(values)


def _label_knots(codec: Codec, basis: Array, kind: MeasurementKind) -> list[str]:
    """Return the value at each knot, or the first and last of a histogram's bin."""
    labels = [
        "missing" if pd.isna(v) else f"{v:.4g}" if isinstance(v, float) else str(v)
        for v in codec.decode(np.arange(codec.n_codes))
    ]
    if isinstance(codec, LevelCodec):
        labels = ["missing" if level is None else str(level) for level in codec.levels]
    elif kind == MeasurementKind.HISTOGRAM:
        order = np.argsort(codec.centres)
        endpoints = [order[is_member][[0, -1]] for is_member in basis[order].T > 0]
        return [
            " to ".join(dict.fromkeys([labels[a], labels[b]])) for a, b in endpoints
        ]
    return [labels[code] for code in basis.argmax(axis=0)]


def _score_datasets(m: Measurement, exact: Array) -> Array:
    """Return each data set's largest distance from the median of `exact`, in sds.

    The sd is a bound, since an outlier would inflate an estimate. The posterior
    variance is at most the noise's, and the population and its sample each add a
    sampling variance.
    """
    median = np.median(exact, axis=0)
    if m.whitening is None:
        sampling_variance = exact + median + 1
    else:
        squares = np.minimum.outer(median.diagonal(), median.diagonal())
        sampling_variance = 2 * max(m.whitening.radius, 1) ** 2 * (squares + 1)
    scores = np.abs(exact - median) / np.sqrt(
        compute_noise_sds(m) ** 2 + sampling_variance
    )
    return np.array(
        [_flatten_cells(m, dataset_scores).max() for dataset_scores in scores]
    )


@dataclass(frozen=True, eq=False, repr=False)
class ModelCheck:
    """The result of `check_model`. Print it for a summary.

    Attributes
    ----------
    release : Release
        The release that was checked.
    values : list of DataFrame
        For each of its measurements, a row for each cell, with the columns
        "released", "noise_sd", "synthetic", "synthetic_sd" and "z". The last is the
        difference between released and synthetic, over the sd of the two together.
    n_datasets : int
        The number of synthetic tables that were measured.
    dataset_z : ndarray of shape (n_measurements, n_datasets)
        How far each table's worst cell is from the median table's, in sds. One large
        value marks a faulty draw, which the means in `values` would not show.
    """

    release: Release
    values: Sequence[pd.DataFrame]
    n_datasets: int
    dataset_z: Array

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each measurement, with the size of its misfit and a p-value."""
        dof, rows = self.n_datasets - 1, []
        for m, cells, outlier in zip(
            self.release.measurements_,
            self.values,
            self.dataset_z.max(axis=1),
            strict=True,
        ):
            z, size = cells["z"].abs(), len(cells)
            chi_square_p_value = chdtrc(size, (z**2).sum() * (dof - 2) / dof)
            cell_p_value = 2 * size * stdtr(dof, -z.max())
            dataset_p_value = 2 * size * self.n_datasets * ndtr(-outlier)
            p_value = min(
                3 * min(chi_square_p_value, cell_p_value, dataset_p_value), 1.0
            )
            scores = (z**2).mean() ** 0.5, z.max(), outlier
            rows.append((m.kind.value, m.columns, size, *scores, p_value))
        names = ["kind", "columns", "n_cells", "rms_z", "max_z", "dataset_z", "p_value"]
        return pd.DataFrame(rows, columns=names)

    @property
    def misfits(self) -> list[tuple[Hashable, ...]]:
        """Each set of columns whose measurement the model does not fit, worst first."""
        table = self.summary.sort_values(["p_value", "max_z"], ascending=[True, False])
        is_misfit = table["p_value"] < FALSE_ALARM_RATE / len(table)
        return [*dict.fromkeys(table["columns"][is_misfit])]

    @property
    def passed(self) -> bool:
        """Whether the model reproduces every measurement."""
        return not self.misfits

    def cells(self, columns: Any, index: int = 0) -> pd.DataFrame:
        """Return one measured table, with its cells named.

        Parameters
        ----------
        columns : hashable or list
            The columns of a measured marginal, in any order, or the one column of
            a histogram.
        index : int, default=0
            Which of the tables of these columns, in the order of `summary`. A pair
            may have a second, finer table, and a number several histograms.

        Returns
        -------
        DataFrame
            Its entry of `values`, indexed by levels and knots.
        """
        schema = self.release.schema
        names = {schema.codecs[c].name for c in schema.get_indices("columns", columns)}
        tables = [
            (m, cells)
            for m, cells in zip(self.release.measurements_, self.values, strict=True)
            if m.whitening is None and set(m.columns) == names
        ]
        if not tables:
            raise ValueError(
                f"The release has no table of exactly the columns {columns!r}. The "
                "check's summary lists those that it has."
            )
        m, cells = tables[check_count("index", index, 0, len(tables) - 1)]
        codecs = [schema.codecs[schema.positions[name]] for name in m.columns]
        axes = zip(codecs, m.get_bases(codecs), strict=True)
        labels = product(*(_label_knots(*axis, m.kind) for axis in axes))
        return cells.set_axis(pd.MultiIndex.from_tuples(labels, names=m.columns))

    def __repr__(self) -> str:
        total = len(self.values)
        if self.passed:
            return f"Passed: the synthetic rows reproduce all {total} measurement(s)."
        return (
            f"Flagged: the synthetic rows miss the measurements of {len(self.misfits)} "
            f"set(s) of columns, worst {self.misfits[0]!r}. Do not trust intervals "
            "that depend on those columns."
        )


def check_model(
    source: Any, *, n_datasets: int = 20, random_state: Seed = None
) -> ModelCheck:
    """Compare a release's noisy measurements with the same ones of synthetic rows.

    A misfit means that the provider's model cannot represent the measurements: say, an
    "impossible" combination does occur, or a "known" variance is wrong. The check
    cannot detect errors in what was not measured, or misfits within the noise and the
    sampling error. A single table that is far from the others is flagged too. A
    correct release is flagged at most about once in 100 times.

    Parameters
    ----------
    source : Release, fitted synthesizer or fitted mixture
        What to check. No budget is spent.
    n_datasets : int, default=20
        The number of synthetic tables to measure; at least 10.
    random_state : int, Generator or None, default=None
        Makes the result repeatable.

    Returns
    -------
    ModelCheck
        The test result, and the misfit of each measurement and cell.

    See Also
    --------
    check_calibration : Whether one analysis's intervals cover.

    Examples
    --------
    >>> from sksynthbayes import NoiseAwareSynthesizer, check_model
    >>> from sksynthbayes.datasets import load_adult
    >>> synthesizer = NoiseAwareSynthesizer().fit(load_adult()[["gender", "income"]])
    >>> check_model(synthesizer).passed
    True
    """
    release, rng = require_release(source), make_rng(random_state)
    n_datasets = check_count("n_datasets", n_datasets, 10, MAX_DATASETS)
    if not release.measurements_:
        raise ValueError(
            "The release has no noisy measurement to check, as its epsilon is infinite."
        )
    sampler = release.posterior.make_sampler(
        tuple(range(len(release.schema.codecs))), None
    )
    seeds = spawn_dataset_seeds(n_datasets, release.posterior.n_draws, rng)
    replicates = [
        compute_exact_values(
            release,
            sampler.draw_rows(seed.draw_index, release.n_samples_, seed.make_rng()),
        )
        for seed in track_progress(seeds, "Drawing data sets")
    ]
    values, dataset_z = [], []
    for m, *exact in zip(release.measurements_, *replicates, strict=True):
        synthetic = np.array([_flatten_cells(m, table) for table in exact], dtype=float)
        released, noise = (
            _flatten_cells(m, m.values),
            _flatten_cells(m, compute_noise_sds(m)),
        )
        mean, sd = synthetic.mean(axis=0), synthetic.std(axis=0, ddof=1)
        variance = noise**2 + sd**2 * (1 + 1 / n_datasets)
        min_variance = 0.0 if m.whitening else _MIN_VARIANCE
        columns = {
            "released": released,
            "noise_sd": noise,
            "synthetic": mean,
            "synthetic_sd": sd,
            "z": (released - mean) / np.sqrt(variance + min_variance),
        }
        values.append(pd.DataFrame(columns))
        dataset_z.append(_score_datasets(m, np.array(exact)))
    return ModelCheck(release, values, n_datasets, np.array(dataset_z))
