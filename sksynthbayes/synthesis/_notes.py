"""Notes on information lost to the noise, for warnings and the privacy statement."""

from collections.abc import Hashable, Sequence

import numpy as np

from .._utils.messages import format_values
from ..domain.levels import OTHER, LevelCodec
from ..domain.schema import Codec
from ..domain.validation.specs import ColumnSpec, LevelSpec, NumberSpec
from ..inference.problem import Columns
from ..privacy.mechanisms.marginals import estimate_margin
from ._marginal_posterior import MarginalPopulationPosterior
from .gaussian._posterior import GaussianPopulationPosterior

# Pooling more rows than this changes most analyses of a column.
_MAX_POOLED_SHARE = 0.2


def _is_placeholder_only(codec: Codec) -> bool:
    if isinstance(codec, LevelCodec):
        return set(codec.levels) <= {OTHER, None}
    return bool(np.isnan(codec.centres).all())


def _is_reduced_to_constant(spec: ColumnSpec, codec: Codec) -> bool:
    if isinstance(codec, LevelCodec):
        return len(set(codec.levels) - {codec.other, None}) == 1
    if isinstance(spec, NumberSpec) and spec.low == spec.high:
        return False
    cell_widths = codec.widths[~np.isnan(codec.centres)]
    return len(cell_widths) == 1 and cell_widths[0] <= (codec.step or 0)


def _is_mostly_pooled(codec: Codec, posterior: MarginalPopulationPosterior) -> bool:
    if not isinstance(codec, LevelCodec) or OTHER not in codec.levels:
        return False
    counts, _ = estimate_margin(codec, posterior.measurements)
    pooled = counts[codec.levels.index(OTHER)]
    return bool(pooled > _MAX_POOLED_SHARE * posterior.evidence.n_rows)


def _format_rare_values_note(names: Sequence[Hashable]) -> str:
    return (
        f"Many rows of {format_values(names)} have values too rare to publish, and "
        "samples hold substitute values, so analyses of such a column "
        "are biased. Declare its domain, or use a larger epsilon."
    )


def make_marginal_notes(
    specs: Sequence[ColumnSpec],
    posterior: MarginalPopulationPosterior,
    primary_marginals: Sequence[Columns],
    incomplete: Sequence[Hashable] = (),
) -> tuple[str, ...]:
    """Return notes on lost values, and on noise in most of `primary_marginals`."""
    notes, codecs, evidence = [], posterior.schema.codecs, posterior.evidence
    learned = [
        (spec, codec)
        for spec, codec in zip(specs, codecs, strict=True)
        if not isinstance(spec, LevelCodec)
    ]
    placeholder_names = [
        codec.name for _, codec in learned if _is_placeholder_only(codec)
    ]
    if placeholder_names:
        notes.append(
            f"No value of {format_values(placeholder_names)} is shared by enough rows "
            "to publish, so samples hold a placeholder. Drop such a column, or declare "
            "its domain."
        )
    is_noisy = any(m.noise_scale for m in posterior.measurements)
    constant_names = [
        c.name for r, c in learned if is_noisy and _is_reduced_to_constant(r, c)
    ]
    if constant_names := [
        name for name in constant_names if name not in (*placeholder_names, *incomplete)
    ]:
        notes.append(
            f"Only one value of {format_values(constant_names)} is shared by enough "
            "rows to publish, so any other is lost. If it has others, declare its "
            "domain."
        )
    pooled = [c.name for _, c in learned if _is_mostly_pooled(c, posterior)]
    if pooled := [name for name in pooled if name not in placeholder_names]:
        notes.append(
            f"Over {_MAX_POOLED_SHARE:.0%} of the rows of {format_values(pooled)} have "
            f"levels too rare to publish, which samples hold as {OTHER!r}. Declare the "
            "levels in domain, or group them."
        )
    if incomplete_names := [
        name for name in incomplete if name not in placeholder_names
    ]:
        notes.append(_format_rare_values_note(incomplete_names))
    for spec, codec in learned:
        if isinstance(spec, LevelSpec) and isinstance(codec, LevelCodec):
            notes += [
                f"impossible names {level!r}, which is not a published level of "
                f"{codec.name!r}, so it excludes no row. Check its spelling."
                for level in spec.named
                if level is not None and level not in codec.levels
            ]
    if (
        np.mean([evidence.is_measured(marginal) for marginal in primary_marginals])
        < 0.5
    ):
        notes.append(
            "The privacy noise dominates: most tables are uninformative, and intervals "
            "will be wide. Use fewer columns or marginals, more rows, or a larger "
            "epsilon."
        )
    return tuple(notes)


def make_gaussian_notes(
    posterior: GaussianPopulationPosterior, incomplete: Sequence[Hashable]
) -> tuple[str, ...]:
    """Return notes on unpublished classes, and on noise that dominates the moments."""
    notes = [_format_rare_values_note(incomplete)] if incomplete else []
    variances = posterior.scatters.diagonal(axis1=2, axis2=3)
    low, high = np.quantile(variances, [0.16, 0.84], axis=0)
    if np.median(high / low) < 3:  # A typical variance is known within this factor.
        return tuple(notes)
    return (
        *notes,
        "The privacy noise dominates: the moments are uninformative, and intervals "
        "will be wide. Use fewer columns or classes, tighter bounds, more rows, or a "
        "larger epsilon.",
    )
