"""Inference from noisy statistics of one column, and the choice of statistic."""

lazy from ._estimator import NoisyStatisticPosterior
lazy from ._fisher import fisher_information, rank_statistics
lazy from ._holder import NoisyStatistic, Statistic, StatisticHolder
lazy from ._populations import (
    Bernoulli,
    Normal,
    NormalMean,
    NormalVariance,
    Population,
    SymmetricUniform,
)

__all__ = [
    "Bernoulli",
    "NoisyStatistic",
    "NoisyStatisticPosterior",
    "Normal",
    "NormalMean",
    "NormalVariance",
    "Population",
    "Statistic",
    "StatisticHolder",
    "SymmetricUniform",
    "fisher_information",
    "rank_statistics",
]
