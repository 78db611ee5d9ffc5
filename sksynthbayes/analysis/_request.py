"""An analysis as a small JSON file, which holds only text."""

import json
from typing import Any

from .._utils.files import PathLike
from .._utils.limits import MAX_REQUEST_BYTES
from ._base import REQUEST_FORMAT, REQUEST_VERSION
from ._description import Description
from .regression._estimator import Regression

_TYPES: dict[str, type[Regression | Description]] = {
    "Regression": Regression,
    "Description": Description,
}


def _build_analysis(content: bytes) -> Regression | Description:
    if len(content) > MAX_REQUEST_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_REQUEST_BYTES:,} bytes")
    fields: Any = json.loads(content)
    if not isinstance(fields, dict) or fields.get("format") != REQUEST_FORMAT:
        raise ValueError(f"its format is not {REQUEST_FORMAT!r}")
    if fields["version"] != REQUEST_VERSION:
        raise ValueError(
            f"it has format version {fields['version']!r}, and this library reads "
            f"version {REQUEST_VERSION}; upgrade sksynthbayes"
        )
    if fields["type"] not in _TYPES:
        raise ValueError(f"its type must be one of {[*_TYPES]}")
    return _TYPES[fields["type"]](**fields["parameters"])._copy_as_request()


def load_analysis(path: PathLike) -> Regression | Description:
    """Read an analysis that `save` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or path-like
        The request file.

    Returns
    -------
    Regression or Description
        The unfitted analysis. Print it to review what it asks.

    Raises
    ------
    ValueError
        If the file is corrupt, too large or from a newer version, or if an expression
        is outside the formula language.
    """
    with open(path, "rb") as file:
        content = file.read(MAX_REQUEST_BYTES + 1)
    try:
        return _build_analysis(content)
    except (LookupError, RecursionError, TypeError, ValueError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ValueError(
            f"{str(path)!r} is not a valid analysis request: {reason.rstrip('.')}. Ask "
            "the analyst for a file that the analysis's save method wrote."
        ) from None
