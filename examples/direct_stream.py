"""
A stream of locally private answers
===================================

Each person clips their height to an interval and adds noise. Intervals that adapt to
the posterior estimate the mean and sd from fewer answers than one wide interval.
"""

import matplotlib.pyplot as plt
import numpy as np

from sksynthbayes.direct import AdaptiveTruncationSMC, Respondent

# The heights are simulated, so the noise may be seeded.
heights = np.random.default_rng(0).normal(170, 10, 1500)
device = Respondent(epsilon=2.0, noise_seed=1)
collectors = {
    "fixed interval, 0 to 300": AdaptiveTruncationSMC(2.0, interval=(0, 300)),
    "adaptive intervals": AdaptiveTruncationSMC(2.0),
}

figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for label, collector in collectors.items():
    collector.set_params(random_state=2)
    bands = []
    for count, height in enumerate(heights, start=1):
        question = collector.next_question().to_json()  # Sent to the person.
        answer = device.answer(height, question).to_json()  # The only data returned.
        collector.update(answer)
        if count % 10 == 0:
            bands.append(collector.credible_interval(0.9))
    print(f"{label}: 90% intervals for mean and sd {bands[-1].round(1).tolist()}")
    counts = 10 * np.arange(1, len(bands) + 1)
    for axis, band in zip(axes, np.swapaxes(bands, 0, 1), strict=True):
        axis.fill_between(counts, *band.T, alpha=0.6, label=label)

for axis, name, truth in zip(axes, ("mean", "sd"), (170, 10), strict=True):
    axis.axhline(truth, color="black", linestyle="--", label="truth")
    axis.set(xlabel="answers", ylabel="cm", title=f"90% interval for the {name}, ε = 2")
axes[0].set_ylim(130, 210)
axes[1].set_ylim(0, 60)
axes[0].legend(loc="upper right")
plt.show()
