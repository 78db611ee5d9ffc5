"""The release file. docs/release-file.md describes the format."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from importlib.util import find_spec
from tokenize import TokenError
from typing import Any

import numpy as np

from ..._utils.files import PathLike
from ..._utils.limits import MAX_COLUMNS, MAX_MARGINAL_COLUMNS
from ..._utils.typing import Array
from ...domain.column_type import ColumnType
from ...domain.kinds import ValueKind
from ...domain.levels import LevelCodec
from ...domain.numbers import NumberCodec
from ...domain.schema import Codec, Schema
from ...domain.whitening import Whitening
from ...exceptions import ReleaseFileError
from ...privacy.accounting.accountant import CHANGED_CELL_COUNTS
from ...privacy.accounting.statement import PrivacyStatement
from ...privacy.mechanisms.marginals import Measurement, MeasurementKind, check_bases
from ._archive import read_archive, require, write_archive
from ._posterior_fields import deserialize_posterior, serialize_posterior
from ._score_fields import read_scores

FORMAT = "sksynthbayes release"
VERSION = 3
_CONTAINERS = ("pandas", "numpy", "polars", "pyarrow")
_MAX_CODES = 2**12
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
)


def write_release(path: PathLike, release: Mapping[str, Any]) -> None:
    """Write the fields of a `Release`."""
    columns = [asdict(codec) for codec in release["schema"].codecs]
    for column in columns:
        del column["tentative"]  # A published domain is finalized.
    contents = {
        "format": FORMAT,
        "version": VERSION,
        "container": release["schema"].container,
        "columns": columns,
        "target": release["target_"],
        "n_samples": release["n_samples_"],
        "privacy": asdict(release["privacy_"]),
        "measurements": [asdict(m) for m in release["measurements_"]],
        "generator": serialize_posterior(release["posterior"]),
    }
    if rules := release["schema"].rules:
        contents["rules"] = rules
    write_archive(path, contents)


def read_release(path: PathLike) -> dict[str, Any]:
    """Return the fields of a `Release`."""
    with open(path, "rb") as file:
        try:
            return _read_release_fields(read_archive(file, _check_format))
        except ReleaseFileError:
            raise
        except _CORRUPTION_ERRORS as error:
            raise ReleaseFileError(
                f"{str(path)!r} is corrupt, or is not a release ({error}). Ask the "
                "provider for a new copy of the saved file; that spends no budget."
            ) from error


def _check_format(contents: Any) -> None:
    require(contents["format"] == FORMAT, f"format is not {FORMAT!r}")
    if contents["version"] > VERSION:
        raise ReleaseFileError(
            f"The release has format version {contents['version']}, which is newer "
            f"than the {VERSION} that this library reads. Upgrade sksynthbayes."
        )


def _read_release_fields(contents: dict[str, Any]) -> dict[str, Any]:
    schema = _read_schema(
        contents["container"], contents["columns"], contents.get("rules", [])
    )
    measurements = [
        _read_measurement(fields, schema) for fields in contents["measurements"]
    ]
    n_samples, target = contents["n_samples"], contents["target"]
    require(
        type(n_samples) is int and n_samples > 0, "n_samples is not a positive integer"
    )
    require(target is None or target in schema.positions, "target is not a column name")
    return {
        "schema": schema,
        "posterior": deserialize_posterior(contents["generator"], schema, measurements),
        "privacy_": _read_privacy_statement(contents["privacy"]),
        "measurements_": measurements,
        "n_samples_": n_samples,
        "target_": target,
    }


def _read_privacy_statement(fields: dict[str, Any]) -> PrivacyStatement:
    fields |= {name: tuple(fields[name]) for name in ("public", "notes")}
    privacy = PrivacyStatement(**fields)
    require(
        privacy.epsilon > 0
        and 0 <= privacy.delta < 1
        and privacy.neighbors in CHANGED_CELL_COUNTS
        and (privacy.max_weight is None or 0 < privacy.max_weight < np.inf)
        and str(privacy),
        "the privacy statement is invalid",
    )
    return privacy


def _read_schema(container: str, columns: list[Any], rules: list[str]) -> Schema:
    require(container in _CONTAINERS, "the container is unknown")
    require(0 < len(columns) <= MAX_COLUMNS, "the column count is out of range")
    schema = Schema(
        container if find_spec(container) else "pandas",
        [*map(_read_codec, columns)],
        rules,
    )
    require(len(schema.positions) == len(columns), "two columns share a name")
    # Decode one row, so that errors are raised on loading and not in sampling.
    codes = np.zeros((len(columns), 1), dtype=int)
    values = replace(schema, rules=()).decode(range(len(columns)), codes, None)
    schema.build_table(values)
    require(isinstance(rules, list), "rules is not a list")
    for constraint in schema.constraints:
        constraint.find_violations(values)
    return schema


def _read_codec(fields: dict[str, Any]) -> Codec:
    require(isinstance(fields["name"], str | int), "a column has no name")
    fields["type"] = ColumnType(
        **fields["type"] | {"kind": ValueKind(fields["type"]["kind"])}
    )
    codec: Codec
    if "levels" in fields:
        fields["levels"] = tuple(fields["levels"])
        require(len(fields["levels"]) <= _MAX_CODES, "a column has too many levels")
        codec = LevelCodec(**fields)
    else:
        fields["bounds"] = tuple(map(float, fields["bounds"]))
        codec = NumberCodec(**fields)
        _check_cells(codec)
    require(codec.declaration, "a column has no domain")
    codec.decode(np.arange(codec.n_codes))
    return codec


def _check_cells(codec: NumberCodec) -> None:
    (n_codes, n_knots), (low, high) = codec.basis.shape, codec.bounds
    require(
        codec.cells.shape == (n_codes, 2)
        and 0 < n_knots <= n_codes
        and n_codes <= _MAX_CODES
        and codec.basis.any(axis=0).all()
        and codec.basis.any(axis=1).all(),
        "cells do not match knots",
    )
    check_bases([codec.basis])
    require(
        codec.type.is_number
        and not np.isinf(codec.cells).any()
        and codec.widths.min() >= 0
        and low <= high
        and (0 < codec.step < np.inf if codec.step else not codec.type.step),
        "a column's range is invalid",
    )


def _read_measurement(fields: dict[str, Any], schema: Schema) -> Measurement:
    whitening = fields["whitening"]
    fields["whitening"] = None if whitening is None else Whitening(**whitening)
    fields["columns"] = tuple(fields["columns"])
    require(fields["kind"] in MeasurementKind, "a measurement's kind is unknown")
    fields["kind"] = MeasurementKind(fields["kind"])
    function = fields.pop("function", None)
    m = Measurement(**fields)
    codecs = [schema.codecs[schema.positions[name]] for name in m.columns]
    require(len(set(m.columns)) == len(codecs), "a measurement repeats a column")
    require(
        (m.kind in (MeasurementKind.MOMENTS, MeasurementKind.SCORES))
        == bool(m.whitening),
        "moments lack their whitening",
    )
    if m.kind == MeasurementKind.SCORES:
        m = read_scores(m, function, codecs)
    else:
        require(function is None, "only scores have a function")
        _check_shapes(m, codecs)
    arrays = [
        m.values,
        *([m.whitening.centre, m.whitening.matrix] if m.whitening else []),
    ]
    require(
        all(np.isfinite(a).all() for a in arrays) and 0 <= m.noise_scale < np.inf,
        "a measurement is not finite",
    )
    return m


def _check_shapes(m: Measurement, codecs: Sequence[Codec]) -> None:
    size = len(codecs)
    is_numeric = all(isinstance(codec, NumberCodec) for codec in codecs)
    require(not m.whitening or m.bases or is_numeric, "the moments are invalid")
    bases = m.get_bases(codecs)
    require(
        [basis.shape[:-1] for basis in bases] == [(c.n_codes,) for c in codecs],
        "a measurement does not match its columns' codes",
    )
    sizes = tuple(basis.shape[1] for basis in bases)
    arrays, shapes = [m.values], [sizes]
    if m.whitening:
        size = sum(sizes)
        is_finite = not any(np.isinf(basis).any() for basis in bases)
        require(is_finite and m.whitening.radius > 0, "the moments are invalid")
        arrays += [m.whitening.centre, m.whitening.matrix]
        shapes = [(size + 1, size + 1), (size,), (size, size)]
    else:
        require(
            m.kind == MeasurementKind.MARGINAL or size == 1,
            "a histogram has several columns",
        )
        _check_table(m.kind, bases)
    require([a.shape for a in arrays] == shapes, "a measurement has the wrong shape")


def _check_table(kind: MeasurementKind, bases: Sequence[Array]) -> None:
    """Check the bases of a table, from which compiled code computes its indices."""
    require(len(bases) <= MAX_MARGINAL_COLUMNS, "a table has too many columns")
    for basis in bases:
        require(
            0 < basis.shape[1] <= _MAX_CODES and basis.any(axis=0).all(),
            "a basis has no knot, too many, or an unused one",
        )
        if kind == MeasurementKind.HISTOGRAM:
            require(np.isin(basis, [0, 1]).all(), "a histogram's basis divides a code")
        else:
            require(basis.any(axis=1).all(), "a marginal's basis omits a code")
    check_bases(bases)
