"""The posterior methods of `MixturePosteriorEstimator`."""

from typing import Any

import numpy as np
import pandas as pd

from ..._utils.typing import Array, Seed
from ..._utils.validation import check_sample_size, make_rng
from ...models import ParameterFunction, export_to_arviz
from .._introspection import draw_parameters
from .._state import get_state
from ._accuracy import compute_accuracy_columns
from ._gaussian_approximation import GaussianApproximation, approximate_posterior
from ._intervals import pool_draws


class PosteriorMixin:
    """Describes the posterior of the parameters, from a `MixtureState`."""

    @property
    def component_draws_(self) -> Array:
        """Draws from each component, of shape (n_datasets, k, n_parameters)."""
        if (posterior := get_state(self).posterior) is None:
            raise AttributeError("The estimator has no posterior, and so no draws.")
        return posterior.draws

    def sample_posterior(self, n_samples: int, random_state: Seed = None) -> Array:
        """Draw parameters from the mixture.

        Parameters
        ----------
        n_samples : int
            The number of draws.
        random_state : int, Generator or None, default=None
            Makes this call repeatable. Otherwise each call gives new draws.

        Returns
        -------
        ndarray of shape (n_samples, n_parameters)
            Independent draws, in the order of `parameter_names_`.
        """
        state = get_state(self)
        m, _, n_parameters = state.require_posterior().draws.shape
        rng = state.rng if random_state is None else make_rng(random_state)
        n_samples = check_sample_size(n_samples, n_parameters)
        counts = rng.multinomial(n_samples, np.full(m, 1 / m))
        pairs = zip(state.components, counts.tolist(), strict=True)
        return rng.permutation(
            np.vstack([draw_parameters(c, n, rng) for c, n in pairs if n])
        )

    def credible_interval(
        self, level: float = 0.95, function: ParameterFunction | None = None
    ) -> Array:
        """Find central credible intervals, widened for the finite number of data sets.

        Parameters
        ----------
        level : float, default=0.95
            The probability inside each interval.
        function : callable or None, default=None
            Gives intervals for other quantities. It gets a DataFrame of draws, with a
            column for each parameter, and returns one value or row for each draw.
            `numpy.exp` gives odds ratios.

        Returns
        -------
        ndarray of shape (n_parameters, 2)
            Lower and upper endpoints.
        """
        posterior = get_state(self).require_posterior()
        return posterior.apply_function(function).credible_interval(level)

    def summary(
        self, level: float = 0.95, function: ParameterFunction | None = None
    ) -> pd.DataFrame:
        """Tabulate the posterior.

        Parameters
        ----------
        level : float, default=0.95
            The probability inside each interval.
        function : callable or None, default=None
            As in `credible_interval`.

        Returns
        -------
        DataFrame of shape (n_parameters, 5)
            The columns "mean", "sd", "lower", "upper" and "mc_error", which is the
            standard error of the mean that more data sets would remove.
        """
        posterior = get_state(self).require_posterior()
        return posterior.apply_function(function).summary(level)

    def gaussian_approximation(self, method: str = "auto") -> GaussianApproximation:
        """Approximate the posterior, without the inflation from a finite `size_ratio`.

        Let B be the covariance of the components' means, W their mean covariance,
        and c the size ratio. The mixture itself has the covariance B + W.

        Parameters
        ----------
        method : {"auto", "equation16", "subtract"}, default="auto"
            "equation16" is B / (1 + 1/c), from Räisä, Jälkö and Honkela (2025). It
            also shrinks the privacy noise, so it is right only without any.
            "subtract" is B − W, which holds with noise, but needs a well-specified
            model and can be negative. "auto" takes the larger variance of the two,
            and no less than min(c, 1) W.

        Returns
        -------
        GaussianApproximation
            It has `mean`, `covariance`, `sd`, `credible_interval`, `summary` and
            `sample_posterior`.

        References
        ----------
        Räisä, Jälkö and Honkela (2025). On consistent Bayesian inference from synthetic
        data. Journal of Machine Learning Research, 26.
        """
        state = get_state(self)
        posterior = state.require_posterior()
        means = posterior.draws.mean(axis=1)
        if hasattr(state.components[0], "posterior_mean_"):
            exact = [component.posterior_mean_ for component in state.components]
            means = np.reshape(exact, means.shape)
        return approximate_posterior(posterior, means, state.size_ratio, method)

    def accuracy_report(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the error due to the finite number and size of the data sets.

        Parameters
        ----------
        level : float, default=0.95
            The probability inside the intervals to report on.

        Returns
        -------
        DataFrame of shape (n_parameters, 4)
            "mc_error" is the standard error of the mean. "end_error" is that of the
            interval's less stable endpoint, as a share of its width. The interval is
            "n_datasets_inflation" times wider than with infinitely many data sets, and
            "size_ratio_inflation" times wider than with infinitely many rows. The last
            is NaN for tables that came without `n_original`.
        """
        state = get_state(self)
        posterior = state.require_posterior()
        return pd.DataFrame(
            compute_accuracy_columns(posterior.draws, state.size_ratio, level),
            pd.Index(posterior.parameter_names_, name="parameter"),
        )

    def to_arviz(self) -> Any:
        """Export the posterior to ArviZ, which needs the `arviz` extra.

        Returns
        -------
        xarray.DataTree
            One variable for each parameter, in a single shuffled chain: the
            components are meant to differ, so R-hat across them would mislead.
            `sample_stats.dataset` is the component of each draw. A name that is
            repeated, or is "chain" or "draw", gains a trailing underscore.
        """
        posterior = get_state(self).require_posterior()
        draws = posterior.draws
        order = np.random.default_rng(0).permutation(draws[..., 0].size)
        statistics = {"dataset": order // draws.shape[1]}
        return export_to_arviz(
            pool_draws(draws)[order], posterior.parameter_names_, statistics
        )
