"""Measures one analysis's scores, in rounds that improve its pilot estimate.

The pilot, its whitening and the state of its transforms come from the release alone.
"""

import warnings
from dataclasses import replace

import numpy as np

from ..._utils.limits import MAX_ANNOUNCED_PARAMETERS
from ...analysis import AnalysisSpec, CodeGrid, Dataset, get_published_levels
from ...domain.kinds import ValueKind
from ...domain.numbers import NumberCodec
from ...domain.whitening import Whitening
from ...inference.features import UNCONSTRAINED
from ...privacy.mechanisms.marginals import Measurement, MeasurementKind
from ...privacy.mechanisms.scores import ScoreMeter
from ...privacy.plans.follow_up_plan import FollowUpPlan
from .._evidence import convert_scores
from .._marginal_posterior import MarginalPopulationPosterior
from ._clipping import choose_radius, whiten_scores

# Of the analysis's budget. The Hessian's error multiplies the pilot's, so a rough
# pilot is corrected twice. The first round is too noisy to be worth the engine's time.
_PILOT_SHARES, _NORM_SHARE = (0.04, 0.12), 0.05
_PILOT_CLIPPED_SHARE = 0.05  # A pilot gains more from less noise than from less bias.
_PILOT_ERROR = 5.0  # A rough fit's typical error, in the real rows' standard errors.
_N_TILTS = 6
# In noise sds of a sum over the unit ball: 50 rows at epsilon=1. Clipping more leaves
# a bias beyond what the posterior's tails cover.
_CLIPPED_ROWS = 3.0
_CLIPPED_SHARES = 0.001, 0.1  # The pilot's pool cannot locate a farther quantile.


class Announcement:
    """An analysis, bound to a rough estimate of the population of `posterior`.

    Construction spends no budget. It raises ValueError if the analysis cannot be
    fitted on the published domain.
    """

    def __init__(
        self, spec: AnalysisSpec, posterior: MarginalPopulationPosterior
    ) -> None:
        self._schema = schema = posterior.schema
        self.columns = tuple(
            i
            for i, codec in enumerate(schema.codecs)
            if str(codec.name) in spec.columns
        )
        codecs = [schema.codecs[c] for c in self.columns]
        self._grid = CodeGrid(codecs)
        # A cell's centre stands for its values, unless the analysis has a step there.
        self._exact_columns = tuple(
            i
            for i, codec in enumerate(codecs)
            if isinstance(codec, NumberCodec)
            and codec.type.kind in (ValueKind.INTEGER, ValueKind.FLOAT)
            and not codec.type.is_category
            and str(codec.name) not in spec.resolved_columns
        )
        self._pool = posterior.approximate_centre(self.columns)
        with warnings.catch_warnings(action="ignore"):  # They are for the analyst.
            self._model = spec.bind(
                self._make_dataset(),
                get_published_levels(codecs),
                np.random.default_rng(0),
            )
        if (count := len(self._model.parameter_names)) > MAX_ANNOUNCED_PARAMETERS:
            raise ValueError(
                f"It has {count:,} parameters, and the limit is "
                f"{MAX_ANNOUNCED_PARAMETERS}. Remove terms, or group levels."
            )
        self._update_function()
        self.size = self._scores.shape[1]
        if not self._scores.any():
            raise ValueError("Its columns are constant on the published domain.")

    def update_pilot(self, posterior: MarginalPopulationPosterior) -> None:
        """Estimate the population again, from a posterior with more measurements."""
        self._pool = posterior.approximate_centre(self.columns)
        self._update_function()

    def _make_dataset(self) -> Dataset:
        rows = self._schema.decode(self.columns, self._pool.codes, None)
        return Dataset.from_values(rows, self._pool.weights, is_synthetic=True)

    def _update_function(self) -> None:
        self._function = self._model.tabulate_scores(self._make_dataset(), self._grid)
        self._scores = self._function(self._pool.codes)

    def measure(self, plan: FollowUpPlan, rho: float) -> list[Measurement]:
        """Spend `rho` on small rounds, the radius, and the main round."""
        meter = plan.select_scores(self.columns, self._exact_columns)
        for share in _PILOT_SHARES:
            whitening = whiten_scores(
                self._scores, self._pool.weights, _PILOT_CLIPPED_SHARE
            )
            pilot = self._measure_sums(meter, whitening, share * rho)
            self._tilt_pool(pilot)
            self._update_function()

        main_rho = (1 - sum(_PILOT_SHARES) - _NORM_SHARE) * rho
        n_clipped = _CLIPPED_ROWS * np.sqrt(2 / main_rho)
        clipped_share = np.clip(n_clipped / self._pool.weights.sum(), *_CLIPPED_SHARES)
        whitening = whiten_scores(self._scores, self._pool.weights, clipped_share)
        exact = self._function.resolve_values(self._grid, self._exact_columns)
        histogram = meter.release_norms(exact, whitening, _NORM_SHARE * rho)
        radius = choose_radius(*histogram, n_clipped)
        whitening = replace(whitening, matrix=whitening.matrix / radius)
        return [pilot, self._measure_sums(meter, whitening, main_rho)]

    def _measure_sums(
        self, meter: ScoreMeter, whitening: Whitening, rho: float
    ) -> Measurement:
        exact = self._function.resolve_values(self._grid, self._exact_columns)
        sums, scale = meter.release_sums(exact, whitening, rho)
        sums[0, 0] = self._pool.weights.sum()
        names = tuple(self._schema.codecs[c].name for c in self.columns)
        return Measurement(
            MeasurementKind.SCORES,
            names,
            sums,
            scale,
            whitening,
            function=self._function,
        )

    def _tilt_pool(self, measurement: Measurement) -> None:
        """Reweight the pool towards `measurement`, as far as its noise allows."""
        noisy = convert_scores(measurement, range(len(self.columns)))
        assert not isinstance(noisy.features, tuple)
        design, weights = noisy.features.bind(self._pool.codes), self._pool.weights
        penalties = np.minimum((noisy.noise_sds / _PILOT_ERROR) ** 2 + 1, UNCONSTRAINED)
        multipliers = np.zeros(len(penalties))
        for _ in range(_N_TILTS):
            curvature = design.compute_curvature(weights, penalties)
            design.tilt_weights(
                weights, multipliers, noisy.values, penalties, curvature
            )
