"""What a mixture takes from its components: scikit-learn's attributes, and effects."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if

from ...models.additive import AdditiveModel
from .._introspection import get_final_step
from .._state import EstimatorState, get_state


def _is_additive_model(mixture: Any) -> bool:
    return isinstance(get_final_step(mixture.estimator), AdditiveModel)


class AttributesMixin:
    """Provides `coef_`, `intercept_`, `feature_importances_` and `summarize_effect`."""

    def _average_attribute(self, name: str) -> Any:
        """Return its mean, or raise AttributeError if the components lack it."""
        components = get_state(self).components
        return np.mean([getattr(component, name) for component in components], axis=0)

    @property
    def coef_(self) -> Any:
        """The mean of the components' coefficients."""
        return self._average_attribute("coef_")

    @property
    def intercept_(self) -> Any:
        """The mean of the components' intercepts."""
        return self._average_attribute("intercept_")

    @property
    def feature_importances_(self) -> Any:
        """The mean of the components' feature importances."""
        return self._average_attribute("feature_importances_")

    @available_if(_is_additive_model)
    def summarize_effect(self, feature: Hashable, level: float = 0.95) -> pd.DataFrame:
        """Tabulate one feature's effect in an additive estimator.

        Parameters
        ----------
        feature : str or int
            The name of a feature that the estimator receives, or else its position.
        level : float, default=0.95
            The posterior probability inside each interval.

        Returns
        -------
        DataFrame
            The columns of `summary`, for each knot or level. With more than two
            classes, the index also has each class but the first.
        """
        state = get_state(self)
        assert isinstance(state, EstimatorState)
        first = state.components[0]
        names = getattr(first, "feature_names_in_", None)
        return first.select_effect(state.require_posterior(), feature, level, names)
