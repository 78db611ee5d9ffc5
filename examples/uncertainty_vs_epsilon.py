"""
Prediction uncertainty against ε
================================

As ε grows, the interval on a predicted probability shrinks to what the size of the
table allows. The rarer the group, the larger the ε that this takes.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sksynthbayes import MixturePosteriorEstimator, NoiseAwareSynthesizer
from sksynthbayes.datasets import load_adult

table = load_adult()[:10_000]
X, y = table[["education"]], table["income"]
domain = {name: sorted(table[name].unique()) for name in ["education", "income"]}
new_rows = pd.DataFrame({"education": ["HS-grad", "Masters", "Doctorate"]})

# Adult is public. On a private table, these fits would spend the sum of the epsilons.
epsilons = [0.03, 0.1, 0.3, 1, 3, 10]
intervals, between_sds = [], []
for epsilon in epsilons:
    synthesizer = NoiseAwareSynthesizer(epsilon, domain=domain)
    mixture = MixturePosteriorEstimator(synthesizer=synthesizer).fit(X, y)
    intervals.append(mixture.predict_interval(new_rows, level=0.9)[:, 1])
    variances = mixture.predict_uncertainty(new_rows)
    between_sds.append(np.sqrt(variances.between[:, 1]))

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for i, level in enumerate(new_rows["education"]):
    group = y[X["education"] == level]
    label, color = f"{level} ({len(group):,} rows)", f"C{i}"
    left.fill_between(epsilons, *np.array(intervals)[:, i].T, color=color, alpha=0.3)
    left.axhline((group == mixture.classes_[1]).mean(), color=color, linestyle=":")
    right.loglog(epsilons, np.array(between_sds)[:, i], "o-", color=color, label=label)
left.set(xscale="log", xlabel="ε", ylabel="Chance of a high income")
left.set_title("90% intervals, and the real shares")
right.set(xlabel="ε", ylabel="sd", title="Spread between data sets")
right.legend()
plt.show()
