"""Compilation of numerical kernels with Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` at its first call, and cache the machine code on disk.

    The kernel releases the GIL, and divides by zero as NumPy does, without raising. It
    may reorder sums, so that they vectorise.
    """
    kernel = njit(
        function, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"}
    )
    # Numba raises RuntimeError when no cache directory is writable. The kernel is
    # then compiled once in each process.
    with suppress(RuntimeError):
        kernel.enable_caching()
    return kernel
