"""A cache of fitted components, which the candidates of a search share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import joblib
from sklearn.base import clone
from sklearn.utils.validation import check_memory

from ._release import ReleaseSource


def _call_function(key: str, seed: int, function: Callable[[], Any]) -> Any:
    return function()


@dataclass(frozen=True, eq=False)
class ComponentCache:
    """Stores the fits of the estimator and the data sets that `key` identifies."""

    memory: Any
    key: str

    @classmethod
    def from_source(
        cls, memory: Any, estimator: Any, source: ReleaseSource
    ) -> ComponentCache:
        """Return the cache of `estimator` on the data sets of `source`."""
        unfitted = clone(estimator, safe=False)
        key = joblib.hash((unfitted, source.describe_datasets()))
        return cls(check_memory(memory), key)

    def load[T](self, seed: int, fit: Callable[[], T]) -> T:
        """Return the stored result for a data set's `seed`, or else that of `fit`."""
        cached = self.memory.cache(_call_function, ignore=["function"])
        return cached(self.key, seed, fit)
