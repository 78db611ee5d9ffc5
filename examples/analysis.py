"""
From a descriptive table to a forest plot
=========================================

An analyst studies who earns over $50,000 in the Adult census table, from one private
release: a table by gender, a logistic regression, its effects, and a further statistic.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import clone

from sksynthbayes import (
    Description,
    Estimand,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    Regression,
)
from sksynthbayes.datasets import load_adult
from sksynthbayes.plotting import EffectDisplay, ForestDisplay

table = load_adult()[["age", "gender", "race", "income"]]
release = NoiseAwareSynthesizer(epsilon=1.0).fit(table).release_


def fit_release(analysis):
    return MixturePosteriorEstimator(analysis).fit_synthetic(release)


# %%
# Age and income by gender, with the differences.
description = fit_release(Description(["age", "income"], by="gender"))
print(description.summary().round(3).to_string())


# %%
# Any other statistic is a function of a table.
def compare_ages(rows):
    medians = rows.groupby("income")["age"].median()
    return {"ratio of median ages": medians[">50K"] / medians["<=50K"]}


print(fit_release(Estimand(compare_ages, ["age", "income"])).summary().round(3))

# %%
# A logistic regression with a spline of age, its odds ratios and its curve.
regression = Regression(
    "income ~ cr(age, df=4) + gender + C(race, Treatment('White'))", family="binomial"
)
mixture = fit_release(regression)
print(mixture.summary(function=np.exp).filter(like="[T.", axis=0).round(2).to_string())
EffectDisplay.from_estimator(mixture, "age", by="gender")

# %%
# The average effects on the probability. Adult is public, so the real rows' can be
# shown beside them.
effects = {
    "private release": mixture.marginal_effects(),
    "real rows": clone(regression).fit(table).marginal_effects(),
}
ForestDisplay(effects).plot()
plt.show()
