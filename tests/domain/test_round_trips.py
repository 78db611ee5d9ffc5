"""Random schemas are sampled in their own container and dtypes, also from a file."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sksynthbayes import Categorical, Numeric, load_release
from sksynthbayes.domain.containers import read_table
from tests.provider_tools import NEIGHBORS, fit_synthesizer

N_ROWS = 1500
TEXTS = np.array(["a", "Ünï 😀", "", "x,\0y", "None", "$date"], dtype=object)


def draw_timestamps(rng):
    return pd.Series(pd.to_datetime(rng.integers(1e9, 1.7e9, N_ROWS), unit="s"))


VALUES = {
    "float": lambda rng: pd.Series(rng.normal(rng.uniform(-50, 50), 3, N_ROWS)),
    "integer": lambda rng: pd.Series(rng.integers(0, rng.choice([2, 120]), N_ROWS)),
    "code": lambda rng: pd.Series(rng.choice([-1, 3, 10], N_ROWS)),
    "bool": lambda rng: pd.Series(rng.random(N_ROWS) < 0.4),
    "text": lambda rng: pd.Series(rng.choice(rng.choice(TEXTS, 3), N_ROWS)),
    "time": draw_timestamps,
    "zoned": lambda rng: draw_timestamps(rng).dt.tz_localize("UTC"),
    "date": lambda rng: draw_timestamps(rng).dt.date,
    "duration": lambda rng: draw_timestamps(rng) - draw_timestamps(rng),
    "time of day": lambda rng: draw_timestamps(rng).dt.time,
}
DTYPES = {
    "pandas": {
        "float": [
            "float64",
            "float32",
            "longdouble",
            "Float64",
            "double[pyarrow]",
            object,
        ],
        "integer": ["int64", "uint8", "Int32", "int16[pyarrow]", object],
        "code": ["category"],
        "bool": [bool, "boolean", "bool[pyarrow]", "category", object],
        "text": [str, "string", "string[python]", "utf8[pyarrow]", "category", object],
        "time": ["datetime64[s]", "datetime64[ns]", "period[M]", "period[D]"],
        "zoned": ["datetime64[us, Europe/Oslo]", "datetime64[ns, UTC+05:30]"],
        "date": [object, "date32[pyarrow]"],
        "duration": ["timedelta64[s]", "timedelta64[ns]"],
        "time of day": [object, "time32[s][pyarrow]", "time64[us][pyarrow]"],
    },
    "polars": {
        "float": [pl.Float64, pl.Float32],
        "integer": [pl.Int64, pl.UInt8],
        "bool": [pl.Boolean],
        "text": [pl.String, pl.Categorical, pl.Enum(TEXTS.tolist())],
        "time": [pl.Datetime("ms"), pl.Datetime("ns")],
        "zoned": [pl.Datetime("us", "America/New_York")],
        "date": [pl.Date],
        "duration": [pl.Duration("us")],
        "time of day": [pl.Time],
    },
    "numpy": {
        "float": ["float64", "float32", object],
        "integer": ["int64", "uint8", object],
        "bool": [bool],
        "text": [str, np.dtypes.StringDType(), object],
        "time": ["datetime64[s]", "datetime64[D]"],
        "duration": ["timedelta64[ms]"],
    },
}
SETTINGS = [
    {"epsilon": np.inf},
    {"epsilon": np.inf, "marginals": []},
    {"epsilon": 20, "domain": "observed"},
    *({"epsilon": 20, "neighbors": neighbors} for neighbors in NEIGHBORS),
]


def make_table(container, columns, rng):
    """Build a table from (kind, dtype, whether values are missing) for each column."""
    built = {}
    for i, (kind, dtype, has_missing) in enumerate(columns):
        values = VALUES[kind](rng)
        is_missing = (rng.random(N_ROWS) < 0.3) & has_missing
        if container == "polars":
            series = pl.from_pandas(values).cast(dtype)
            built[f"c {i}"] = pl.select(
                pl.when(pl.Series(~is_missing)).then(series)
            ).to_series()
        elif container == "numpy":
            built[i] = values.to_numpy().astype(dtype)
        else:
            built[f"c {i}" if i else 0] = values.astype(dtype).mask(is_missing)
    if container == "numpy":
        return np.column_stack([*built.values()])
    return {"pandas": pd, "polars": pl}[container].DataFrame(built)


def get_dtypes(table):
    """Return the dtypes, without the category lists and widths that are private."""
    if isinstance(table, np.ndarray):
        return table.dtype.kind if table.dtype.kind == "U" else table.dtype
    if isinstance(table, pl.DataFrame):
        return [(n, pl.Enum if d == pl.Enum else d) for n, d in table.schema.items()]
    return [
        (n, ("category", d.categories.dtype) if d.name == "category" else d)
        for n, d in table.dtypes.items()
    ]


def check_round_trip(table, parameters, path):
    fitted = fit_synthesizer(table, **parameters)
    fitted.save(path)
    loaded = load_release(path)
    assert loaded.domain_ == fitted.domain_
    assert loaded.privacy_ == fitted.privacy_
    sample, reloaded = (source.sample(4000, 0) for source in (fitted, loaded))
    assert type(sample) is type(reloaded) is type(table)
    assert get_dtypes(sample) == get_dtypes(reloaded) == get_dtypes(table)

    real, sample, reloaded = map(read_table, (table, sample, reloaded))
    for name, values in sample.columns.items():
        pd.testing.assert_series_equal(values, reloaded.columns[name])
        truth, kind = real.columns[name], real.types[name]
        assert values.hasnans == truth.hasnans
        assert values.isna().mean() == pytest.approx(truth.isna().mean(), abs=0.08)
        if kind.is_number:
            actual, expected = kind.to_numbers(values), kind.to_numbers(truth)
            assert abs(np.nanmean(actual) - np.nanmean(expected)) < 0.2 * np.nanstd(
                expected
            )
        else:
            assert set(values.dropna()) == set(truth.dropna())


@st.composite
def draw_tables(draw):
    container = draw(st.sampled_from([*DTYPES]))
    choices = [(k, d) for k, dtypes in DTYPES[container].items() for d in dtypes]
    column = st.tuples(st.sampled_from(choices), st.booleans())
    columns = [
        (*c, is_missing)
        for c, is_missing in draw(st.lists(column, min_size=1, max_size=3))
    ]
    if container == "numpy":
        columns = columns[:1] * len(columns)
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    return make_table(container, columns, rng)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@settings(suppress_health_check=list(HealthCheck))
@given(draw_tables(), st.sampled_from(SETTINGS))
def test_random_schemas_round_trip(tmp_path, table, parameters):
    check_round_trip(table, parameters, tmp_path / "release")


@pytest.mark.parametrize(
    "container, kind, dtype",
    [(c, k, d) for c in DTYPES for k, dtypes in DTYPES[c].items() for d in dtypes],
    ids=str,
)
def test_every_dtype_round_trips(container, kind, dtype, tmp_path):
    table = make_table(container, [(kind, dtype, True)], np.random.default_rng(0))
    check_round_trip(table, {"epsilon": 20}, tmp_path / "release")


def test_an_arrow_table_round_trips():
    rng = np.random.default_rng(0)
    table = pa.table({kind: VALUES[kind](rng).tolist() for kind in VALUES})
    index = table.schema.get_field_index("time of day")  # Samples are in nanoseconds.
    expected = table.schema.set(index, pa.field("time of day", pa.time64("ns")))
    assert fit_synthesizer(table, np.inf).sample().schema == expected


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series, pd.Categorical])
@pytest.mark.parametrize("container", [*DTYPES])
@pytest.mark.parametrize("labels", [["no", "yes"], [3, 7]])
def test_y_joins_any_container_as_the_last_column(container, wrap, labels):
    rng = np.random.default_rng(0)
    table = make_table(container, [("bool", DTYPES[container]["bool"][0], False)], rng)
    y = wrap([labels[int(flag)] for flag in np.asarray(table)[:, 0]])
    fitted = fit_synthesizer(table, np.inf, y)
    sample = fitted.sample()
    assert type(sample) is type(table)
    assert [*fitted.domain_][-1] == "target"
    assert {*map(tuple, np.asarray(sample))} == {*enumerate(labels)}


def test_the_order_of_categories_is_kept():
    sizes = pd.CategoricalDtype(["small", "medium", "large"], ordered=True)
    table = pd.DataFrame({"size": [*sizes.categories] * 600}, dtype=sizes)
    for domain in None, "observed", [sizes.categories]:
        assert fit_synthesizer(table, domain=domain).sample()["size"].dtype == sizes


@pytest.mark.parametrize("domain", [None, Categorical()])
def test_arrow_decimals_become_the_nearest_floats(domain, tmp_path):
    prices = pa.array(
        [Decimal("9.99"), Decimal("0.07"), None] * 600, pa.decimal128(6, 2)
    )
    table = pa.table({"price": prices})
    for source in (
        table,
        table.to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame(table),
    ):
        fit_synthesizer(source, 20, domain=[domain]).save(tmp_path / "release")
        sample = load_release(tmp_path / "release").sample(random_state=0)
        assert set(pa.table(sample)["price"].to_pylist()) == {9.99, 0.07, None}


def test_an_arrow_dictionary_becomes_a_categorical():
    towns = pa.array(["Zebedee", *["Oslo", "Bern", None] * 600]).dictionary_encode()
    table = pa.table({"town": towns}).to_pandas(types_mapper=pd.ArrowDtype)
    sample = fit_synthesizer(table).sample()["town"]
    assert sample.cat.categories.tolist() == ["Bern", "Oslo"]
    assert sample.isna().mean() == pytest.approx(1 / 3, abs=0.08)


@pytest.mark.parametrize(
    "levels, low, high",
    [
        ([datetime.time(8, 30), datetime.time(17)], "08:30", "17:00"),
        ([pd.Period("2020Q1"), pd.Period("2021Q3")], "2020-01-01", "2021-07"),
    ],
)
def test_times_of_day_and_periods_can_be_declared(levels, low, high, tmp_path):
    table = pd.DataFrame({"x": levels * 600})
    fit_synthesizer(table, domain=[Categorical()]).save(tmp_path / "release")
    assert [*load_release(tmp_path / "release").domain_["x"].levels] == levels
    bounded = fit_synthesizer(table, domain=[Numeric(low, high)]).domain_["x"]
    assert [bounded.low, bounded.high] == levels


@pytest.mark.parametrize(
    "dtype", ["Int64", "Float64", "int64[pyarrow]", "double[pyarrow]"]
)
@pytest.mark.parametrize("domain", [None, Categorical()])
def test_missing_stays_na_when_pandas_distinguishes_it_from_nan(dtype, domain):
    with pd.option_context("future.distinguish_nan_and_na", True):
        table = pd.DataFrame({"x": pd.array([1, 5, 9, None] * 500, dtype=dtype)})
        sample = fit_synthesizer(table, 20, domain=[domain]).sample(4000)["x"]
        assert sample.dtype == dtype
        assert set(sample.tolist()) == {1, 5, 9, pd.NA}


@pytest.mark.parametrize("epsilon", [5, np.inf])
def test_a_point_mass_outside_the_bounds_is_not_clipped(epsilon):
    ages = np.r_[np.arange(4000) % 40 + 25, [-9] * 500, [-20, 3] * 250]
    fitted = fit_synthesizer(
        ages[:, None], epsilon, domain=[Numeric(25, 64, point_masses=[-9])]
    )
    sample = fitted.sample(20_000)
    assert set(sample.ravel()) <= {-9, *range(25, 65)}
    assert np.mean(sample == -9) == pytest.approx(0.1, abs=0.02)
    domain = fitted.domain_[0]
    assert (domain.low, domain.high) == (25, 64)
    assert -9 in domain.point_masses


@pytest.mark.parametrize("dtype", ["datetime64[us]", "date32[pyarrow]", object])
@pytest.mark.parametrize("high", ["9999-12-31", "2022-12-31"])
def test_the_last_date_is_sampled_exactly(dtype, high, tmp_path):
    days = [
        datetime.date(2020, 1, 1) + datetime.timedelta(i % 900) for i in range(2800)
    ]
    table = pd.DataFrame({"end": days + [datetime.date.max] * 1200}).astype(dtype)
    domain = [Numeric("2020-01-01", high, point_masses=["9999-12-31"])]
    fit_synthesizer(table, 5, domain=domain).save(tmp_path / "release")
    sample = load_release(tmp_path / "release").sample(20_000, random_state=0)["end"]
    assert (sample == table["end"].iloc[-1]).mean() == pytest.approx(0.3, abs=0.03)
