"""Repeats a release's measurements and inference on synthetic rows.

The domain, the whitening and the noise scales stay as they were. The rows are
public, so the noise is NumPy's and no budget is involved.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._utils.typing import Array
from ..domain.containers import Values
from ..domain.numbers import NumberCodec
from ..domain.whitening import Whitening
from ..privacy.accounting.accountant import Accountant
from ..privacy.mechanisms.marginals import Measurement, measure_table
from ..privacy.noise import Noise
from ..privacy.plans.gaussian_plan import split_rows_by_class
from ._bootstrap_posterior import BootstrapPopulationPosterior
from ._evidence import compute_noise_sds
from ._marginal_posterior import MarginalPopulationPosterior
from ._release import Release
from ._sampling import PopulationPosterior
from .gaussian._inference import infer_exact_posterior, infer_noisy_posterior
from .gaussian._posterior import GaussianPopulationPosterior
from .predictive._posterior import PredictivePopulationPosterior


def _split_by_class(release: Release, rows: Values) -> list[Array]:
    """Return each class's numbers. The Gaussian models rows after clipping."""
    codecs = [
        replace(c, bounds=(-np.inf, np.inf)) if isinstance(c, NumberCodec) else c
        for c in release.schema.codecs
    ]
    return split_rows_by_class(codecs, rows)


def _compute_moments(numbers: Array, whitening: Whitening) -> Array:
    whitened = np.column_stack([np.ones(len(numbers)), whitening(numbers)])
    return whitened.T @ whitened


def compute_exact_values(release: Release, rows: Values) -> list[Array]:
    """Return the noiseless value of each of the release's measurements on `rows`."""
    if isinstance(release.posterior, PredictivePopulationPosterior):
        raise ValueError(
            "A release with marginals='target' cannot be simulated, as it keeps a "
            "posterior and not its scores. Check its predictions on held-out rows."
        )
    codecs = {codec.name: codec for codec in release.schema.codecs}
    codes = {name: codec.encode(rows[name]) for name, codec in codecs.items()}
    is_gaussian = isinstance(release.posterior, GaussianPopulationPosterior)
    groups = iter(_split_by_class(release, rows) if is_gaussian else ())
    noiseless = Accountant(np.inf, 0.0, "replace", Noise())

    def compute_measurement(m: Measurement) -> Array:
        used = [codecs[name] for name in m.columns]
        if m.whitening is not None and is_gaussian:
            # Disable clipping, since the model assumes that it loses nothing.
            return _compute_moments(next(groups), replace(m.whitening, radius=1e100))
        if not used:
            return np.array(len(next(iter(rows.values()))))
        bases, parts = m.get_bases(used), [codes[name] for name in m.columns]
        if m.whitening is not None and m.function is not None:
            return _compute_moments(m.function(np.array(parts)), m.whitening)
        if m.whitening is not None:
            numbers = [basis[part] for basis, part in zip(bases, parts, strict=True)]
            return _compute_moments(np.column_stack(numbers), m.whitening)
        return measure_table(m.kind, parts, bases, np.inf, noiseless)[0]

    return [compute_measurement(measurement) for measurement in release.measurements_]


def _add_noise(
    measurement: Measurement, exact: Array, rng: np.random.Generator
) -> Measurement:
    noise = rng.normal(0.0, compute_noise_sds(measurement))
    if measurement.whitening is not None:
        noise = np.triu(noise) + np.triu(noise, 1).T
    return replace(measurement, values=exact + noise)


def _infer_posterior(
    release: Release,
    measurements: Sequence[Measurement],
    rows: Values,
    rng: np.random.Generator,
) -> PopulationPosterior:
    schema, original = release.schema, release.posterior
    if isinstance(original, GaussianPopulationPosterior):
        if measurements:
            return infer_noisy_posterior(schema, original.prior, measurements, rng)
        return infer_exact_posterior(
            schema, original.prior, _split_by_class(release, rows)
        )
    if isinstance(original, MarginalPopulationPosterior):
        return MarginalPopulationPosterior(
            schema, measurements, original.rules, original.public_n_rows
        )
    codes = [codec.encode(rows[codec.name]) for codec in schema.codecs]
    return BootstrapPopulationPosterior(schema, np.array(codes))


def simulate_release(
    release: Release, rows: Values, rng: np.random.Generator
) -> Release:
    """Return the release that the same plan makes of `rows`, with new noise."""
    pairs = zip(release.measurements_, compute_exact_values(release, rows), strict=True)
    measurements = [_add_noise(m, exact, rng) for m, exact in pairs]
    posterior = _infer_posterior(release, measurements, rows, rng)
    return replace(release, posterior=posterior, measurements_=measurements)
