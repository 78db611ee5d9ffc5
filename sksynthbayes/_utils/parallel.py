"""Parallel tasks with progress, on every joblib backend."""

from collections.abc import Callable, Iterable
from typing import Any

from sklearn.utils.parallel import Parallel, delayed


class _ReportingParallel(Parallel):
    """Reports through a hook, as the multiprocessing backend yields no generator."""

    report_progress: Callable[[int], Any]

    def print_progress(self) -> None:
        super().print_progress()
        self.report_progress(self.n_completed_tasks)


def map_in_parallel[T, R](
    function: Callable[[T], R],
    tasks: Iterable[T],
    n_jobs: int | None,
    report_progress: Callable[[int], Any],
) -> list[R]:
    """Apply `function` to each task, and report the count of completed tasks."""
    # Memory-mapped arrays are read-only, which the Numba kernels do not accept.
    parallel = _ReportingParallel(n_jobs, max_nbytes=None)
    parallel.report_progress = report_progress
    return parallel(delayed(function)(task) for task in tasks)
