"""Atomic file output."""

import errno
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

type PathLike = str | os.PathLike[str]

_HEADER_BYTES = 64


@contextmanager
def _make_temporary_path(path: Path) -> Iterator[Path]:
    """Yield an unused path from which a rename to `path` is atomic."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The directory {str(path.parent)!r} does not exist.")
    try:
        with tempfile.TemporaryDirectory(
            dir=path.parent, prefix=".saving-"
        ) as temporary_directory:
            yield Path(temporary_directory, path.name)
    except OSError as error:
        if error.filename is not None:
            error.filename = str(path)  # Not the temporary path.
        raise


def write_atomically(
    path: PathLike, content: bytes, signature: bytes, is_confidential: bool = False
) -> None:
    """Replace the file at `path` atomically, with a rename.

    An existing file must be empty, or start with the regular expression `signature`.
    With `is_confidential`, only the owner may read a new file.
    """
    path = Path(path)
    if is_replacement := path.exists():
        _check_replaceable(path, signature)
    with _make_temporary_path(path) as temporary_path:
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if is_replacement:
            shutil.copymode(path, temporary_path)
        elif is_confidential:
            temporary_path.chmod(stat.S_IRUSR | stat.S_IWUSR)
        temporary_path.replace(path)


@contextmanager
def create_directory_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a directory for files, which becomes `path` unless the block raises.

    An existing `path` must be an empty directory.
    """
    path = Path(path).resolve()
    if path.exists() and (
        not path.is_dir() or any(path.iterdir()) or path.samefile(".")
    ):
        raise FileExistsError(
            errno.EEXIST,
            "Expected a new directory, or an empty one that is not the working "
            "directory. Choose another path, or delete",
            str(path),
        )
    with _make_temporary_path(path) as temporary_path:
        temporary_path.mkdir()
        yield temporary_path
        for file_path in temporary_path.iterdir():
            with file_path.open("r+b") as file:
                os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, temporary_path)
            path.rmdir()  # Windows does not rename onto a directory.
        temporary_path.rename(path)


def _check_replaceable(path: Path, signature: bytes) -> None:
    """Raise OSError for a directory, a read-only file or another file format."""
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(errno.EISDIR, "Expected a file path", str(path))
    # A rename ignores the permissions of the file that it replaces.
    if not mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    if stat.S_ISREG(mode):
        with path.open("r+b") as file:
            header = file.read(_HEADER_BYTES)
        if not header or re.match(signature, header, re.DOTALL):
            return
    raise FileExistsError(
        errno.EEXIST,
        "save replaces only a file of its own format. Choose another path, or delete",
        str(path),
    )
