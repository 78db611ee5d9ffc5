"""Limits on BLAS threads and joblib workers."""

from functools import cache
from numbers import Integral
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController


@cache
def _get_controller() -> ThreadpoolController:
    return ThreadpoolController()


def limit_threads(n_threads: int) -> Any:
    """Return a context in which BLAS uses at most `n_threads`."""
    return _get_controller().limit(limits=n_threads, user_api="blas")


def check_n_jobs(n_jobs: Any) -> int:
    """Return the number of workers that `n_jobs` specifies."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer, got {n_jobs!r}.")
    return effective_n_jobs(n_jobs)
