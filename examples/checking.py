"""
Checking an analysis from the release alone
===========================================

An analyst has a release of four Adult columns, and no real row. Do the synthetic
rows match what was measured, do the intervals cover, and are there enough data sets?
"""

import matplotlib.pyplot as plt

from sksynthbayes import (
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    check_calibration,
    check_model,
)
from sksynthbayes.datasets import load_adult
from sksynthbayes.plotting import (
    ConvergenceDisplay,
    CoverageDisplay,
    ForestDisplay,
    MarginalDisplay,
    MixtureDisplay,
)

# %%
# The provider measures race, gender and income together, but marital status only
# with income.
table = load_adult()[["race", "gender", "marital-status", "income"]][:10_000]
synthesizer = NoiseAwareSynthesizer(
    epsilon=1.0,
    domain={name: sorted(set(table[name])) for name in table},
    marginals=[("race", "gender", "income"), ("marital-status", "income")],
)
release = synthesizer.fit(table).release_

# %%
# The synthetic rows reproduce the noisy tables.
model_check = check_model(release)
print(model_check)
MarginalDisplay.from_check(model_check, ["race", "gender", "income"])

# %%
# A regression on race and gender needs only what was measured. Its components are
# narrow beside the mixture, and its interval has converged in both settings.
mixture = MixturePosteriorEstimator()
mixture.fit_synthetic(release, features=["race", "gender"], target="income")
ForestDisplay.from_estimator(
    mixture, references={"Gaussian approximation": mixture.gaussian_approximation()}
)
MixtureDisplay.from_estimator(mixture, "gender=Female")
ConvergenceDisplay.from_estimator(mixture, "gender=Female")

# %%
# In simulated releases, its intervals cover as often as they claim.
calibration = check_calibration(mixture, n_repeats=12)
print(calibration)
CoverageDisplay.from_check(calibration)

# %%
# A regression on gender and marital status needs their pair, and is flagged.
mixture.fit_synthetic(release, features=["gender", "marital-status"], target="income")
print(check_calibration(mixture, n_repeats=2))

plt.show()
