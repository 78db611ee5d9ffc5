"""The standard tables and analyses that the benchmarks share."""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder

from sksynthbayes.datasets import load_adult

N_ADULT_TRAIN = 32_561
PAPER_PRIOR_SCALE = 10**0.5
TOY_COEFFICIENTS = np.array([1.0, 0.0])
TOY_DOMAIN = {"x1": [0, 1], "x2": [0, 1], "y": [0, 1]}

_WITH_INCOME = [
    "age",
    "education",
    "race",
    "gender",
    "capital-gain",
    "capital-loss",
    "hours-per-week",
]
CONGENIAL_TEN = [
    *((column, "income") for column in _WITH_INCOME),
    ("age", "marital-status"),
    ("age", "workclass"),
    ("age", "race", "gender"),
]
ADULT10_FEATURES = ["age", "race", "gender"]


def make_toy_table(rng, n_rows=2000):
    """Two Bernoulli(0.5) features, and an outcome that depends on the first."""
    X = rng.integers(2, size=(n_rows, 2))
    y = (rng.random(n_rows) < expit(X @ TOY_COEFFICIENTS)).astype(int)
    return pd.DataFrame({"x1": X[:, 0], "x2": X[:, 1], "y": y})


def load_adult10():
    """Ten discrete columns of Adult, and their domain."""
    dropped = ["native-country", "occupation", "relationship"]
    table = load_adult().drop(columns=dropped).dropna().reset_index(drop=True)
    for column in ["age", "hours-per-week"]:
        codes, edges = pd.cut(table[column], 5, labels=False, retbins=True)
        table[column] = ((edges[:-1] + edges[1:]) / 2)[codes]
    for column in ["capital-gain", "capital-loss"]:
        table[column] = table[column] > 0
    return table, {name: sorted(table[name].unique().tolist()) for name in table}


def make_adult10_encoder():
    """Age as a number, race against White and gender against Female."""
    one_hot = OneHotEncoder(drop=["White", "Female"], sparse_output=False)
    return make_column_transformer(
        ("passthrough", ["age"]),
        (one_hot, ["race", "gender"]),
        verbose_feature_names_out=False,
    )


def load_power_plant(path):
    """The UCI power plant table, from a CSV without a header. PE is the outcome."""
    return pd.read_csv(path, names=["AT", "V", "AP", "RH", "PE"])


def draw_bootstrap_sample(table, rng, n_rows=None):
    """A sample from `table`, taken as the population."""
    rows = rng.integers(len(table), size=n_rows or len(table))
    return table.iloc[rows].reset_index(drop=True)


def simulate_table(n_rows, n_numbers, levels):
    """Skewed numbers, Zipf-like levels and an outcome, driven by three factors."""
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((n_rows, 3))

    def draw_latent():
        loadings = rng.normal(0, 0.5, 3)
        return factors @ loadings + rng.standard_normal(n_rows)

    table = {
        f"x{i}": np.exp(draw_latent() / 2) if i % 2 else 100 + 10 * draw_latent()
        for i in range(n_numbers)
    }
    for i, n_levels in enumerate(levels):
        shares = np.cumsum(1 / np.arange(1, n_levels + 1) ** 0.7)
        codes = pd.qcut(draw_latent(), [0, *shares / shares[-1]], labels=False)
        names = [f"level {k}" for k in range(n_levels)]
        table[f"c{i}"] = pd.Categorical.from_codes(codes, names)
    return pd.DataFrame(table | {"y": draw_latent() > 0})
