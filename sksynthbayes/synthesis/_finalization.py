"""Selection of the published domain's codes, from the noisy measurements."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from .._utils.typing import Array
from ..domain.levels import LevelCodec
from ..domain.schema import Codec
from ..privacy.mechanisms.marginals import Measurement, MeasurementKind, estimate_margin
from ..privacy.plans.base import MeasurementResult

_MIN_Z_SCORE = 4.5  # An empty level exceeds it with probability 3e-6.


def finalize_domain(result: MeasurementResult) -> MeasurementResult:
    """Drop the pooled and missing levels whose noisy counts are not significant.

    Their rows are left out of that column's tables, so that they distort no
    other level.
    """
    codecs, incomplete = [], [*result.incomplete]
    kept_codes, inflation = {}, {}
    for codec in result.codecs:
        finalized, is_kept, lost_share = _finalize_codes(codec, result.measurements)
        codecs.append(finalized)
        incomplete += [codec.name] * bool(lost_share)
        kept_codes[codec.name] = is_kept
        # Scale up the non-missing levels to compensate for the dropped rows.
        inflation[codec.name] = np.ones(finalized.n_codes)
        if isinstance(finalized, LevelCodec) and 0 < lost_share < 1:
            is_present = [level is not None for level in finalized.levels]
            inflation[codec.name][is_present] /= max(1 - lost_share, 0.05)
    original_codecs = {codec.name: codec for codec in result.codecs}

    def trim_measurement(m: Measurement) -> Measurement:
        full_bases = m.get_bases([original_codecs[name] for name in m.columns])
        bases = [b[kept_codes[n]] for n, b in zip(m.columns, full_bases, strict=True)]
        if m.kind == MeasurementKind.MOMENTS:
            return replace(m, bases=bases)
        knots = [basis.any(axis=0) for basis in bases]
        bases = [basis[:, kept] for basis, kept in zip(bases, knots, strict=True)]
        factors = np.ones(())
        for name, basis in zip(m.columns, bases, strict=True):
            factors = np.multiply.outer(factors, inflation[name][basis.argmax(axis=0)])
        return replace(
            m,
            values=m.values[np.ix_(*knots)] * factors,
            noise_scale=m.noise_scale * float(factors.max(initial=1)),
            bases=None if m.bases is None else bases,
        )

    trimmed = (
        trim_measurement(m)
        for m in result.measurements
        if _has_kept_codes(m, kept_codes)
    )
    measurements = [*trimmed]
    return replace(
        result, codecs=codecs, measurements=measurements, incomplete=incomplete
    )


def _has_kept_codes(m: Measurement, kept_codes: Mapping[Hashable, Array]) -> bool:
    """Return whether a histogram still counts a code."""
    if m.kind != MeasurementKind.HISTOGRAM or m.bases is None:
        return True
    return bool(m.bases[0][kept_codes[m.columns[0]]].any())


def finalize_classes[T: MeasurementResult](result: T) -> T:
    """Drop the pooled and missing classes whose noisy sizes are not significant."""
    labels = [codec for codec in result.codecs if isinstance(codec, LevelCodec)]
    if not labels:
        return result
    sizes, *moments = result.measurements
    finalized, is_kept, lost_share = _finalize_codes(labels[0], [sizes])
    kept = np.flatnonzero(is_kept)
    return replace(
        result,
        codecs=[finalized if c is labels[0] else c for c in result.codecs],
        measurements=[
            replace(sizes, values=sizes.values[kept]),
            *(moments[code] for code in kept),
        ],
        incomplete=[finalized.name] if lost_share else [],
    )


def _finalize_codes(
    codec: Codec, marginals: Sequence[Measurement]
) -> tuple[Codec, Array, float]:
    """Return the finalized codec, the mask of its codes, and the share of values lost.

    Values are lost if their pooled level is significant, but the dtype cannot store it.
    """
    is_kept, lost_share = np.ones(codec.n_codes, dtype=bool), 0.0
    if not codec.tentative:
        return codec, is_kept, lost_share
    counts, noise_sd = estimate_margin(codec, marginals)
    for code in codec.tentative:
        count = counts[codec.basis[code].argmax()]
        is_kept[code] = count > _MIN_Z_SCORE * noise_sd and codec.can_publish(code)
        if count > _MIN_Z_SCORE * noise_sd and not is_kept[code]:
            # The pooled level comes after the published ones, and before the missing.
            lost_share = count / counts[: code + 1].clip(0).sum()
    if is_kept.any():
        return codec.select_codes(is_kept), is_kept, lost_share
    # A column without any significant code still needs one, as a placeholder.
    is_kept[codec.tentative[0]] = True
    finalized = codec.select_codes(is_kept)
    if isinstance(finalized, LevelCodec) and not finalized.can_publish(0):
        placeholder = None if codec.type.can_be_missing else 0
        return replace(finalized, levels=(placeholder,), other=None), is_kept, 1.0
    return finalized, is_kept, 0.0
