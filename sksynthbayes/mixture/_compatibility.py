"""Detection of meta-estimators whose units or labels differ from the release's."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._utils.messages import warn_at_caller
from .._utils.typing import Array
from ..domain import Categorical
from ..domain.containers import Values, read_table, take_rows
from ..domain.kinds import ValueKind
from ..exceptions import NoiseDominatesWarning
from ..privacy.compatibility import is_misencoded, is_rescaled
from ..synthesis import BaseSynthesizer, Release, spawn_dataset_seeds
from ._introspection import EstimatorType

_N_DATASETS = 12
_MIN_ROWS, _MAX_ROWS = 20, 1000


def _read_column(table: Any) -> pd.Series:
    (column,) = read_table(table).columns.values()
    return column


def check_compatibility(
    release: Release,
    X: Any,
    y: Any,
    features: Sequence[Hashable],
    target: Hashable | None,
    estimator_type: EstimatorType | None,
) -> None:
    """Raise ValueError if `X` or `y` was transformed before the mixture got it."""
    model_columns = [*features, *([] if target is None else [target])]
    _check_units(release, X, features, model_columns)
    if y is None or target is None:
        return
    y_table = np.asarray(y).reshape(-1, 1)
    if estimator_type is EstimatorType.REGRESSOR:
        _check_units(release, y_table, [target], model_columns)
    elif estimator_type is EstimatorType.CLASSIFIER:
        _check_labels(release, _read_column(y_table), target)


def _draw_small_datasets(
    release: Release, names: Sequence[Hashable], n_rows: int
) -> list[Values]:
    """Draw data sets of the columns `names`; the fit reuses their solved posterior."""
    rng, posterior = np.random.default_rng(0), release.posterior
    sampler = posterior.make_sampler(
        release.schema.get_indices("features", names), None
    )
    datasets = []
    for dataset_seed in spawn_dataset_seeds(_N_DATASETS, posterior.n_draws, rng):
        values, counts = sampler.draw_counts(
            dataset_seed.draw_index, n_rows, dataset_seed.make_rng()
        )
        datasets.append(take_rows(values, np.repeat(np.arange(len(counts)), counts)))
    return datasets


def _check_units(
    release: Release,
    X: Any,
    features: Sequence[Hashable],
    model_columns: Sequence[Hashable],
) -> None:
    """Raise ValueError if a numeric column of `X` is scaled unlike `release`."""
    table = read_table(X)
    if table.n_rows < _MIN_ROWS:
        return
    pairs = zip(features, table.columns, strict=True)
    numeric_columns = {
        n: c
        for n, c in pairs
        if table.types[c].kind in (ValueKind.INTEGER, ValueKind.FLOAT)
    }
    datasets = (
        _draw_small_datasets(release, model_columns, min(table.n_rows, _MAX_ROWS))
        if numeric_columns
        else []
    )
    for name, input_name in numeric_columns.items():
        samples = [rows[name] for rows in datasets]
        if samples[0].dtype.kind in "iufb" and is_rescaled(
            table.columns[input_name], samples
        ):
            raise ValueError(
                f"Column {name!r} is not in the units of the release. A release or a "
                "frozen synthesizer ignores the values of X and y, so a scaler "
                "before the mixture, or a TransformedTargetRegressor around it, "
                "gives wrong predictions. Move the transformer inside estimator, or "
                "name the columns in fit_synthetic."
            )


def _check_labels(release: Release, labels: pd.Series, target: Hashable) -> None:
    """Raise ValueError unless the codes in `labels` index the release's classes."""
    domain = release.domain_[target]
    if not isinstance(domain, Categorical) or domain.levels is None:
        return
    classes = [level for level in domain.levels if level is not None]
    if is_misencoded(labels, classes, domain.other is not None):
        raise ValueError(
            "y holds label codes that do not match the release's classes of "
            f"{target!r}, {classes}, so an ensemble such as VotingClassifier "
            "would misread predict_proba. Declare all classes when the release is "
            "made, or name the target in fit_synthetic."
        )


def warn_about_class_gaps(
    synthesizer: BaseSynthesizer, target: Hashable, classes: Array
) -> None:
    """Warn if privately learned integer `classes` are not 0 to k - 1.

    Ensembles encode labels that way, and read `predict_proba` by position. The
    warning depends on published classes only.
    """
    domain = getattr(synthesizer, "domain", None)
    is_public = synthesizer.epsilon == np.inf or domain == "observed"
    if is_public or (isinstance(domain, Mapping) and target in domain):
        return
    if classes.dtype.kind in "iu" and classes[0] >= 0 and classes[-1] >= len(classes):
        warn_at_caller(
            f"The published classes of {target!r} are {classes.tolist()}. If the "
            "integers below or between them are classes too, they were too rare to "
            "publish and predict_proba has no column for them: VotingClassifier then "
            "predicts wrong labels, and log_loss fails. Declare all classes in the "
            f"synthesizer, as domain={{{target!r}: [...]}}.",
            NoiseDominatesWarning,
        )
