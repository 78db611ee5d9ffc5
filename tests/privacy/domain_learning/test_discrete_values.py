"""Exact values: lists, steps, point masses and levels."""

import numpy as np
import pandas as pd
import pytest

from sksynthbayes import Categorical, NoiseAwareSynthesizer, Numeric
from tests.learning_tools import learn_column, learn_table, sample_numbers

SEEDS = range(8)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def compute_invented_share(columns, possible):
    return np.mean([~np.isin(sample_numbers(column), possible) for column in columns])


def test_columns_coded_one_and_two_keep_their_codes(rng):
    frame = pd.DataFrame(1 + (rng.random((4000, 6)) < 0.12), columns=[*"abcdef"])
    columns = [c for seed in SEEDS for c in learn_table(frame, seed=seed)[0].values()]
    is_exact = [column.codec.centres.tolist() == [1, 2] for column in columns]
    assert np.mean(is_exact) > 0.9  # The test of the remainder has false positives.
    assert compute_invented_share(columns, [1, 2]) < 0.002


@pytest.mark.parametrize(
    "possible",
    [
        np.arange(1997, 2003),
        [1.0, 2, 3, 4, 5, np.nan],
        [0.1, 2.5, np.pi, 800],
        [-1, 0, 1],
    ],
    ids=["years", "missing", "uneven", "signed"],
)
def test_few_values_stay_the_only_values(possible, rng):
    values = rng.choice(possible, 5000)
    columns = [learn_column(values, seed) for seed in SEEDS]
    assert compute_invented_share(columns, possible) < 0.005


def test_a_value_under_the_threshold_is_found_on_the_lattice(rng):
    possible = [2, 4, 8, 16, 24]
    values = rng.choice(possible, 6000, p=[0.07, 0.35, 0.36, 0.16, 0.06])
    for seed in SEEDS:
        sample = sample_numbers(learn_column(values, seed))
        assert np.mean(sample == 24) == pytest.approx(0.06, abs=0.025)


def test_the_remainder_of_a_list_gets_ranges_beyond_its_values(rng):
    values = rng.choice([10.0, 25, 50], 6000)
    values[:300] = rng.uniform(60, 200, 300)
    for seed in SEEDS:
        sample = sample_numbers(learn_column(values, seed))
        assert np.isin(sample, [10, 25, 50]).mean() == pytest.approx(0.95, abs=0.025)
        assert np.mean(sample > 50) > 0.01
        assert sample.std() < 3 * values.std()


def test_the_rare_nonzero_values_of_a_count_are_kept_and_stay_small(rng):
    values = np.zeros(20_000, dtype=int)
    values[:200] = rng.geometric(0.15, 200)
    for seed in SEEDS:
        sample = sample_numbers(learn_column(values, seed), n_rows=20_000)
        assert np.mean(sample > 0) == pytest.approx(0.01, abs=0.006)
        assert sample.max() < 10 * values.max()


def test_a_top_coded_value_is_the_last_cell(rng):
    values = rng.normal(13, 3.5, 25_000).round().clip(0, 18).astype(int)
    values[:8000], values[8000:12_000] = 12, 16
    for seed in SEEDS:
        assert learn_column(values, seed).codec.declaration.high == 18


def test_levels_of_a_tenth_of_the_rows_are_found_at_a_low_epsilon(rng):
    shares = {"a": 0.5, "b": 0.08, "c": 0.11, "d": 0.09, "e": 0.5, "f": 0.5}
    frame = pd.DataFrame(
        {n: np.where(rng.random(10_000) < s, "yes", "no") for n, s in shares.items()}
    )
    is_found = []
    for seed in range(20):
        columns, accountant = learn_table(frame, 0.3, seed)
        is_found += ["yes" in columns[name].codec.levels for name in "bcd"]
        assert accountant.spent["domain"] <= 0.65 * accountant.rho
    assert sum(is_found) >= 55  # At a rate of 0.98, fewer has probability 0.001.


@pytest.mark.parametrize("n_rare", [20, 400])
def test_a_lost_second_level_warns(n_rare, rng):
    frame = pd.DataFrame({"x": np.where(np.arange(10_000) < n_rare, "yes", "no")})
    frame["flag"] = rng.random(10_000) < 0.5
    with pytest.warns(UserWarning, match="Only one value of 'x'"):
        synthesizer = NoiseAwareSynthesizer(0.15, noise_seed=0).fit(frame)
    assert "yes" not in synthesizer.domain_["x"].levels


def test_one_rare_level_triggers_a_search_and_many_rarer_ones_do_not(rng):
    frame = pd.DataFrame(rng.normal(size=(20_000, 3)), columns=[*"abc"])
    common = rng.choice(["u", "v"], 19_700).tolist()
    one = frame.assign(x=common + ["w"] * 300)
    many = frame.assign(x=common + [f"w{letter}" for letter in "abcdefghij"] * 30)
    none = frame.assign(x=common + ["u"] * 300)
    for seed in range(4):
        assert "w" in learn_table(one, seed=seed)[0]["x"].codec.levels
        pooled, plain = (learn_table(table, seed=seed)[1] for table in (many, none))
        # Two counts cost 3% of rho, and a search for 300 rows 5% more.
        assert pooled.spent["domain"] - plain.spent["domain"] < 0.04 * plain.rho


def test_a_heavy_last_value_does_not_start_a_tail(rng):
    values = rng.choice(5, 2700, p=[0.08, 0.24, 0.21, 0.13, 0.34])
    columns = [learn_column(values, seed) for seed in SEEDS]
    assert compute_invented_share(columns, range(5)) < 0.01


@pytest.mark.parametrize("dtype", [int, float])
def test_a_flag_with_a_value_under_the_threshold_keeps_it(dtype, rng):
    values = (rng.random(10_000) < 0.025).astype(dtype)
    for seed in SEEDS:
        assert set(sample_numbers(learn_column(values, seed))) == {0, 1}


@pytest.mark.parametrize("declared", [None, Numeric(0, 120)])
def test_each_age_has_its_own_cell(declared, rng):
    ages = rng.integers(18, 90, 10_000)
    for seed in SEEDS:
        codec = learn_column(ages, seed, declared, max_cells=48).codec
        assert len(set(codec.encode(pd.Series(range(21, 87))))) == 66


def test_sharp_ends_admit_few_values_beyond(rng):
    values = rng.integers(500, 1000, 3000)
    columns = [learn_column(values, seed, is_alone=True) for seed in range(20)]
    assert compute_invented_share(columns, np.arange(500, 1000)) < 0.01
    for column in columns:
        assert sample_numbers(column).std() == pytest.approx(values.std(), rel=0.06)


@pytest.mark.parametrize("case", ["income", "age", "date"])
def test_a_sentinel_is_kept_exactly_and_the_rest_is_undisturbed(case, rng):
    days = np.datetime64("2020-01-01", "s") + 86_400 * rng.integers(0, 900, 4000)
    rest, sentinel, share = {
        "income": (rng.lognormal(10, 0.7, 4000).round(), -9, 0.1),
        "age": (rng.integers(18, 90, 4000), 999, 0.1),
        "date": (days, np.datetime64("9999-12-31", "s"), 0.3),
    }[case]
    values = np.where(rng.random(4000) < share, sentinel, rest)
    rest, sentinel = rest.astype(float), np.array(sentinel).astype(float)
    for seed in SEEDS:
        sample = sample_numbers(learn_column(values, seed))
        assert np.mean(sample == sentinel) == pytest.approx(share, abs=0.04)
        others = sample[sample != sentinel]
        assert others.min() > 0
        assert not (others % (86_400 if case == "date" else 1)).any()
        assert np.median(others) == pytest.approx(
            np.median(rest), abs=0.25 * rest.std()
        )


@pytest.mark.parametrize(
    ("decimals", "dtype", "step"),
    [(0, float, 1), (2, float, 0.01), (2, "float32", 0.01), (9, float, None)],
)
def test_the_decimal_resolution_is_learned(decimals, dtype, step, rng):
    prices = rng.lognormal(4, 1, 4000).round(decimals).astype(dtype)
    assert {learn_column(prices, seed).codec.step for seed in SEEDS} == {step}


def test_a_dominant_value_is_a_point_mass_and_the_remainder_is_located(rng):
    values = np.where(rng.random(10_000) < 0.9, 0, rng.normal(1900, 300, 10_000))
    for seed in SEEDS:
        sample = sample_numbers(learn_column(values, seed))
        assert np.mean(sample == 0) == pytest.approx(0.9, abs=0.03)
        assert np.median(sample[sample != 0]) == pytest.approx(1900, abs=200)


def test_rows_that_cannot_be_located_make_the_column_incomplete(rng):
    scattered = 10 ** rng.uniform(-60, 60, 4000)
    values = np.where(rng.random(4000) < 0.8, 0, scattered)
    assert all(learn_column(values, seed).is_incomplete for seed in SEEDS)
    assert not learn_column(np.zeros(4000)).is_incomplete


def test_rare_levels_are_pooled_and_common_ones_are_counted():
    values = ["a"] * 3000 + [*map("id {}".format, range(1000))] + [None] * 900
    column = learn_column(values, declared=Categorical(other="?"))
    assert column.codec.levels == ("a", "?", None)
    assert column.codec.tentative == (1, 2)
    (histogram,) = column.histograms
    assert histogram.bins.tolist() == [0, -1, -1]
    assert histogram.counts[0] == pytest.approx(3000, abs=4 * histogram.noise_scale)


@pytest.mark.parametrize(("n_rows", "n_yes"), [(8000, 266), (400, 200)])
def test_the_target_keeps_both_classes(n_rows, n_yes, rng):
    labels = np.where(np.arange(n_rows) < n_yes, "Yes", "No")
    frame = pd.DataFrame({"a": rng.normal(size=n_rows), "y": labels})
    for seed in range(20):
        codec = learn_table(frame, seed=seed, target="y")[0]["y"].codec
        assert codec.levels[:2] == ("No", "Yes")
