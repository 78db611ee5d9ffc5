"""
Your own likelihood, sampled by emcee
=====================================

At what age is a high income most likely? Here that age is a parameter of the model.
Only the first data set needs a chain: the others reweight its draws.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import log_expit

from sksynthbayes import (
    EmceeEstimator,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    Numeric,
)
from sksynthbayes.datasets import load_adult


def log_likelihood(theta, X, y):
    height, peak_age, log_width = theta
    log_odds = height - ((X[:, 0] - peak_age) / np.exp(log_width)) ** 2
    return log_expit((2 * y - 1) * log_odds)


model = EmceeEstimator(
    log_likelihood,
    log_prior=lambda theta: -0.5 * ((theta - [0, 50, 3]) / [5, 30, 2]) ** 2,
    initial=[0, 50, 3],
    parameter_names=["height", "peak age", "log width"],
)
adult = load_adult()
X, y = adult[["age"]], adult["income"]
synthesizer = NoiseAwareSynthesizer(epsilon=0.2, domain={"age": Numeric(17, 90)})
mixture = MixturePosteriorEstimator(model, synthesizer).fit(X, y)
print(mixture.summary())
print(sum(part.reused_chain_ for part in mixture.estimators_), "chains were reused")

# Adult is public, so we can compare with the posterior from the real rows.
_, axes = plt.subplots(layout="constrained")
for label, fit in [("ε = 0.2", mixture), ("real rows", model.fit(X, y))]:
    draws = fit.sample_posterior(2000)[:, 1]
    axes.hist(draws, bins=30, density=True, alpha=0.6, label=label)
axes.set(xlabel="Age at which a high income is most likely", ylabel="Posterior density")
axes.legend()
plt.show()
