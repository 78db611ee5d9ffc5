"""Credible intervals and summary tables, for every posterior in the library."""

from typing import Any

import numpy as np
import pandas as pd

from .._utils.typing import Array


class PosteriorSummaryMixin:
    """Provides `credible_interval` and `summary`.

    A subclass defines `parameter_names_`, `_compute_interval` and
    `_compute_mean_and_sd`, and may override `_compute_extra_columns`.
    """

    parameter_names_: Any  # An array of str objects, as an attribute or a property.

    def _compute_interval(self, level: float) -> Array:
        """Validate `level`, and return central intervals, (n_parameters, 2)."""
        raise NotImplementedError

    def _compute_mean_and_sd(self) -> tuple[Array, Array]:
        """Return the posterior mean and sd, each of shape (n_parameters,)."""
        raise NotImplementedError

    def _compute_extra_columns(self) -> dict[str, Array]:
        """Return the columns that `summary` appends after "upper"."""
        return {}

    def credible_interval(self, level: float = 0.95) -> Array:
        """Compute each parameter's central credible interval.

        Parameters
        ----------
        level : float, default=0.95
            The posterior probability inside each interval.

        Returns
        -------
        ndarray of shape (n_parameters, 2)
            Lower and upper limits, in the order of `parameter_names_`.
        """
        return self._compute_interval(level)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the posterior.

        Parameters
        ----------
        level : float, default=0.95
            The posterior probability inside each interval.

        Returns
        -------
        DataFrame with n_parameters rows
            The columns "mean", "sd", "lower" and "upper", by parameter name.
        """
        lower, upper = np.transpose(self.credible_interval(level))
        mean, sd = self._compute_mean_and_sd()
        return pd.DataFrame(
            {"mean": mean, "sd": sd, "lower": lower, "upper": upper}
            | self._compute_extra_columns(),
            index=pd.Index(self.parameter_names_, name="parameter"),
        )
