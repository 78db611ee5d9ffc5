"""Wall time and peak memory of named calls."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from peer_runners.protocol import get_peak_megabytes


class Stopwatch:
    """Call it with a label, a function and its arguments."""

    def __init__(self, title):
        self.title, self.seconds, self.peak_mb = title, {}, {}

    def __call__(self, label, function, *args, **kwargs):
        """Time one call, and return its result."""
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak memory.
        start = time.perf_counter()
        result = function(*args, **kwargs)
        self.seconds[label] = time.perf_counter() - start
        self.peak_mb[label] = get_peak_megabytes()
        return result

    def print_times(self, baseline):
        """Print each call's time, also as a multiple of the call `baseline`."""
        print(self.title)
        for label, seconds in self.seconds.items():
            ratio = seconds / self.seconds[baseline]
            print(
                f"  {label:42}{seconds:9.3f} s {ratio:9.3f} x baseline"
                f"{self.peak_mb[label]:7.0f} MB",
                flush=True,
            )


def run_in_subprocess(function, *args):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()
