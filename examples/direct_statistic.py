"""
Choosing which statistic to release
===================================

A pilot release on a tenth of the records shows which statistic is best to release
on the rest. The variance is then inferred from both.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from sksynthbayes.direct import (
    NoisyStatisticPosterior,
    NormalVariance,
    Statistic,
    StatisticHolder,
    fisher_information,
)

# The holder has the records. They are simulated, so the noise may be seeded.
records = np.random.default_rng(0).normal(0, np.sqrt(2), 500)
holder = StatisticHolder(records, epsilon=0.5, noise_seed=1, random_state=2)

# The analyst sees JSON only: first of a tenth of the records, then of the rest.
population = NormalVariance()
candidates = [Statistic((-10, 10), power, absolute=True) for power in (2, 1, 0.5)]
analyst = NoisyStatisticPosterior(population, stats.lognorm(1), random_state=3)

pilot = holder.release(candidates[0].to_json(), n_records=50).to_json()
pilot_draws = analyst.fit_releases(pilot).chains_.ravel()
ranking = analyst.rank(candidates, n_records=450)
print(ranking.to_string(index=False))

best = ranking["statistic"].iloc[0]
analyst.fit_releases([pilot, holder.release(best.to_json()).to_json()])
print("95% interval for the variance:", analyst.credible_interval()[0].round(2))

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
levels = np.geomspace(0.1, 30, 30)
for statistic in candidates:
    errors = [
        fisher_information(population, statistic, 2, 450, epsilon=level).item() ** -0.5
        for level in levels
    ]
    left.semilogx(levels, errors, label=f"mean of $|x|^{{{statistic.power:g}}}$")
left.set(xlabel="ε", ylabel="standard error", title="The best statistic depends on ε")
left.set_ylim(0, 0.8)
left.legend()

bins = np.linspace(0, 4, 80)
for label, draws, color in [
    ("after the pilot", pilot_draws, "0.6"),
    ("after both releases", analyst.chains_.ravel(), "C3"),
]:
    right.hist(draws, bins, density=True, alpha=0.7, color=color, label=label)
right.axvline(2, ymax=0.7, color="black", linestyle="--", label="truth")
right.set(xlabel="variance", ylabel="density", title="Posterior at ε = 0.5")
right.legend(loc="upper left", fontsize="small")
plt.show()
