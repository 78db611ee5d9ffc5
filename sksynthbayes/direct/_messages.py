"""Versioned JSON, for the messages between machines and for saved streams."""

import dataclasses
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from .._utils.files import PathLike, write_atomically

VERSION = 1
_SIGNATURE = rb'\s*\{\s*"format":\s*"sksynthbayes\.'


def encode_json(format_name: str, fields: dict[str, Any]) -> str:
    """Return `fields` as strict JSON, with `format_name` and the version."""
    content = {"format": f"sksynthbayes.{format_name}", "version": VERSION, **fields}
    for key in ("epsilon", "mu"):
        if content.get(key) == np.inf:
            content[key] = "inf"  # JSON has no infinity.
    return json.dumps(content, allow_nan=False, default=lambda array: array.tolist())


def write_json(path: PathLike, text: str) -> None:
    """Save the output of `encode_json`, replacing only a file of this format."""
    write_atomically(path, f"{text}\n".encode(), _SIGNATURE)


def decode_json[T](
    format_name: str, text: str | bytes, build: Callable[[dict[str, Any]], T]
) -> T:
    """Check the format and version of JSON `text`, and pass its fields to `build`."""
    try:
        fields = json.loads(text)
    except RecursionError, TypeError, ValueError:
        fields = None
    if not isinstance(fields, dict) or "format" not in fields:
        raise ValueError(
            f"This is not the JSON of a {format_name}, or it is truncated."
        )
    if (actual_format := fields.pop("format")) != f"sksynthbayes.{format_name}":
        raise ValueError(
            f"Expected the format 'sksynthbayes.{format_name}', got {actual_format!r}."
        )
    if (version := fields.pop("version", None)) != VERSION:
        raise ValueError(
            f"This {format_name} has format version {version!r}, but only version "
            f"{VERSION} can be read here. Upgrade sksynthbayes."
        )
    for key in ("epsilon", "mu"):
        if fields.get(key) == "inf":
            fields[key] = np.inf
    try:
        return build(fields)
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"This {format_name} is damaged: {error}") from None


def check_finite_array(name: str, values: Any, shape: tuple[int, ...]) -> Any:
    """Return a message's field as finite floats of the given shape."""
    array = np.array(values, dtype=float)
    # JSON does not store the shape of an empty table.
    if array.size == 0 and 0 in shape:
        array = array.reshape(shape)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite numbers, in the shape {shape}.")
    return array


@dataclasses.dataclass(frozen=True)
class Message:
    """An immutable value that is serialised as JSON."""

    _format_name: ClassVar[str]

    def to_json(self) -> str:
        """Return the message as versioned JSON.

        Returns
        -------
        str
            One line of text, which `from_json` reads.
        """
        return encode_json(self._format_name, dataclasses.asdict(self))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read and check a message.

        Parameters
        ----------
        text : str or bytes
            What `to_json` returned.

        Returns
        -------
        message
            An instance of this class.
        """
        return decode_json(cls._format_name, text, lambda fields: cls(**fields))

    def save(self, path: PathLike) -> None:
        """Write the message to a file, atomically.

        Parameters
        ----------
        path : str or path-like
            The file to create, or a saved message or stream to replace.
        """
        write_json(path, self.to_json())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read and check a saved message.

        Parameters
        ----------
        path : str or path-like
            A file that `save` wrote.

        Returns
        -------
        message
            An instance of this class.
        """
        return cls.from_json(Path(path).read_bytes())

    def _allows_duplicates(self) -> bool:
        """Return whether other records could give the same message by chance."""
        return False

    def _set_field(self, name: str, value: Any) -> None:
        """Store the validated form of a field, during construction."""
        object.__setattr__(self, name, value)


def read_messages[M: Message](
    name: str, inputs: M | str | Iterable[M | str], cls: type[M]
) -> list[M]:
    """Return the distinct messages in `inputs`, which holds objects or their JSON."""
    items: list[Any] = [inputs]
    if isinstance(inputs, Iterable) and not isinstance(inputs, str):
        items = list(inputs)
    messages = [
        cls.from_json(item) if isinstance(item, str) else item for item in items
    ]
    if not messages or not all(isinstance(message, cls) for message in messages):
        raise ValueError(
            f"{name} must hold one or more {cls.__name__} messages, or their JSON. "
            f"Read a file with {cls.__name__}.load(path)."
        )
    noisy = [message for message in messages if not message._allows_duplicates()]
    if len(set(noisy)) < len(noisy):
        raise ValueError(
            f"{name} holds the same message twice, which would count its records "
            "twice. Remove the copy."
        )
    return messages
