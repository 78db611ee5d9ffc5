"""Posterior distributions over parameter vectors, on plain arrays."""

lazy from ._conjugate_gaussian import (
    GaussianBelief,
    draw_gaussians,
    gaussian_statistics,
    update_gaussian,
)
lazy from ._normal import NormalPosterior
lazy from ._normal_inverse_gamma import NormalInverseGamma
lazy from ._normal_inverse_wishart import NormalInverseWishart
lazy from ._protocol import Posterior
lazy from ._sampled import SampledPosterior

__all__ = [
    "GaussianBelief",
    "NormalInverseGamma",
    "NormalInverseWishart",
    "NormalPosterior",
    "Posterior",
    "SampledPosterior",
    "draw_gaussians",
    "gaussian_statistics",
    "update_gaussian",
]
