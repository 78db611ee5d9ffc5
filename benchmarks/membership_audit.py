"""Empirical lower bounds on epsilon, for this build and for one with half the noise.

An attacker who knows two neighbouring tables observes one fit's published
measurements, with OpenDP's noise, and guesses which table was measured. The
script fails unless every bound for this build stays under the stated epsilon, and
some bound for the halved build exceeds it in every case.
"""

import argparse
import sys
import warnings
from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.stats import beta, norm

from sksynthbayes import NoiseAwareSynthesizer, Numeric, Regression
from sksynthbayes.privacy.noise import Noise
from sksynthbayes.synthesis import compute_exact_values, compute_noise_sds

SIGNIFICANCE_LEVEL = 0.01  # The probability that a lower bound is above the truth.
THRESHOLDS = np.array([0.25, 0.5, 1.0, 1.5])


class HalvedNoise(Noise):
    """The injected fault: it reports one scale, and draws half of it."""

    def add_discrete_gaussian(self, counts, scale):
        """Add too little noise."""
        return super().add_discrete_gaussian(counts, scale / 2)


@dataclass(frozen=True)
class Case:
    """`shared` rows, and the two versions of one unit that the attacker tells apart.

    The unit has `n_copies` equal rows, each of `weight`. `parameters` go to the
    synthesizer. With `analyses`, the attacked fit is a follow-up that announces them.
    """

    shared: pd.DataFrame
    rows: tuple[list, list]
    parameters: dict = field(default_factory=dict)
    n_copies: int = 1
    weight: float = 1.0
    analyses: list | None = None

    def build_table(self, row):
        """Return the table with this `row`, or None, and the arguments of `fit`."""
        n_shared, n_own = len(self.shared), self.n_copies * (row is not None)
        own = pd.DataFrame([row] * n_own, columns=self.shared.columns)
        table = pd.concat([self.shared, own][: 1 + bool(n_own)], ignore_index=True)
        design = {}
        if self.n_copies > 1:
            design["groups"] = np.arange(len(table)).clip(max=n_shared)
        if self.weight != 1:
            design["sample_weight"] = np.r_[np.ones(n_shared), [self.weight] * n_own]
        return table, design


def make_cases(rng):
    """Return the cases by name. Each pair of rows is as far apart as possible."""
    binary = pd.DataFrame(rng.integers(0, 2, (200, 3)))
    declared = binary, ([0, 0, 0], [1, 1, 1]), {"domain": [[0, 1]] * 3}
    x, noise = rng.normal(size=(2, 2000))
    learned = pd.DataFrame({"x": x, "y": x + noise, "g": np.where(x > 0, "a", "b")})
    counts = pd.DataFrame({"x": x.round(), "y": (x + noise).round()})
    domain = {"x": Numeric(-4, 4, step=1), "y": Numeric(-40, 40, step=1)}
    return {
        "declared": Case(*declared),
        "learned": Case(learned, ([99.0, -99.0, "a"], [-99.0, 99.0, "b"])),
        "announced": Case(
            counts,
            ([4.0, 1e300], [4.0, -1e300]),
            {"domain": domain},
            analyses=[Regression("y ~ x")],
        ),
        "person": Case(*declared, n_copies=1000),
        "weight": Case(*declared, weight=1e12),
    }


def scale_to_noise_units(release, values, n_skipped):
    """Return each value of the later measurements once, over its noise sd."""
    parts = []
    for m, own in [*zip(release.measurements_, values, strict=True)][n_skipped:]:
        is_released = np.ones(np.shape(own), bool)
        if m.whitening is not None:
            is_released = np.triu(is_released)
            is_released[0, 0] = False
        parts.append(own[is_released] / compute_noise_sds(m)[is_released])
    return np.concatenate(parts)


def compute_attack_score(release, case, rows, n_skipped):
    """Return the standardised log-likelihood ratio in favour of the second row."""

    def compute_sums(table):
        exact = compute_exact_values(release, dict(table.items()))
        return scale_to_noise_units(release, exact, n_skipped)

    # A unit beyond the limit counts as one row, and the others as a share of one.
    shared = compute_sums(case.shared) / max(release.privacy_.max_weight or 1, 1)
    first, second = (
        0
        if row is None
        else compute_sums(pd.DataFrame([row], None, case.shared.columns))
        for row in rows
    )
    released = [m.values for m in release.measurements_]
    residuals = scale_to_noise_units(release, released, n_skipped) - shared
    direction = second - first
    return (residuals - (first + second) / 2) @ direction / np.linalg.norm(direction)


def run_attack(case, neighbors, epsilon, delta, noise, n_trials):
    """Return the scores of `n_trials` releases of each table."""
    rows = case.rows if neighbors == "replace" else (None, case.rows[1])
    synthesizer = NoiseAwareSynthesizer(
        epsilon, delta=delta, neighbors=neighbors, **case.parameters
    )
    n_skipped, scores = 0, []
    if case.analyses:  # The earlier release is the same for both tables.
        previous = synthesizer.fit(case.build_table(case.rows[0])[0]).release_
        synthesizer.set_params(previous=previous, analyses=case.analyses)
        n_skipped = len(previous.measurements_)
    with patch("sksynthbayes.synthesis._privacy_config.Noise", lambda seed: noise):
        for table, design in map(case.build_table, rows):
            fits = (synthesizer.fit(table, **design) for _ in range(n_trials))
            scores.append(
                [compute_attack_score(f.release_, case, rows, n_skipped) for f in fits]
            )
    return np.array(scores)


def compute_rate_bounds(scores, thresholds):
    """Return Clopper-Pearson bounds: most false and least true positives."""
    alpha, n_trials = SIGNIFICANCE_LEVEL / (2 * len(thresholds)), scores.shape[1]
    false_positives, true_positives = (scores[:, :, None] > thresholds).sum(axis=1)
    return (
        beta.isf(alpha, false_positives + 1, n_trials - false_positives),
        np.nan_to_num(beta.ppf(alpha, true_positives, n_trials - true_positives + 1)),
    )


def compute_plain_bound(scores, delta):
    """Invert the definition: true rate <= exp(epsilon) * false rate + delta."""
    false_positives, true_positives = compute_rate_bounds(scores, THRESHOLDS)
    return np.log(max(((true_positives - delta) / false_positives).max(), 1.0))


def compute_gaussian_bound(scores, delta):
    """Extend one pair of error rates along a Gaussian mechanism's trade-off curve."""
    false_positives, true_positives = compute_rate_bounds(scores, np.zeros(1))
    shift = norm.ppf(true_positives[0]) - norm.ppf(false_positives[0])

    def compute_excess_delta(epsilon):
        tails = norm.cdf(-epsilon / shift + np.array([shift, -shift]) / 2)
        return tails[0] - np.exp(epsilon) * tails[1] - delta

    return (
        brentq(compute_excess_delta, 0, 200)
        if shift > 0 and compute_excess_delta(0) > 0
        else 0.0
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    cases = make_cases(np.random.default_rng(0))
    parser.add_argument("names", nargs="*", choices=cases)
    parser.add_argument("--effort", type=float, default=1.0, help="scales the trials")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("table, neighbors, epsilon, delta, trials: plain and Gaussian bounds")
    has_passed = True
    for name, epsilon, delta, n_trials in [
        ("declared", 2.0, 1e-9, 1500),
        ("declared", 1.0, 1e-2, 2500),
        ("learned", 8.0, 1e-9, 700),
        ("announced", 8.0, 1e-9, 200),
        ("person", 8.0, 1e-9, 200),
        ("weight", 8.0, 1e-9, 200),
    ]:
        if options.names and name not in options.names:
            continue
        for neighbors in "replace", "add-remove":
            trials, bounds = int(options.effort * n_trials), []
            for noise in Noise(), HalvedNoise():
                scores = run_attack(
                    cases[name], neighbors, epsilon, delta, noise, trials
                )
                bounds.append(
                    [
                        f(scores, delta)
                        for f in (compute_plain_bound, compute_gaussian_bound)
                    ]
                )
            has_passed &= max(bounds[0]) < epsilon < max(bounds[1])
            correct, halved = np.round(bounds, 2)
            print(
                f"{name:11}{neighbors:11}{epsilon:3g} {delta:6g} "
                f"{trials:5}: this build {correct}, halved noise {halved}",
                flush=True,
            )
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
