"""Nested plain values and arrays, as a ZIP file of one JSON text and .npy files."""

import datetime
import io
import json
import zipfile
from collections.abc import Callable, Mapping
from decimal import Decimal
from math import isfinite, prod
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from ..._utils.files import PathLike, write_atomically
from ..._utils.limits import MAX_FILE_BYTES, MAX_JSON_BYTES
from ..._utils.typing import Array
from ...exceptions import ReleaseFileError

_JSON_MEMBER = "release.json"
_SIGNATURE = rb"PK\x03\x04.{26}release\.json"  # The first member's ZIP header.
_DECODERS: dict[str, Callable[[Any], Any]] = {
    "$float": float,
    "$timestamp": pd.Timestamp,
    "$date": datetime.date.fromisoformat,
    "$time": datetime.time.fromisoformat,
    "$period": lambda fields: pd.Period(ordinal=fields[0], freq=fields[1]),
    "$duration": pd.Timedelta,
    "$decimal": Decimal,
    "$interval": lambda endpoints: pd.Interval(*endpoints),
}


def require(condition: Any, message: str) -> None:
    """Raise ValueError with `message` unless `condition` is true."""
    if not condition:
        raise ValueError(message)


def write_archive(path: PathLike, contents: dict[str, Any]) -> None:
    """Write `contents`, atomically. Equal contents give equal bytes."""
    buffer = io.BytesIO()
    arrays: dict[str, Array] = {}
    text = json.dumps(_encode_value(contents, arrays), allow_nan=False)
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(_JSON_MEMBER, "w") as member:
            member.write(text.encode())
        for name, array in arrays.items():
            with archive.open(name, "w") as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)
        _check_size(archive)
    write_atomically(path, buffer.getvalue(), _SIGNATURE)


def _encode_value(value: Any, arrays: dict[str, Array]) -> Any:
    """Return `value` as plain JSON, moving its arrays to `arrays`."""
    match value:
        case Mapping():
            return {key: _encode_value(item, arrays) for key, item in value.items()}
        case list() | tuple():
            return [_encode_value(item, arrays) for item in value]
        case np.ndarray():
            name = f"{len(arrays)}.npy"
            arrays[name] = value
            return {"$array": name}
        case np.generic():
            return _encode_value(value.item(), arrays)
        case float() if not isfinite(value):
            return {"$float": str(value)}
        case datetime.datetime():
            return {"$timestamp": value.isoformat()}
        case datetime.date():
            return {"$date": value.isoformat()}
        case datetime.time():
            return {"$time": value.isoformat()}
        case pd.Period():
            return {"$period": [value.ordinal, value.freqstr]}
        case datetime.timedelta():
            return {"$duration": pd.Timedelta(value).value}
        case Decimal():
            return {"$decimal": str(value)}
        case pd.Interval():
            return {
                "$interval": _encode_value(
                    [value.left, value.right, value.closed], arrays
                )
            }
    return value


def _check_size(archive: zipfile.ZipFile) -> None:
    for part, size, limit in (
        ("release", sum(m.file_size for m in archive.filelist), MAX_FILE_BYTES),
        ("release's JSON", archive.getinfo(_JSON_MEMBER).file_size, MAX_JSON_BYTES),
    ):
        if size > limit:
            raise ReleaseFileError(
                f"The {part} takes {size:,} bytes when unpacked, and the limit is "
                f"{limit:,}. Make a release of fewer columns, levels or marginals."
            )


def read_archive(file: BinaryIO, check_header: Callable[[Any], None]) -> Any:
    """Return the `contents` of `write_archive`, with tuples as lists.

    `check_header` receives the plain JSON first, so it can reject unknown tags.
    """
    if file.seek(0, io.SEEK_END) > MAX_FILE_BYTES:
        raise ReleaseFileError(
            f"The file is larger than the limit of {MAX_FILE_BYTES:,} bytes, so it is "
            "not a release that this library saved."
        )
    with zipfile.ZipFile(file) as archive:
        _check_size(archive)
        unread = {member.filename: member for member in archive.filelist}

        def read_member(name: str) -> bytes:
            member = unread.pop(name)  # Each is read once, so the limit holds.
            # zipfile enforces a requested size only for these two methods.
            methods = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
            require(
                member.compress_type in methods, "a compression method is unsupported"
            )
            with archive.open(member) as stream:
                return stream.read(member.file_size)

        def decode_value(fields: dict[str, Any]) -> Any:
            key, value = next(iter(fields.items()), ("", None))
            if key == "$array":
                return _read_array(read_member(fields[key]))
            return _DECODERS[key](value) if key in _DECODERS else fields

        text = read_member(_JSON_MEMBER)
        check_header(json.loads(text))
        return json.loads(text, object_hook=decode_value)


def _read_array(data: bytes) -> Array:
    """Read a .npy file after validating the size in its header."""
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    require(dtype.kind in "biuf", "an array's dtype is not numeric")
    size = prod(shape) * dtype.itemsize
    require(
        size == len(data) - stream.tell(), "an array's size differs from its header"
    )
    return np.load(io.BytesIO(data), allow_pickle=False)
