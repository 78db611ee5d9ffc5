"""The additive model's basis, on the codes of a release's features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._utils.typing import Array
from ...domain.levels import OTHER, LevelCodec
from ...domain.numbers import NumberCodec
from ...domain.schema import Codec
from ...models import NormalPosterior
from ...models.additive import (
    AdditivePrior,
    build_effect_prior,
    choose_knots,
    share_between_knots,
    stack_entries,
)

_N_KNOTS = 16


@dataclass(frozen=True, eq=False)
class CodeBasis:
    """An intercept, then each feature's `knots`, or its levels if it has no knot."""

    codecs: Sequence[Codec]
    knots: Sequence[Array]

    @classmethod
    def from_margins(
        cls, codecs: Sequence[Codec], probabilities: Sequence[Array]
    ) -> CodeBasis:
        """Return the basis with knots at the quantiles of each number."""
        knots = [np.empty(0)] * len(codecs)
        for j, codec in enumerate(codecs):
            if isinstance(codec, NumberCodec):
                is_known = np.isfinite(codec.centres)
                values, inverse = np.unique(
                    codec.centres[is_known], return_inverse=True
                )
                weights = np.bincount(inverse, probabilities[j][is_known])
                knots[j] = choose_knots(values, weights, _N_KNOTS)
        return cls(codecs, knots)

    @cached_property
    def sizes(self) -> list[int]:
        """The number of each feature's columns."""
        return [
            len(knots) + int(np.isnan(codec.centres).any())
            if isinstance(codec, NumberCodec)
            else codec.n_codes
            for codec, knots in zip(self.codecs, self.knots, strict=True)
        ]

    @cached_property
    def _entries(self) -> list[list[tuple[Array, Array]]]:
        return [
            share_between_knots(codec.centres, knots, size)
            if isinstance(codec, NumberCodec)
            else [(np.arange(size), np.ones(size))]
            for codec, knots, size in zip(
                self.codecs, self.knots, self.sizes, strict=True
            )
        ]

    def encode(self, codes: Array) -> Any:
        """Return a CSR array of the rows `codes`, of shape (n_features, n_rows).

        The code -1 has no entry, and so the feature's mean effect.
        """
        terms = [
            [(indices[own], np.r_[shares, 0][own]) for indices, shares in entries]
            for entries, own in zip(self._entries, codes, strict=True)
        ]
        return stack_entries(terms, self.sizes)

    def compute_code_effects(self, effects: Array) -> list[Array]:
        """Return each feature's effects by code, from (n_columns, n_outputs) ones."""
        blocks = np.split(effects[1:], np.cumsum(self.sizes)[:-1])
        return [
            np.sum([block[i] * shares[:, None] for i, shares in entries], axis=0)
            for block, entries in zip(blocks, self._entries, strict=True)
        ]

    def add_pooling_errors(self, effects: NormalPosterior) -> NormalPosterior:
        """Return `effects`, in which a pooled level stands for any one of its levels.

        Those vary around their measured mean as the feature's other levels do.
        """
        starts = np.cumsum([1, *self.sizes])
        squares = (effects.mean**2 + effects.sd**2).reshape(-1, starts[-1])
        sds = np.zeros(squares.shape)
        for codec, start, stop in zip(self.codecs, starts, starts[1:], strict=False):
            if isinstance(codec, LevelCodec) and OTHER in codec.levels:
                own = squares[:, start:stop].mean(axis=1)
                sds[:, start + codec.levels.index(OTHER)] = np.sqrt(own)
        errors = np.diag(sds.ravel())[:, sds.ravel() > 0]
        return NormalPosterior(effects.mean, np.c_[effects.factor, errors])

    def build_prior(self, probabilities: Sequence[Array]) -> AdditivePrior:
        """Return the prior, under which each effect has mean zero."""
        effects = []
        for entries, knots, size, own in zip(
            self._entries, self.knots, self.sizes, probabilities, strict=True
        ):
            shares = [np.bincount(i, own * parts, size) for i, parts in entries]
            effects.append(build_effect_prior(knots, np.sum(shares, axis=0)))
        return AdditivePrior.from_effects(effects, self.sizes)
