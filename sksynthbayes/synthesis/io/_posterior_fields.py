"""Conversion of a `PopulationPosterior` to and from the file's "generator" object."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ...domain.levels import LevelCodec
from ...domain.schema import Schema
from ...inference.problem import Columns
from ...mcmc.diagnostics import Diagnostics
from ...models import GaussianBelief
from ...privacy.mechanisms.marginals import Measurement, MeasurementKind
from .._bootstrap_posterior import BootstrapPopulationPosterior
from .._marginal_posterior import MarginalPopulationPosterior
from .._sampling import PopulationPosterior
from ..gaussian._posterior import GaussianPopulationPosterior
from ..predictive._posterior import PredictivePopulationPosterior
from ._archive import require
from ._predictive_fields import deserialize_predictive, serialize_predictive

# Both exceed what a fit can measure. Cells are indexed by 32-bit integers, and the
# solver's memory grows with the fourth power of the moments' dimension.
_MAX_VALUES, _MAX_DIMENSION = 2**26, 2**7


def serialize_posterior(posterior: Any) -> dict[str, Any]:
    """Return the fields that `deserialize_posterior` reads."""
    if isinstance(posterior, BootstrapPopulationPosterior):
        counts = posterior.counts
        counts = counts if (counts % 1).any() else counts.astype(np.int64)
        return {"kind": "joint", "codes": posterior.codes, "counts": counts}
    if isinstance(posterior, GaussianPopulationPosterior):
        return {
            "kind": "gaussian",
            "prior": asdict(posterior.prior),
            "counts": posterior.counts,
            "means": posterior.means,
            "scatters": posterior.scatters,
            "diagnostics": asdict(posterior.diagnostics),
        }
    if isinstance(posterior, PredictivePopulationPosterior):
        return serialize_predictive(posterior)
    return {
        "kind": "marginals",
        "n_rows": posterior.public_n_rows,
        "impossible": [list(rule.items()) for rule in posterior.rules],
    }


def deserialize_posterior(
    fields: dict[str, Any], schema: Schema, measurements: Sequence[Measurement]
) -> PopulationPosterior:
    """Rebuild a posterior, validating every index that compiled code uses unchecked."""
    if fields["kind"] == "joint":
        return _read_bootstrap_posterior(fields, schema)
    if fields["kind"] == "gaussian":
        return _read_gaussian_posterior(fields, schema)
    if fields["kind"] == "predictive":
        return deserialize_predictive(fields, schema)
    require(fields["kind"] == "marginals", "generator.kind is unknown")
    return _read_marginal_posterior(fields, schema, measurements)


def _read_diagnostics(fields: dict[str, Any]) -> Diagnostics:
    return Diagnostics(**{k: float(v) for k, v in fields["diagnostics"].items()})


def _read_bootstrap_posterior(
    fields: dict[str, Any], schema: Schema
) -> BootstrapPopulationPosterior:
    codes, counts = fields["codes"], fields["counts"]
    sizes = [codec.n_codes for codec in schema.codecs]
    require(
        codes.shape == (len(sizes), *counts.shape) and codes.dtype.kind == "u",
        "generator.codes has the wrong shape or dtype",
    )
    require((codes.max(axis=1) < sizes).all(), "a code is out of range")
    require(
        counts.min() > 0 and counts.max() < np.inf,
        "generator.counts is not positive and finite",
    )
    return BootstrapPopulationPosterior(schema, codes, counts)


def _read_gaussian_posterior(
    fields: dict[str, Any], schema: Schema
) -> GaussianPopulationPosterior:
    prior = GaussianBelief(**fields["prior"])
    counts, means, scatters = fields["counts"], fields["means"], fields["scatters"]
    diagnostics = _read_diagnostics(fields)
    posterior = GaussianPopulationPosterior(
        schema, prior, counts, means, scatters, diagnostics
    )
    size = len(posterior.numeric_columns)
    classes = [c.n_codes for c in schema.codecs if isinstance(c, LevelCodec)] or [1]
    shape = len(counts), *classes, size, size
    arrays = scatters, means, counts, prior.variance, prior.mean
    require(
        [array.shape for array in arrays]
        == [shape, shape[:3], shape[:2], (size, size), (size,)]
        and scatters.size,
        "the draws have the wrong shape",
    )
    require(all(np.isfinite(array).all() for array in arrays), "a draw is not finite")
    variances = scatters.diagonal(axis1=2, axis2=3).min(), *prior.variance.diagonal()
    require(
        all(value >= 0 for value in (counts.min(), prior.count, prior.dof, *variances)),
        "a count or a variance is negative",
    )
    posterior.compute_class_posterior(
        int(counts.sum(axis=1).argmin()), 0
    )  # Raises if there are too few rows.
    return posterior


def _read_column_indices(indices: list[Any]) -> Columns:
    require(
        all(type(c) is int and c >= 0 for c in indices), "a column index is invalid"
    )
    return tuple(indices)


def _read_marginal_posterior(
    fields: dict[str, Any], schema: Schema, measurements: Sequence[Measurement]
) -> MarginalPopulationPosterior:
    """Rebuild the posterior from the measurements.

    Version 1 also stored draws from a tree of the same measurements, which add
    nothing to them.
    """
    n_rows, impossible = fields["n_rows"], [*map(dict, fields["impossible"])]
    require(
        n_rows is None or (type(n_rows) is int and n_rows > 0),
        "generator.n_rows is not a positive integer",
    )
    for rule in impossible:
        shapes = [(schema.codecs[c].n_codes,) for c in _read_column_indices([*rule])]
        masks = [mask.shape for mask in rule.values() if mask.dtype == bool]
        require(rule and masks == shapes, "a rule does not match its columns")
    require(all(m.columns for m in measurements), "a measurement has no column")
    require(
        sum(m.values.size for m in measurements) <= _MAX_VALUES
        and all(
            1 < len(m.values) <= _MAX_DIMENSION
            for m in measurements
            if m.kind == MeasurementKind.MOMENTS
        ),
        "a measurement has too many values, or none",
    )
    measured_names = {
        name
        for m in measurements
        if m.kind == MeasurementKind.MARGINAL and m.bases is None
        for name in m.columns
    }
    require(measured_names == schema.positions.keys(), "a column is in no marginal")
    return MarginalPopulationPosterior(schema, measurements, impossible, n_rows)
