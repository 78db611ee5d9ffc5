"""From a table's domain and margins to its `PredictivePopulationPosterior`."""

from collections.abc import Sequence

import numpy as np

from ..._utils.typing import Array
from ...domain.levels import LevelCodec
from ...domain.numbers import NumberCodec
from ...domain.schema import Codec
from ...privacy.mechanisms.marginals import estimate_margin
from ...privacy.mechanisms.queries import QueryMeter
from ...privacy.plans.prediction_plan import is_counted_by_code
from .._evidence import estimate_positive_counts
from .._marginal_posterior import MarginalPopulationPosterior
from ._basis import CodeBasis
from ._effects import EffectLearner
from ._outcomes import ClassOutcome, NumberOutcome
from ._posterior import PredictivePopulationPosterior
from ._queries import RowQueries, match_codes
from ._residuals import measure_residuals
from ._scores import ClassScore, NumberScore

_RESIDUAL_SHARE = 0.2  # Of the queries' budget, for a number.
_MAX_VALUES_AS_CLASSES = 3
_MIN_LOG_SKEW = 0.75  # A lognormal's at a log sd of 0.24.
_LOG_OFFSET = 0.05  # Times the mean, so that zeros and small values are no outliers.
_POOL_ROWS = 2000


def _standardize(values: Array, shares: Array) -> Array:
    centred = values - shares @ values
    return centred / np.sqrt(shares @ centred**2)


def _transform_outcome(values: Array, shares: Array) -> Array:
    """Return the standardised `values`, or their logarithms if they are skewed."""
    standardized = _standardize(values / np.abs(values).max(), shares)
    if values.min() < 0 or shares @ standardized**3 < _MIN_LOG_SKEW:
        return standardized
    return _standardize(np.log(values + _LOG_OFFSET * (shares @ values)), shares)


def _list_outcome_codes(codec: Codec) -> Array:
    """Return the codes that are not missing; a number's in increasing order."""
    if isinstance(codec, LevelCodec):
        codes = np.flatnonzero([level is not None for level in codec.levels])
    else:
        codes = codec.centres.argsort()[: np.isfinite(codec.centres).sum()]
    if len(codes) < 2:
        raise ValueError(
            f"The target {codec.name!r} has only one class or value that can be "
            "published, and two are needed. If its values are public, declare them in "
            "the synthesizer's domain. The budget was spent."
        )
    return codes


def _estimate_probabilities(margins: MarginalPopulationPosterior) -> list[Array]:
    """Return the probability of each column's codes.

    A smooth density can miss one of a few values. The rounds would overshoot on a value
    that is far more common than the copula has it, so each keeps at least its count.
    """
    estimates = []
    for codec, variable in zip(
        margins.schema.codecs, margins.evidence.variables, strict=True
    ):
        shares = variable.probabilities
        if is_counted_by_code(codec):
            counts = estimate_positive_counts(
                *estimate_margin(codec, margins.measurements)
            )
            shares = np.maximum(shares, counts / counts.sum())
        estimates.append(shares / shares.sum())
    return estimates


def measure_posterior(
    meter: QueryMeter, measured: Sequence[Codec], margins: MarginalPopulationPosterior
) -> PredictivePopulationPosterior:
    """Spend the rest of the budget of `meter`, whose codes are those of `measured`."""
    schema, evidence = margins.schema, margins.evidence
    *codecs, target = schema.codecs
    *probabilities, target_shares = _estimate_probabilities(margins)
    codes = _list_outcome_codes(target)
    known_share = target_shares[codes].sum()
    shares = target_shares[codes] / known_share
    *code_maps, target_map = map(match_codes, measured, schema.codecs, strict=True)
    positions = np.full(target.n_codes + 1, -1)
    positions[codes] = np.arange(len(codes))
    queries = RowQueries(
        meter, [*code_maps, positions[target_map]], known_share * evidence.n_rows
    )
    basis = CodeBasis.from_margins(codecs, probabilities)

    if not isinstance(target, NumberCodec) or len(codes) <= _MAX_VALUES_AS_CLASSES:
        classes = ClassScore(len(codes))
        null = 2 * classes.contrasts @ np.log(shares)
        learner = EffectLearner(queries, basis, probabilities, classes, null)
        effects = learner.learn_effects(meter.remaining_rho)
        return PredictivePopulationPosterior(
            schema, learner.copula, basis, effects, ClassOutcome(codes)
        )

    values = _transform_outcome(target.centres[codes], shares)
    learner = EffectLearner(
        queries, basis, probabilities, NumberScore(values), np.zeros(1)
    )
    effects = learner.learn_effects((1 - _RESIDUAL_SHARE) * meter.remaining_rho)
    assert isinstance(learner.score, NumberScore)
    pool = basis.encode(
        learner.copula.draw_codes(_POOL_ROWS, np.random.default_rng(0), True)
    )
    residuals = measure_residuals(
        queries,
        learner.score,
        lambda features, _: basis.encode(features) @ effects.mean,
        pool @ effects.mean,
        np.sum((pool @ effects.factor) ** 2) / _POOL_ROWS,
        meter.remaining_rho,
    )
    return PredictivePopulationPosterior(
        schema, learner.copula, basis, effects, NumberOutcome(codes, values, residuals)
    )
