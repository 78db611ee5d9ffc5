"""
Tuning that spends no budget
============================

A search over a release, scored on synthetic rows, never reads the private table.
The number and size of the data sets only set the accuracy, so the search judges
the intervals, and should find the cheapest adequate pair.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.model_selection import GridSearchCV

from sksynthbayes import (
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    PrivacyBudget,
    score_interval_efficiency,
)
from sksynthbayes.datasets import load_adult

table = load_adult()[["education", "gender", "income"]][:3000]
domain = {name: sorted(table[name].unique()) for name in table}  # Public, for Adult.
budget = PrivacyBudget(epsilon=0.5, delta=1e-9)
release = NoiseAwareSynthesizer(0.5, domain=domain, budget=budget).fit(table).release_
rows = release.sample(200)


def select_cheapest_adequate(results):
    results = pd.DataFrame(results)
    scores = results["mean_test_score"]
    adequate = results[scores > scores.max() - 0.1]
    return (adequate["param_n_datasets"] * adequate["param_size_ratio"]).idxmin()


search = GridSearchCV(
    MixturePosteriorEstimator(synthesizer=release),
    {"n_datasets": [2, 5, 20, 80], "size_ratio": [0.1, 1, 10]},
    scoring=score_interval_efficiency,
    refit=select_cheapest_adequate,
    cv=2,
)
search.fit(rows.drop(columns="income"), rows["income"])
print("Cheapest adequate setting:", search.best_params_)
print("Spent:", budget.spent_epsilon)

scores = pd.DataFrame(search.cv_results_).pivot(
    index="param_n_datasets", columns="param_size_ratio", values="mean_test_score"
)
axes = scores.plot(marker="o", logx=True, xlabel="n_datasets", ylabel="Efficiency")
axes.set_xticks(scores.index, scores.index)
axes.minorticks_off()
axes.legend(title="size_ratio")
plt.show()
