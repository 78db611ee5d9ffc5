"""A scorer for `n_datasets` and `size_ratio`, which barely move a prediction's loss."""

from typing import Any

import numpy as np

from .._state import get_state
from ..posterior._variance import compute_corrected_variance, compute_rubin_widening


def score_interval_efficiency(
    estimator: Any, X: Any, y: Any = None, *, level: float = 0.95
) -> float:
    """Score how little width a mixture's intervals owe to its finite data sets.

    The score is the width that infinitely many, infinitely large data sets would give,
    over the actual width, for the intervals on each row's class probabilities or
    expected outcome. Pass the function as `scoring`. For an estimator without a
    posterior, it judges only `n_datasets`.

    Parameters
    ----------
    estimator : MixturePosteriorEstimator
        A fitted classifier or regressor.
    X : DataFrame or array-like of shape (n_rows, n_features)
        The rows to predict, which may be synthetic.
    y : None
        Ignored.
    level : float, default=0.95
        The probability inside each interval.

    Returns
    -------
    float
        The mean ratio, between 0 and 1. Higher is better.

    Examples
    --------
    >>> from sksynthbayes import MixturePosteriorEstimator, NoiseAwareSynthesizer
    >>> from sksynthbayes import score_interval_efficiency
    >>> from sksynthbayes.datasets import load_adult
    >>> table = load_adult()[:3000]
    >>> X, y = table[["gender"]], table["income"]
    >>> synthesizer = NoiseAwareSynthesizer(noise_seed=0).fit(X, y)
    >>> mixture = MixturePosteriorEstimator(n_datasets=4, size_ratio=1, random_state=0)
    >>> score_interval_efficiency(mixture.fit_synthetic(synthesizer), X[:10]) < 0.9
    True
    """
    if not hasattr(estimator, "predict_uncertainty"):
        raise TypeError(
            "estimator must be a MixturePosteriorEstimator of a classifier or a "
            f"regressor, got {type(estimator).__name__}."
        )
    state, parts = get_state(estimator), estimator.predict_uncertainty(X)
    m, within, between = len(state.components), parts.within, parts.between
    unbiased = between * m / (m - 1)
    limit = compute_corrected_variance(unbiased, within, state.size_ratio or np.inf)
    actual = (within + between) * compute_rubin_widening(within, between, m, level) ** 2
    ratios = np.divide(limit, actual, out=np.ones_like(limit), where=actual > 0)
    return float(np.sqrt(ratios.clip(max=1)).mean())
