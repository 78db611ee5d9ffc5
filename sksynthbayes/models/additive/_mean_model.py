"""An additive model of an outcome's mean, fitted by quasi-likelihood.

References
----------
Wedderburn (1974), "Quasi-likelihood functions, generalized linear models, and the
Gauss-Newton method", Biometrika 61.
"""

from dataclasses import dataclass

import numpy as np

from ..._utils.typing import Array
from ..distributions import NormalPosterior
from ..glm._likelihoods import NormalLikelihood, PoissonLikelihood
from ._solver import PredictorFit, WeightDesign, fit_predictor

_MIN_DISPERSION = 1e-6  # Of the standardised outcome; bounds the condition number.


@dataclass(frozen=True, eq=False)
class MeanModel:
    """A fit to the standardised outcome, (y - `centre`) / `unit`."""

    link: str
    centre: float
    unit: float
    fit: PredictorFit

    def compute_effects(
        self, design: WeightDesign, variances: Array | None = None
    ) -> NormalPosterior:
        """Return the posterior of the intercept and effects, in the outcome's units.

        Given each row's variance times its count, the covariance is the sandwich, so
        it holds where the link's own variance function does not.
        """
        posterior = self.fit.posterior
        if variances is not None:
            scores = variances / (self.unit * self.fit.dispersion) ** 2
            prior_variances = self.fit.variances[design.prior.groups]
            middle = design.compute_gram(scores) + np.diag(1 / prior_variances)
            inner = np.linalg.cholesky(posterior.factor.T @ middle @ posterior.factor)
            posterior = NormalPosterior(posterior.mean, posterior.factor @ inner)
        effects = design.compute_effects(posterior)
        is_log = self.link == "log"
        scale, shift = (1, np.log(self.unit)) if is_log else (self.unit, self.centre)
        mean = scale * effects.mean
        mean[0] += shift
        return NormalPosterior(mean, scale * effects.factor)


def fit_mean_model(
    design: WeightDesign,
    y: Array,
    weights: Array,
    link: str,
    reference: MeanModel | None,
) -> tuple[MeanModel, Array]:
    """Return the model, and the rows' fitted means.

    Under the log link, the variance is taken as proportional to the mean.
    """
    is_log, total = link == "log", weights.sum()
    if reference is None:
        mean = weights @ y / total
        sd = np.sqrt(weights @ (y - mean) ** 2 / total)
        centre, unit = (0.0, mean) if is_log else (mean, sd or abs(mean) or 1.0)
    else:
        centre, unit = reference.centre, reference.unit
    outcomes = (y - centre) / unit
    likelihood = PoissonLikelihood if is_log else NormalLikelihood

    def estimate_dispersion(means: Array, n_effective: float) -> float:
        squares = weights @ (outcomes - means) ** 2
        return max(squares / max(total - n_effective, 1), _MIN_DISPERSION)

    fit = fit_predictor(
        design,
        lambda dispersion: likelihood(outcomes, weights / dispersion),
        reference.fit if reference else None,
        estimate_dispersion,
    )
    predictor = design.matrix @ fit.posterior.mean
    means = centre + unit * (np.exp(predictor) if is_log else predictor)
    return MeanModel(link, centre, unit, fit), means
