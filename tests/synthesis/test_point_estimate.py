"""`sample(point_estimate=True)`: rows from the population's point estimate."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sksynthbayes import GaussianSynthesizer, Numeric, load_release
from tests.provider_tools import fit_synthesizer, make_people

N_ROWS, N_SETS = 20_000, 40


def make_normal_table(n_rows):
    rng = np.random.default_rng(0)
    x, y = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], n_rows).T
    return pd.DataFrame({"x": x, "y": y})


def fit_gaussian(table, epsilon):
    domain = dict.fromkeys(table, Numeric(-5, 5))
    return GaussianSynthesizer(epsilon, domain=domain, noise_seed=0).fit(table)


@pytest.mark.parametrize("epsilon", [2.0, np.inf])
@pytest.mark.parametrize(
    ("make", "publish", "quantity"),
    [
        (make_people, fit_synthesizer, lambda t: t["owner"] * t["age"]),
        (make_normal_table, fit_synthesizer, lambda t: t["x"] * t["y"]),
        (make_normal_table, fit_gaussian, lambda t: t["x"] * t["y"]),
    ],
    ids=["tables", "moments", "gaussian"],
)
def test_point_estimate_samples_share_one_central_population(
    make, publish, quantity, epsilon
):
    fitted = publish(make(3000), epsilon)
    points = np.array(
        [quantity(fitted.sample(N_ROWS, s, point_estimate=True)) for s in range(N_SETS)]
    )
    draws = [quantity(d).mean() for d in fitted.sample_datasets(N_SETS, random_state=0)]
    assert abs(points.mean() - np.mean(draws)) < 4 * np.std(draws) / N_SETS**0.5
    sampling_error = points.std() / N_ROWS**0.5
    # Balanced rows vary less than independent ones, and posterior draws far more.
    assert points.mean(axis=1).std() < sampling_error * (1 + 4 / (2 * N_SETS) ** 0.5)


def test_point_estimate_has_lower_error_than_posterior_draw():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.binomial(4, rng.random((5000, 1)), (5000, 6)))
    fitted = fit_synthesizer(table, domain={name: [0, 1, 2, 3, 4] for name in table})

    def compute_squared_error(rows):
        one_hot = [np.eye(5)[t.to_numpy()].reshape(len(t), -1) for t in (rows, table)]
        ours, real = (levels.T @ levels for levels in one_hot)
        return ((ours - real) ** 2).sum()

    points = [
        compute_squared_error(fitted.sample(point_estimate=True)) for _ in range(10)
    ]
    draws = [compute_squared_error(fitted.sample()) for _ in range(10)]
    assert np.mean(points) < 0.8 * np.mean(draws)  # A half, for a linear model.


@pytest.mark.parametrize("name", ["tree", "raked", "joint", "gaussian"])
def test_loaded_point_estimate_is_reproducible_with_same_schema(name):
    release = load_release(Path(__file__).parent / "fixtures" / f"{name}-v1.release")
    rows, again = (release.sample(50, 0, point_estimate=True) for _ in range(2))
    drawn = release.sample(50)
    assert (type(rows), rows.shape) == (type(drawn), drawn.shape)
    assert str(getattr(rows, "dtypes", "")) == str(getattr(drawn, "dtypes", ""))
    assert str(rows) == str(again)
    with pytest.raises(ValueError, match="n_samples"):
        release.sample(0, point_estimate=True)


def test_point_estimate_has_no_impossible_row():
    rule = {"sex": "Male", "age": Numeric(60, 79)}
    table = make_people(4000).query("sex == 'Female' or age < 60")
    rows = fit_synthesizer(table, impossible=[rule]).sample(20_000, point_estimate=True)
    assert not ((rows["sex"] == "Male") & rows["age"].between(60, 79)).any()
