"""Progress bars."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

# The seconds after which a step without `verbose` gets a bar, or None for never.
_DELAY: ContextVar[float | None] = ContextVar("delay", default=None)


@contextmanager
def show_progress(delay: float = 1.0) -> Iterator[None]:
    """Show a progress bar for each long step of any call within the block.

    The bars count columns, tables, data sets and iterations. No bar counts the rows
    that a synthesizer measures.

    Parameters
    ----------
    delay : float, default=1.0
        The seconds that a step runs before its bar appears.

    Examples
    --------
    >>> from sksynthbayes import NoiseAwareSynthesizer, show_progress
    >>> from sksynthbayes.datasets import load_adult
    >>> with show_progress():
    ...     rows = NoiseAwareSynthesizer().fit(load_adult()[["race"]]).sample()
    """
    token = _DELAY.set(float(delay))
    try:
        yield
    finally:
        _DELAY.reset(token)


def make_progress_bar(description: str, verbose: int, total: int | None = None) -> tqdm:
    """Return a bar that is displayed with `verbose`, or within `show_progress`."""
    delay = 0 if verbose else _DELAY.get()
    return tqdm(
        desc=description,
        total=total,
        disable=delay is None,
        delay=delay or 0,
        leave=bool(verbose),
    )


def track_progress[T](items: Iterable[T], description: str) -> Iterable[T]:
    """Return `items`, with a bar within `show_progress`."""
    delay = _DELAY.get()
    return (
        items if delay is None else tqdm(items, description, leave=False, delay=delay)
    )


def make_progress_callback(bar: tqdm, positions: Sequence[int]) -> Callable[[int], Any]:
    """Return a callback that moves `bar` to `positions[completed_count]`."""
    return lambda completed_count: bar.update(positions[completed_count] - bar.n)
