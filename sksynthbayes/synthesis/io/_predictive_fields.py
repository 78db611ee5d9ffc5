"""Conversion of a `PredictivePopulationPosterior` to and from the file's fields."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ..._utils.typing import Array
from ...domain.numbers import NumberCodec
from ...domain.schema import Schema
from ...models import NormalPosterior
from ..predictive._basis import CodeBasis
from ..predictive._copula import Copula
from ..predictive._outcomes import ClassOutcome, NumberOutcome
from ..predictive._posterior import PredictivePopulationPosterior
from ..predictive._residuals import N_SHAPES, ResidualPosterior
from ._archive import require


def serialize_predictive(posterior: PredictivePopulationPosterior) -> dict[str, Any]:
    """Return the fields that `deserialize_predictive` reads."""
    return {
        "kind": "predictive",
        "copula": asdict(posterior.copula),
        "knots": posterior.basis.knots,
        "effects": asdict(posterior.effects),
        "outcome": asdict(posterior.outcome),
    }


def _require_array(array: Array, shape: tuple[int, ...], name: str) -> None:
    require(
        array.shape == shape and np.isfinite(array).all(),
        f"generator.{name} has the wrong shape, or is not finite",
    )


def _require_sorted(array: Array, name: str) -> None:
    _require_array(array, (len(array),), name)
    require((np.diff(array) >= 0).all(), f"generator.{name} is not sorted")


def _read_normal(fields: dict[str, Any], size: int, name: str) -> NormalPosterior:
    normal = NormalPosterior(**fields)
    _require_array(normal.mean, (size,), name)
    _require_array(normal.factor, (size, normal.factor.shape[-1]), name)
    return normal


def _read_outcome(fields: dict[str, Any], n_codes: int) -> ClassOutcome | NumberOutcome:
    codes = fields["codes"]
    require(
        codes.dtype.kind in "iu"
        and 1 < len(codes) == len({*codes.tolist()} & {*range(n_codes)}),
        "generator.outcome.codes is invalid",
    )
    if "values" not in fields:
        return ClassOutcome(codes)
    values, knots = fields["values"], fields["residuals"]["knots"]
    _require_array(values, codes.shape, "outcome.values")
    _require_sorted(values, "outcome.values")
    _require_sorted(knots, "outcome.residuals")
    shapes = _read_normal(
        fields["residuals"]["shapes"],
        N_SHAPES * max(len(knots), 1),
        "outcome.residuals",
    )
    return NumberOutcome(codes, values, ResidualPosterior(knots, shapes))


def deserialize_predictive(
    fields: dict[str, Any], schema: Schema
) -> PredictivePopulationPosterior:
    """Rebuild the posterior, validating every shape and index."""
    *codecs, target = schema.codecs
    copula, basis = Copula(**fields["copula"]), CodeBasis(codecs, fields["knots"])
    _require_array(copula.root, (len(codecs),) * 2, "copula.root")
    for codec, shares, order, knots in zip(
        codecs, copula.probabilities, copula.orders, basis.knots, strict=True
    ):
        _require_array(shares, (codec.n_codes,), "copula.probabilities")
        _require_sorted(knots, "knots")
        has_numbers = (
            isinstance(codec, NumberCodec) and np.isfinite(codec.centres).any()
        )
        require(
            shares.min() >= 0
            and np.isclose(shares.sum(), 1)
            and order.dtype.kind in "iu"
            and sorted(order.tolist()) == [*range(codec.n_codes)]
            and bool(len(knots)) == has_numbers,
            "generator does not match its columns' codes",
        )
    outcome = _read_outcome(fields["outcome"], target.n_codes)
    n_outputs = len(outcome.codes) - 1 if isinstance(outcome, ClassOutcome) else 1
    size = n_outputs * (1 + sum(basis.sizes))
    effects = _read_normal(fields["effects"], size, "effects")
    return PredictivePopulationPosterior(schema, copula, basis, effects, outcome)
