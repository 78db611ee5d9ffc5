"""The regression methods: the releases that each reads, and its algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._utils.validation import check_option
from ...mcmc.diagnostics import Diagnostics
from ._chains import BernsteinSheldonChains, Chains, NormalXChains, run_chains
from ._fixed import fit_fast, fit_fixed_s
from ._gaussian_mixture import GaussianMixture
from ._model import NoisySums, RegressionPrior
from ._noise_aware import fit_noise_aware

type PosteriorFit = tuple[GaussianMixture, Diagnostics | None]


@dataclass(frozen=True)
class Method:
    """A regression method. The first of the `releases` that it reads is its default."""

    releases: tuple[str, ...]

    def check_release(
        self, name: str, release: str, neighbors: str, size: int, min_row_count: int
    ) -> None:
        """Raise ValueError if the method cannot use a release of `size` columns."""
        check_option(f"With method={name!r}, release", release, self.releases)


@dataclass(frozen=True)
class PosteriorMethod(Method, ABC):
    """A method that gives a posterior, and not only a point estimate."""

    @abstractmethod
    def fit_posterior(
        self,
        sums: NoisySums,
        prior: RegressionPrior,
        n_chains: int,
        n_iterations: int,
        rng: np.random.Generator,
    ) -> PosteriorFit:
        """Return the posterior, with diagnostics if the method runs chains."""


@dataclass(frozen=True)
class _DeterministicMethod(PosteriorMethod):
    fit: Callable[[NoisySums, RegressionPrior], GaussianMixture]

    def fit_posterior(
        self,
        sums: NoisySums,
        prior: RegressionPrior,
        n_chains: int,
        n_iterations: int,
        rng: np.random.Generator,
    ) -> PosteriorFit:
        return self.fit(sums, prior), None


@dataclass(frozen=True)
class _ChainMethod(PosteriorMethod):
    make_chains: Callable[..., Chains]
    max_coefficients: int

    def check_release(
        self, name: str, release: str, neighbors: str, size: int, min_row_count: int
    ) -> None:
        super().check_release(name, release, neighbors, size, min_row_count)
        context = f"As method={name!r} uses the exact row counts, neighbors"
        check_option(context, neighbors, ["replace"])
        if size > min(self.max_coefficients, min_row_count):
            raise ValueError(
                f"method={name!r} takes at most {self.max_coefficients} coefficients, "
                "and no more than any party has rows. Use method='noise-aware'."
            )

    def fit_posterior(
        self,
        sums: NoisySums,
        prior: RegressionPrior,
        n_chains: int,
        n_iterations: int,
        rng: np.random.Generator,
    ) -> PosteriorFit:
        return run_chains(self.make_chains(sums, prior, n_chains, rng), n_iterations)


class _NormalXMethod(_ChainMethod):
    def fit_posterior(
        self,
        sums: NoisySums,
        prior: RegressionPrior,
        n_chains: int,
        n_iterations: int,
        rng: np.random.Generator,
    ) -> PosteriorFit:
        if not sums.xy_sd.any():  # Without noise, S is known.
            return fit_fixed_s(sums, prior, ridge=0.0), None
        if not sums.xy_sd.all():
            raise ValueError(
                "method='normal-x' cannot mix noisy summaries with exact ones. Use "
                "method='fixed-s'."
            )
        return super().fit_posterior(sums, prior, n_chains, n_iterations, rng)


METHODS: dict[str, Method] = {
    "noise-aware": _DeterministicMethod(("balanced",), fit_noise_aware),
    "fast": _DeterministicMethod(("plain", "balanced"), fit_fast),
    "fixed-s": _DeterministicMethod(("plain", "balanced"), fit_fixed_s),
    "normal-x": _NormalXMethod(("plain",), NormalXChains, 50),
    "bernstein-sheldon": _ChainMethod(("joint",), BernsteinSheldonChains, 25),
    "adassp": Method(("split",)),
}
