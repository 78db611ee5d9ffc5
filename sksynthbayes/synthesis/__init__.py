"""The synthesizers, and the release that they publish."""

lazy from ._base import BaseSynthesizer as BaseSynthesizer
lazy from ._evidence import compute_noise_sds as compute_noise_sds
lazy from ._noise_aware import NoiseAwareSynthesizer
lazy from ._point_estimates import check_not_point_estimate as check_not_point_estimate
lazy from ._release import Release, SyntheticDatasets, load_release
lazy from ._sampling import DatasetSeed as DatasetSeed
lazy from ._sampling import PopulationPosterior as PopulationPosterior
lazy from ._sampling import Sampler as Sampler
lazy from ._sampling import spawn_dataset_seeds as spawn_dataset_seeds
lazy from ._simulation import compute_exact_values as compute_exact_values
lazy from ._simulation import simulate_release as simulate_release
lazy from .gaussian._posterior import (
    GaussianPopulationPosterior as GaussianPopulationPosterior,
)
lazy from .gaussian._synthesizer import GaussianSynthesizer
lazy from .io._posterior_fields import serialize_posterior as serialize_posterior
lazy from .predictive._posterior import (
    PredictivePopulationPosterior as PredictivePopulationPosterior,
)
lazy from .predictive._release import TARGET_WORKLOAD as TARGET_WORKLOAD
lazy from .predictive._release import (
    find_unsupported_parameters as find_unsupported_parameters,
)

# Names imported `as` themselves serve the other subpackages, and are not public.
__all__ = [
    "GaussianSynthesizer",
    "NoiseAwareSynthesizer",
    "Release",
    "SyntheticDatasets",
    "load_release",
]
