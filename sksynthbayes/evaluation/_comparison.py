"""A release beside the real rows. The result is confidential."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from .._utils.limits import MAX_DATASETS
from .._utils.typing import Seed
from .._utils.validation import check_count, check_fraction, make_rng
from ..mixture import require_release
from ._analyses import INTERVAL_COLUMNS, collect_notes, name_analyses, summarize_release
from ._distributions import BinnedTables
from ._real_table import RealTable
from ._result import ReleaseComparison

_N_COMPARED_DATASETS = 20  # An exchangeable share is outside their range 2 times in 21.
_N_DETAILED_PAIRS = 4


def compare_release(
    release: Any,
    table: Any,
    analyses: Any = (),
    *,
    sample_weight: Any = None,
    groups: Any = None,
    columns: Sequence[Hashable] | None = None,
    n_datasets: int = 100,
    level: float = 0.95,
    random_state: Seed = None,
) -> ReleaseComparison:
    """Compare a release with the real rows, for the provider's own review.

    The result holds exact statistics and values of `table`, so it is as confidential
    as the table. A decision that depends on it, such as to fit again with other
    settings, is not covered by the guarantee.

    Parameters
    ----------
    release : Release or fitted synthesizer
        The release.
    table : DataFrame
        The rows that it was fitted to, with any `y` as a column.
    analyses : list or dict of Regression, Description or Estimand, default=()
        Analyses to run on both. A dict names them.
    sample_weight, groups : array-like of shape (n_rows,), str or None, default=None
        Those that `fit` was given.
    columns : list or None, default=None
        The columns whose margins and pairs are compared; by default all.
    n_datasets : int, default=100
        The data sets of each analysis; see `MixturePosteriorEstimator`. Margins and
        pairs use 20 at most.
    level : float, default=0.95
        The probability inside each interval.
    random_state : int, Generator or None, default=None
        Makes the result repeatable.

    Returns
    -------
    ReleaseComparison
        The tables. Its `save` writes them as an HTML report.

    Examples
    --------
    >>> from sksynthbayes import NoiseAwareSynthesizer, compare_release
    >>> from sksynthbayes.datasets import load_adult
    >>> table = load_adult()[["gender", "income"]][:2000]
    >>> comparison = compare_release(NoiseAwareSynthesizer(5.0).fit(table), table)
    >>> bool(comparison.pairs["distance"].max() < 0.1)
    True
    """
    release, named = require_release(release), name_analyses(analyses)
    n_datasets = check_count("n_datasets", n_datasets, 2, MAX_DATASETS)
    level, rng = check_fraction("level", level), make_rng(random_state)
    real, schema = RealTable.read(table, sample_weight, groups), release.schema
    privacy = release.privacy_
    for name, is_used in [
        ("sample_weight", privacy.is_weighted),
        ("groups", privacy.is_grouped),
    ]:
        if is_used and name not in real.fit_parameters:
            raise ValueError(f"The release was fitted with {name}. Pass the same here.")
    names = schema.positions if columns is None else columns
    codecs = [schema.codecs[c] for c in schema.get_indices("columns", names)]
    if absent := [c.name for c in codecs if c.name not in real.table.columns]:
        raise ValueError(
            f"table lacks the column {absent[0]!r} of the release. Add it, or leave it "
            "out of columns."
        )
    real_summaries = {k: real.summarize_analysis(v, level) for k, v in named.items()}

    notes: list[str] = []
    summaries = {}
    for name, analysis in named.items():
        synthetic = pd.DataFrame(columns=INTERVAL_COLUMNS, dtype=float)
        with collect_notes(notes, name):
            synthetic = summarize_release(analysis, release, n_datasets, level, rng)
        summaries[name] = _join_summaries(real_summaries[name], synthetic)

    frames = replace(release, schema=replace(schema, container="pandas"))
    datasets = frames.sample_datasets(
        min(n_datasets, _N_COMPARED_DATASETS),
        columns=[codec.name for codec in codecs],
        random_state=rng,
    )
    replicate_weights = real.draw_replicate_weights(len(datasets), rng)
    binned = BinnedTables(
        codecs, real.table.columns, real.design.weights, replicate_weights, datasets
    )
    pairs = binned.tabulate_pairs()
    return ReleaseComparison(
        privacy=privacy,
        margins=binned.tabulate_margins(),
        pairs=pairs,
        shares={
            names: binned.tabulate_cells(*names)
            for names in [
                *((c.name,) for c in codecs),
                *pairs.index[:_N_DETAILED_PAIRS],
            ]
        },
        analyses=summaries,
        notes=tuple(notes),
        level=level,
    )


def _join_summaries(real: pd.DataFrame, synthetic: pd.DataFrame) -> pd.DataFrame:
    """Return both fits' intervals, with NaN for a parameter that one of them lacks."""
    ends = ["mean", "lower", "upper"]
    table = pd.concat(
        [real[ends].add_prefix("real_"), synthetic[ends].add_prefix("synthetic_")],
        axis=1,
    )
    real_width = table["real_upper"] - table["real_lower"]
    width = table["synthetic_upper"] - table["synthetic_lower"]
    return table.assign(
        width_ratio=width / real_width.where(real_width > 0),
        is_covered=table["real_mean"].between(
            table["synthetic_lower"], table["synthetic_upper"]
        ),
    )
