"""The synthesizers' base class, which delegates to the release after `fit`."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._utils.features import record_features
from .._utils.files import PathLike
from .._utils.typing import Seed
from .._utils.validation import make_rng
from ..domain import Categorical, Numeric
from ..domain.validation.parsing_errors import warn_about_letter_case
from ..domain.validation.specs import parse_domain
from ..domain.validation.survey_design import SurveyDesign
from ..mcmc.diagnostics import Diagnostics
from ..privacy.accounting.statement import PrivacyStatement
from ..privacy.mechanisms.marginals import Measurement
from ._release import Release, SyntheticDatasets


class BaseSynthesizer(BaseEstimator, ABC):
    """A synthesizer turns a table into a `Release`."""

    epsilon: float
    noise_seed: Seed
    random_state: Seed

    @abstractmethod
    def _make_release(
        self,
        X: Any,
        y: Any,
        y_is_class: bool,
        design: SurveyDesign | None,
        rng: np.random.Generator,
    ) -> Release:
        """Check the input, spend the budget and return the result."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure the table, and make its release.

        Each call spends `epsilon` again. Input is checked before any is spent.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The private table, from pandas, polars or NumPy. One row is one person.
        y : array-like of shape (n_samples,), default=None
            A column that analyses will predict. It becomes the last column, named
            after the Series or "target", and gets a larger share of the budget.

        Returns
        -------
        self
            The fitted synthesizer.
        """
        return self._fit(X, y)

    def _fit(
        self,
        X: Any,
        y: Any,
        y_is_class: bool = False,
        design: SurveyDesign | None = None,
    ) -> Self:
        """Fit; with `y_is_class`, `y` has levels even if they are numbers."""
        rng = make_rng(self.random_state)
        self.release_ = self._make_release(X, y, y_is_class, design, rng)
        names = [*self.release_.schema.positions][: None if y is None else -1]
        record_features(self, names)
        self._sampling_rng = None if self.random_state is None else rng.spawn(1)[0]
        schema = self.release_.schema
        declarations = parse_domain(getattr(self, "domain", None), schema.positions)
        warn_about_letter_case(schema, declarations, stacklevel=3)
        return self

    def _get_release(self) -> Release:
        check_is_fitted(self, "release_")
        return self.release_

    @property
    def domain_(self) -> dict[Hashable, Categorical | Numeric]:
        """A `Categorical` or `Numeric` for each column."""
        return self._get_release().domain_

    @property
    def measurements_(self) -> Sequence[Measurement]:
        """The noisy statistics."""
        return self._get_release().measurements_

    @property
    def privacy_(self) -> PrivacyStatement:
        """The guarantee. Print it for a plain statement."""
        return self._get_release().privacy_

    @property
    def diagnostics_(self) -> Diagnostics:
        """Convergence diagnostics of the posterior."""
        return self._get_release().diagnostics_

    def sample(
        self,
        n_samples: int | None = None,
        random_state: Seed = None,
        *,
        point_estimate: bool = False,
        where: str | None = None,
    ) -> Any:
        """Draw one data set, from one posterior draw.

        Parameters
        ----------
        n_samples : int or None, default=None
            The number of rows; by default that of the real table.
        random_state : int, Generator or None, default=None
            Makes this call repeatable. Otherwise each call gives new rows.
        point_estimate : bool, default=False
            Whether to use the point estimate of the population; see `Release.sample`.
        where : str or None, default=None
            A condition that every row satisfies, such as `"age >= 65"`.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_columns)
            All columns, in the container and dtypes that `fit` got.
        """
        release = self._get_release()
        seed = self._sampling_rng if random_state is None else random_state
        return release.sample(
            n_samples, seed, point_estimate=point_estimate, where=where
        )

    def sample_datasets(
        self,
        n_datasets: int,
        n_samples: int | None = None,
        *,
        columns: Sequence[Hashable] | None = None,
        random_state: Seed = None,
    ) -> SyntheticDatasets:
        """Draw independent data sets, each from its own posterior draw.

        Parameters
        ----------
        n_datasets : int
            The number of data sets.
        n_samples : int or None, default=None
            The rows in each; by default those of the real table.
        columns : list or None, default=None
            The columns that you will analyse; see `Release.sample_datasets`.
        random_state : int, Generator or None, default=None
            Makes this call repeatable. Otherwise each call gives new data sets.

        Returns
        -------
        SyntheticDatasets
            A lazy sequence of tables.
        """
        release = self._get_release()
        seed = self._sampling_rng if random_state is None else random_state
        return release.sample_datasets(
            n_datasets, n_samples, columns=columns, random_state=seed
        )

    def save(self, path: PathLike) -> None:
        """Write the release to one pickle-free file, atomically.

        Parameters
        ----------
        path : str or path-like
            The file to create, or a release to replace. `load_release` reads it.
        """
        self._get_release().save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.epsilon != np.inf and self.noise_seed is None
        return tags
