"""A small table with every type of column."""

import numpy as np
import pandas as pd


def make_survey(n_rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 70, n_rows)
    region = rng.choice(["west", "north", "south"], n_rows)
    member = rng.integers(2, size=n_rows)
    score = (age - 40) / 20 + 0.5 * (region == "south") - 0.4 * member
    exposure = rng.uniform(0.5, 2, n_rows)
    return pd.DataFrame(
        {
            "age": age,
            "region": region,
            "member": member,
            "is_urban": rng.random(n_rows) < 0.6,
            "exposure": exposure,
            "wage": np.exp(2 + score / 3 + rng.normal(0, age / 100)),
            "visits": rng.poisson(
                exposure * np.exp(score / 2) * rng.gamma(2, 0.5, n_rows)
            ),
            "smoker": np.where(rng.logistic(score) > 0.5, "yes", "no"),
            "health": pd.cut(
                rng.logistic(score), [-99, -1, 1, 99], labels=["poor", "fair", "good"]
            ),
        }
    )
