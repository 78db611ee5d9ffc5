"""Parametric families from which the private records are drawn.

Internally θ has shape (n_chains, n_parameters), and the first axis of other arrays has
length n_chains or 1.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri

from ..._utils.typing import Array
from ..._utils.validation import check_positive

_REAL, _POSITIVE = (-np.inf, np.inf), (0.0, np.inf)


class Population:
    """A family of distributions with unknown parameters.

    Parameters
    ----------
    family : scipy.stats distribution, not frozen
        Or any object with ``cdf(x, **parameters)`` and ``ppf(q, **parameters)``
        that broadcast over arrays.
    parameters : dict of str to (low, high)
        The unknown arguments of `family`, each with its open range.
    fixed : dict or None, default=None
        The known arguments of `family`.
    discrete : bool or None, default=None
        Whether the records are integers. None is True for SciPy's discrete
        families only.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> from sksynthbayes.direct import Population
    >>> Population(stats.gamma, {"scale": (0, np.inf)}, fixed={"a": 2})
    Population(scale)
    """

    def __init__(
        self,
        family: Any,
        parameters: Mapping[str, tuple[float, float]],
        fixed: Mapping[str, Any] | None = None,
        discrete: bool | None = None,
    ) -> None:
        if not (hasattr(family, "cdf") and hasattr(family, "ppf")):
            raise ValueError("family must have cdf and ppf, as scipy.stats.gamma has.")
        if (
            not isinstance(parameters, Mapping)
            or not parameters
            or not all(np.shape(r) == (2,) and r[0] < r[1] for r in parameters.values())
        ):
            raise ValueError(
                "parameters must map each unknown's name to its (low, high), such as "
                f"{{'scale': (0, np.inf)}}, got {parameters!r}."
            )
        self.family, self.parameters = family, dict(parameters)
        self.fixed = dict(fixed or {})
        self.discrete = (
            isinstance(family, stats.rv_discrete) if discrete is None else discrete
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self.parameters)})"

    def _make_arguments(self, theta: Array, template: Array) -> dict[str, Any]:
        columns = theta.T.reshape(*theta.T.shape, *[1] * (template.ndim - 1))
        return self.fixed | dict(zip(self.parameters, columns, strict=True))

    def _cdf(self, x: Array, theta: Array) -> Array:
        return self.family.cdf(x, **self._make_arguments(theta, x))

    def _ppf(self, q: Array, theta: Array) -> Array:
        return self.family.ppf(q, **self._make_arguments(theta, q))

    def _draw_base(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        """Draw noise independent of θ, which `_make_records` maps to records."""
        return rng.random(shape)

    def _make_records(self, base: Array, theta: Array) -> Array:
        return self._ppf(base, theta)


def check_population(population: Any) -> Population:
    """Return `population` if it is one."""
    if not isinstance(population, Population):
        raise ValueError(
            "population must be a Population, such as NormalMean() or Bernoulli(), "
            f"got {population!r}."
        )
    return population


class _NormalFamily:
    """SciPy's normal, without its cost per call, by sd or by variance."""

    @staticmethod
    def get_sd(sd: Any = None, variance: Any = None) -> Array:
        return np.sqrt(variance) if sd is None else sd

    def cdf(self, x: Array, mean: Array, **spread: Array) -> Array:
        return ndtr((x - mean) / self.get_sd(**spread))

    def ppf(self, q: Array, mean: Array, **spread: Array) -> Array:
        return mean + self.get_sd(**spread) * ndtri(q)


class _NormalPopulation(Population):
    def _draw_base(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return rng.standard_normal(shape)

    def _make_records(self, base: Array, theta: Array) -> Array:
        arguments = self._make_arguments(theta, base)
        return arguments.pop("mean") + self.family.get_sd(**arguments) * base


class Normal(_NormalPopulation):
    """Normal records with an unknown `mean` and `sd`."""

    def __init__(self) -> None:
        super().__init__(_NormalFamily(), {"mean": _REAL, "sd": _POSITIVE})


class NormalMean(_NormalPopulation):
    """Normal records with an unknown `mean`.

    Parameters
    ----------
    sd : float, default=1.0
        The known standard deviation.
    """

    def __init__(self, sd: float = 1.0) -> None:
        fixed = {"sd": check_positive("sd", sd)}
        super().__init__(_NormalFamily(), {"mean": _REAL}, fixed)


class NormalVariance(_NormalPopulation):
    """Normal records with mean 0 and an unknown `variance`."""

    def __init__(self) -> None:
        super().__init__(_NormalFamily(), {"variance": _POSITIVE}, {"mean": 0.0})


class _UniformFamily:
    def cdf(self, x: Array, half_width: Array) -> Array:
        return np.clip((1 + x / half_width) / 2, 0.0, 1.0)

    def ppf(self, q: Array, half_width: Array) -> Array:
        return (2 * q - 1) * half_width


class SymmetricUniform(Population):
    """Uniform records between minus and plus an unknown `half_width`."""

    def __init__(self) -> None:
        super().__init__(_UniformFamily(), {"half_width": _POSITIVE})


class _BernoulliFamily:
    def cdf(self, x: Array, p: Array) -> Array:
        return np.where(x >= 1, 1.0, (x >= 0) * (1 - p))

    def ppf(self, q: Array, p: Array) -> Array:
        return (q > 1 - p).astype(float)


class Bernoulli(Population):
    """Records that are 1 with an unknown probability `p`, and otherwise 0."""

    def __init__(self) -> None:
        super().__init__(_BernoulliFamily(), {"p": (0.0, 1.0)}, discrete=True)
