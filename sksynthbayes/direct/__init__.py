"""Bayesian inference directly from noisy statistics, with no synthetic data."""

lazy from .regression import DistributedLinearRegression, PartySummary, RegressionParty
lazy from .statistic import (
    Bernoulli,
    NoisyStatistic,
    NoisyStatisticPosterior,
    Normal,
    NormalMean,
    NormalVariance,
    Population,
    Statistic,
    StatisticHolder,
    SymmetricUniform,
    fisher_information,
    rank_statistics,
)
lazy from .stream import AdaptiveTruncationSMC, Answer, Question, Respondent

__all__ = [
    "AdaptiveTruncationSMC",
    "Answer",
    "Bernoulli",
    "DistributedLinearRegression",
    "NoisyStatistic",
    "NoisyStatisticPosterior",
    "Normal",
    "NormalMean",
    "NormalVariance",
    "PartySummary",
    "Population",
    "Question",
    "RegressionParty",
    "Respondent",
    "Statistic",
    "StatisticHolder",
    "SymmetricUniform",
    "fisher_information",
    "rank_statistics",
]
