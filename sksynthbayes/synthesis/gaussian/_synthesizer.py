"""The synthesizer of Gaussian rows."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..._utils.progress import make_progress_bar
from ..._utils.threads import limit_threads
from ..._utils.typing import Seed
from ...domain.containers import get_target_name, read_table
from ...domain.schema import Schema
from ...domain.validation.specs import NumberSpec, read_column_specs
from ...domain.validation.survey_design import SurveyDesign
from ...exceptions import NoiseDominatesWarning
from ...mcmc.diagnostics import warn_unless_converged
from ...models import make_gaussian_prior
from ...privacy.accounting.budget import PrivacyBudget
from ...privacy.accounting.statement import PrivacyStatement
from ...privacy.plans.gaussian_plan import (
    GaussianMeasurementPlan,
    GaussianMeasurementResult,
)
from .._base import BaseSynthesizer
from .._finalization import finalize_classes
from .._notes import make_gaussian_notes
from .._privacy_config import PrivacyConfig
from .._release import Release
from ._inference import infer_exact_posterior, infer_noisy_posterior

_PRIOR_PARAMETERS = (
    "known_mean",
    "known_variance",
    "prior_mean",
    "prior_count",
    "prior_variance",
    "prior_dof",
)


class GaussianSynthesizer(BaseSynthesizer):
    """Differentially private Gaussian rows that carry their own uncertainty.

    It measures the first and second moments of clipped rows with Gaussian noise,
    and infers the mean and covariance with that noise in the likelihood. With a
    categorical `y`, each class has its own. Each data set comes from its own draw.

    The rows carry means, variances and linear relationships, and nothing else. They
    are not clipped to the bounds, and integers come out as floats, since clipping
    and rounding would bias those moments.

    Parameters
    ----------
    epsilon : float, default=1.0
        The privacy loss of each `fit`. `float("inf")` means no privacy, and gives
        the conjugate posterior predictive.
    delta : float, default=1e-9
        The probability that the guarantee fails. Keep it far below 1 / n_samples.
    domain : dict, "observed" or None, default=None
        Public information by column name, or by position for arrays: a `Numeric`,
        to whose bounds the real values are clipped, or a list of classes. Other
        columns are learned privately, from the same budget. "observed" declares
        that the classes and ranges in the data are public. An undeclared integer
        `y` holds classes if it takes at most 10 values.
    known_mean, known_variance : float, array-like or None, default=None
        What is public about the numbers, as in `BayesianGaussian`.
    prior_mean, prior_variance : float or array-like, default=0.0 and 1.0
        The centre of the prior, as in `BayesianGaussian`.
    prior_count, prior_dof : float or None, default=None
        The weight of each, in pseudo-observations. None is a flat prior.
    neighbors : {"replace", "add-remove"}, default="replace"
        The neighbouring relation of tables. Under "replace" the number of rows is
        public; under "add-remove" it is estimated.
    budget : PrivacyBudget or None, default=None
        A limit shared with other fits.
    noise_seed : int or None, default=None
        For experiments on public data only. It makes the privacy noise repeatable,
        which voids the guarantee.
    random_state : int, Generator or None, default=None
        Seeds the posterior sampler and the series of samples, never the noise.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    release_ : Release
        The public result.
    domain_ : dict
        A `Categorical` or `Numeric` for each column.
    measurements_ : list of Measurement
        The noisy class sizes, and then the noisy moments of each class.
    privacy_ : PrivacyStatement
        The guarantee. Print it for a plain statement.
    diagnostics_ : Diagnostics
        `max_rhat` and `min_ess` over the whitened means and variances.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if all are strings.

    Examples
    --------
    >>> import numpy as np
    >>> from sksynthbayes import GaussianSynthesizer
    >>> heights = np.random.default_rng(0).normal(170, 10, size=(20_000, 1))
    >>> synthesizer = GaussianSynthesizer(epsilon=1.0).fit(heights)
    >>> round(synthesizer.sample().mean(), -1).item()
    170.0
    """

    def __init__(
        self,
        epsilon: float = 1.0,
        *,
        delta: float = 1e-9,
        domain: Mapping[Any, Any] | str | None = None,
        known_mean: Any = None,
        known_variance: Any = None,
        prior_mean: Any = 0.0,
        prior_count: float | None = None,
        prior_variance: Any = 1.0,
        prior_dof: float | None = None,
        neighbors: str = "replace",
        budget: PrivacyBudget | None = None,
        noise_seed: Seed = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.epsilon = epsilon
        self.delta = delta
        self.domain = domain
        self.known_mean = known_mean
        self.known_variance = known_variance
        self.prior_mean = prior_mean
        self.prior_count = prior_count
        self.prior_variance = prior_variance
        self.prior_dof = prior_dof
        self.neighbors = neighbors
        self.budget = budget
        self.noise_seed = noise_seed
        self.random_state = random_state
        self.verbose = verbose

    def _make_release(
        self,
        X: Any,
        y: Any,
        y_is_class: bool,
        design: SurveyDesign | None,
        rng: np.random.Generator,
    ) -> Release:
        if design is not None:
            raise ValueError(
                "GaussianSynthesizer takes neither sample_weight nor groups. Use "
                "NoiseAwareSynthesizer."
            )
        config = PrivacyConfig(self)
        table = read_table(X, y)
        target = None if y is None else get_target_name(y)
        specs = read_column_specs(
            table, self.domain, config.observed, target if y_is_class else None
        )
        plan = GaussianMeasurementPlan(
            table,
            specs,
            config.epsilon,
            config.delta,
            config.neighbors,
            self._may_hold_classes(target, specs[-1]),
            config.observed,
        )
        n_numbers = sum(isinstance(r, NumberSpec) for r in specs)
        make_gaussian_prior(self, n_numbers)  # Validate before spending budget.
        config.charge_budget()

        if config.epsilon == np.inf:
            codecs, groups = plan.copy_rows()
            schema = Schema(table.container, codecs)
            prior = make_gaussian_prior(self, groups[0].shape[1])
            posterior = infer_exact_posterior(schema, prior, groups)
            privacy = config.make_statement({}, specs)
            return Release(schema, posterior, privacy, [], table.n_rows, target)

        result = finalize_classes(plan.run(config.noise))
        privacy = config.make_statement(result.spent, specs)
        with limit_threads(1):
            return self._infer_release(table.container, result, privacy, target, rng)

    def _may_hold_classes(self, target: Hashable | None, last_request: Any) -> bool:
        """Return whether only its values determine if `y` holds numbers or classes."""
        declared = self.domain if isinstance(self.domain, Mapping) else {}
        return (
            target is not None
            and last_request.type.may_be_integer
            and target not in declared
            and not isinstance(self.domain, list | tuple)
            # A prior that is an array has already fixed how many numbers there are.
            and not any(np.ndim(getattr(self, name)) for name in _PRIOR_PARAMETERS)
        )

    def _infer_release(
        self,
        container: str,
        result: GaussianMeasurementResult,
        privacy: PrivacyStatement,
        target: Hashable | None,
        rng: np.random.Generator,
    ) -> Release:
        """Build the release by post-processing, without access to the private table."""
        schema, measurements = Schema(container, result.codecs), result.measurements
        prior = make_gaussian_prior(self, len(measurements[-1].columns))
        with make_progress_bar("Sampling the posterior", self.verbose) as bar:
            posterior = infer_noisy_posterior(
                schema, prior, measurements, rng, bar.update, result.margins
            )
        notes = make_gaussian_notes(posterior, result.incomplete)
        for note in notes:
            warnings.warn(note, NoiseDominatesWarning, stacklevel=5)
        warn_unless_converged(
            posterior.diagnostics,
            "The posterior sampler did not converge",
            "Use fewer columns or classes, or more rows.",
            stacklevel=5,
        )
        n_rows = result.n_rows or round(np.median(posterior.counts.sum(axis=1)))
        privacy = replace(privacy, notes=notes)
        return Release(schema, posterior, privacy, measurements, n_rows, target)
