"""
Regression across five clinics
==============================

Each clinic sends one noisy summary of its patients. The analyst fits one
regression to the summaries, with intervals that allow for the noise.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sksynthbayes.direct import DistributedLinearRegression, RegressionParty

TRUTH = {"age": 0.5, "bmi": 1.0, "exercise": -0.8}
BOUNDS = {
    "x_bound": {"age": (18, 90), "bmi": (15, 45), "exercise": (0, 15)},
    "y_bound": (80, 190),
}
rng = np.random.default_rng(0)


def simulate_patients(count):
    table = pd.DataFrame(
        rng.normal([50, 27, 6], [14, 5, 2.5], (count, 3)), columns=[*TRUTH]
    )
    return table, 85 + table @ pd.Series(TRUTH) + rng.normal(0, 10, count)


# Each clinic sends one message. Its rows are simulated, so the noise may be seeded.
messages = [
    RegressionParty(epsilon=1.0, noise_seed=clinic, **BOUNDS)
    .summarize(*simulate_patients(4000))
    .to_json()
    for clinic in range(1, 6)
]

# The analyst has the messages and nothing else.
model = DistributedLinearRegression().fit_summaries(messages)
intervals = model.credible_interval(0.9)
print(pd.DataFrame(intervals, model.parameter_names_, ["5%", "95%"]).round(2))

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
errors = abs(intervals[1:].T - model.coef_)
left.errorbar(
    model.coef_, [*TRUTH], xerr=errors, fmt="o", capsize=4, label="90% interval"
)
left.plot(TRUTH.values(), [*TRUTH], "k|", markersize=14, label="truth")
left.set(xlabel="mmHg per unit", title="Slopes at ε = 1", ylim=(-0.5, 2.5))
left.legend(loc="lower left")

table, pressure = simulate_patients(300)
predicted = model.predict(table)
order = np.argsort(predicted)
band = model.predict_interval(table, level=0.9)[order]
right.fill_between(predicted[order], *band.T, alpha=0.3, label="90% interval")
right.plot(predicted, pressure, "k.", markersize=3, label="new patients")
right.set(xlabel="predicted (mmHg)", ylabel="observed (mmHg)", title="Blood pressure")
right.legend()
plt.show()
