"""One row reaches the release, the fitted object and the warnings only through noise.

Each fit of a neighbouring table is given the mechanism outputs of the first fit.
"""

import copy
import datetime
import enum
import pickle
import sys
import traceback
import warnings
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sksynthbayes import (
    BayesianLogisticRegression,
    Categorical,
    GaussianSynthesizer,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    TableEncoder,
)
from sksynthbayes.domain import containers
from sksynthbayes.privacy.accounting.accountant import Accountant

SECRET = "987654"
REPEATS = 150
DAY = datetime.date(2020, 1, 1)
NOON = datetime.datetime(2020, 1, 1, 12)


class Town(enum.StrEnum):
    OSLO = "Oslo"


class Grade(enum.Enum):
    FIRST = 1


# For each kind: the values that many rows share, and those that one row may have.
VALUES = {
    "integer": ([0, 1, 7], [None, 99, int(SECRET), -(2**62)]),
    "float": ([0.0, 1.0, 2.5], [None, -0.0, np.inf, 1e300, float(SECRET)]),
    "decimal": ([Decimal("1.50"), Decimal(2)], [None, Decimal("1.5"), Decimal(SECRET)]),
    "bool": ([False, True], [None]),
    "text": (
        ["Oslo", "Zürich"],
        [None, "OSLO", "Oslo ", "Zu\u0308rich", f"Oslo\0{SECRET}"],
    ),
    "datetime": (
        [NOON, NOON.replace(2021)],
        [None, NOON.replace(microsecond=int(SECRET))],
    ),
    "date": ([DAY, DAY.replace(2021)], [None, datetime.date.max]),
    "duration": (
        [datetime.timedelta(1), datetime.timedelta(2)],
        [None, datetime.timedelta(0, int(SECRET))],
    ),
    "time": ([datetime.time(8), datetime.time(17)], [None, datetime.time.max]),
    "period": (
        [pd.Period("2020-01"), pd.Period("2020-02")],
        [None, pd.Period("1900-01")],
    ),
    "interval": (
        [pd.Interval(0, 18), pd.Interval(18, 65)],
        [None, pd.Interval(65, int(SECRET))],
    ),
}
OBJECTS = [
    *(value for _, rare in VALUES.values() for value in rare),
    *(True, 1, 1.0, np.int8(1), np.float32(2.5), Fraction(5, 2), Decimal("1.0")),
    *(Grade.FIRST, Town.OSLO, np.str_("Oslo"), f"\ud800{SECRET}", SECRET.encode()),
    *(pd.NA, pd.NaT, np.nan, np.longdouble("1e400"), int(SECRET * 60), [SECRET]),
    *(pd.Timestamp(NOON).as_unit("ns"), np.datetime64(NOON, "s"), NOON.replace(fold=1)),
    *(NOON.replace(tzinfo=datetime.UTC), DAY, np.timedelta64(1, "D")),
    *(datetime.timedelta.max, datetime.time(8, fold=1), pd.Interval(0.0, 18.0)),
]
PANDAS_DTYPES = {
    "integer": ["int64", "uint8", "Int64", "int32[pyarrow]", pd.SparseDtype(int)],
    "float": ["float64", "float32", "longdouble", "Float64", "double[pyarrow]"],
    "decimal": [pd.ArrowDtype(pa.decimal128(10, 2))],
    "bool": [bool, "boolean", "bool[pyarrow]"],
    "text": [
        "str",
        "string[python]",
        "large_string[pyarrow]",
        pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string())),
    ],
    "datetime": [
        "datetime64[us]",
        "datetime64[ns, Europe/Oslo]",
        "timestamp[us][pyarrow]",
    ],
    "date": ["date32[pyarrow]"],
    "duration": ["timedelta64[us]", "duration[us][pyarrow]"],
    "time": ["time64[us][pyarrow]"],
    "period": ["period[M]"],
}
POLARS_DTYPES = {
    "integer": [pl.Int64],
    "float": [pl.Float64],
    "decimal": [pl.Decimal(10, 2)],
    "bool": [pl.Boolean],
    "text": [pl.String, pl.Categorical],
    "datetime": [pl.Datetime("us")],
    "date": [pl.Date],
    "duration": [pl.Duration("us")],
    "time": [pl.Time],
}
OBJECT_KINDS = [kind for kind in VALUES if kind != "period"]
COLUMN_TYPES = [
    *(
        ("pandas", kind, dtype)
        for kind in PANDAS_DTYPES
        for dtype in PANDAS_DTYPES[kind]
    ),
    *(
        ("polars", kind, dtype)
        for kind in POLARS_DTYPES
        for dtype in POLARS_DTYPES[kind]
    ),
    *(
        ("numpy", "text", str),
        ("numpy", "float", "float16"),
        ("numpy", "date", "M8[D]"),
    ),
    *(("pandas", kind, "category") for kind in VALUES),
    ("pandas", "text", pd.CategoricalDtype(ordered=True)),
    *(
        (container, kind, object)
        for container in ("pandas", "list")
        for kind in OBJECT_KINDS
    ),
]


def build_table(container, dtype, values):
    """Return a table of one column, or None if `dtype` cannot hold `values`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if container == "list":
                return [[value] for value in values]
            if container == "numpy":
                return np.array(values, dtype)[:, None]
            if container == "polars":
                return pl.DataFrame({"x": pl.Series(values, dtype=dtype)})
            return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})
    except TypeError, ValueError, OverflowError:
        return None


class OutputRecorder:
    """Records the accountant's outputs, or replays those of an earlier fit."""

    def __init__(self, monkeypatch, earlier_outputs=None):
        self.outputs, self._earlier_outputs, self._depth = [], earlier_outputs, 0
        for name in "release", "release_thresholded_counts":
            monkeypatch.setattr(
                Accountant, name, self._wrap_mechanism(getattr(Accountant, name))
            )

    def _wrap_mechanism(self, mechanism):
        def run_mechanism(*arguments, **options):
            self._depth += 1
            output = mechanism(*arguments, **options)
            self._depth -= 1
            if self._depth:
                return output
            if self._earlier_outputs is not None:
                replayed = self._earlier_outputs[len(self.outputs)]
                if isinstance(output, dict):
                    # Only the noisy counts are replayed: the keys come from this table.
                    keys = {key: key for key in output}
                    replayed = {keys.get(k, k): count for k, count in replayed.items()}
                output = replayed
            self.outputs.append(copy.deepcopy(output))
            return output

        return run_mechanism


def observe_fit(synthesizer, table, path, earlier_outputs=None):
    """Return the mechanism outputs and all that is published, or None if refused."""
    with (
        pytest.MonkeyPatch.context() as patch,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        recorder = OutputRecorder(patch, earlier_outputs)
        try:
            fitted = copy.deepcopy(synthesizer).fit(table)
        except (TypeError, ValueError) as error:
            assert not recorder.outputs
            assert "Column" in str(error)
            assert SECRET not in "".join(traceback.format_exception(error, limit=0))
            return None
    fitted.save(path)
    messages = [str(warning.message) for warning in caught]
    return recorder.outputs, (
        repr(fitted.domain_),
        messages,
        path.read_bytes(),
        pickle.dumps(fitted),
    )


def add_example_for_each_type(test):
    for column_type in COLUMN_TYPES:
        test = example(column_type, 1, "codes", "replace")(test)
    return test


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(COLUMN_TYPES),
    st.integers(0, len(OBJECTS) - 1),
    st.sampled_from(["none", "codes", "levels"]),
    st.sampled_from(["replace", "add-remove"]),
)
@add_example_for_each_type
def test_one_row_changes_only_the_noisy_measurements(
    tmp_path, column_type, rare_index, declaration, neighbors
):
    container, kind, dtype = column_type
    common, rare = VALUES[kind]
    rare = OBJECTS if dtype is object else rare
    value = rare[rare_index % len(rare)]
    check_neighbors(tmp_path, container, dtype, common, [value], declaration, neighbors)


@pytest.mark.parametrize(
    "kind, declaration",
    [*((kind, "codes") for kind in OBJECT_KINDS), ("integer", "levels")],
)
def test_no_object_in_the_first_row_changes_the_release(tmp_path, kind, declaration):
    common = VALUES[kind][0]
    check_neighbors(tmp_path, "pandas", object, common, OBJECTS, declaration, "replace")


def check_neighbors(directory, container, dtype, common, rare, declaration, neighbors):
    """Compare a table of `common` values with its neighbour for each of `rare`."""
    rows = common * REPEATS
    table = build_table(container, dtype, rows)
    domain = {"none": None, "codes": [Categorical()]}.get(declaration)
    if declaration == "levels":
        levels = (
            NoiseAwareSynthesizer(np.inf, domain=[Categorical()]).fit(table).domain_
        )
        levels = next(iter(levels.values())).levels
        domain = [Categorical(levels, other=levels[0])]
    synthesizer = NoiseAwareSynthesizer(
        20, domain=domain, neighbors=neighbors, noise_seed=0, random_state=0
    )
    outputs, expected = observe_fit(synthesizer, table, directory / "release")
    for value in rare:
        others = rows[1:] if neighbors == "replace" else rows
        neighbor = build_table(container, dtype, [value, *others])
        if neighbor is not None:
            observed = observe_fit(
                synthesizer, neighbor, directory / "release", outputs
            )
            assert observed is None or observed[1] == expected, repr(value)


def test_the_gaussian_synthesizer_ignores_the_type_of_one_item(tmp_path):
    synthesizer = GaussianSynthesizer(20, noise_seed=0, random_state=0)
    rows = [[index % 50] for index in range(1000)]
    outputs, expected = observe_fit(synthesizer, rows, tmp_path / "release")
    neighbor = [[2.5], *rows[1:]]
    assert (
        observe_fit(synthesizer, neighbor, tmp_path / "release", outputs)[1] == expected
    )


TRIAL_TABLES = []


def record_table(table):
    TRIAL_TABLES.append(table.to_csv())
    return table


def test_the_wrapped_estimator_receives_the_same_rows_for_a_neighbor():
    X = pd.DataFrame({"x": [0.0, 1.0] * 300})
    y = pd.Series([False, True, True] * 200)
    model = make_pipeline(
        FunctionTransformer(record_table), TableEncoder(), BayesianLogisticRegression()
    )
    synthesizer = NoiseAwareSynthesizer(20, noise_seed=0)
    outputs, observed = None, []
    for rows in X, X.mask(X.index.to_frame(name="x") == 0):
        TRIAL_TABLES.clear()
        with pytest.MonkeyPatch.context() as patch:
            outputs = OutputRecorder(patch, outputs).outputs
            mixture = MixturePosteriorEstimator(
                model, synthesizer, n_datasets=2, random_state=0
            )
            observed.append((pickle.dumps(mixture.fit(rows, y)), [*TRIAL_TABLES]))
    assert observed[0] == observed[1]


@pytest.mark.parametrize(
    "estimator",
    [
        NoiseAwareSynthesizer(20, noise_seed=0),
        GaussianSynthesizer(20, noise_seed=0),
        MixturePosteriorEstimator(
            None, NoiseAwareSynthesizer(20, noise_seed=0), n_datasets=2
        ),
        MixturePosteriorEstimator(
            BayesianLogisticRegression(),
            NoiseAwareSynthesizer(20, noise_seed=0),
            n_datasets=2,
        ),
    ],
    ids=["marginals", "gaussian", "default mixture", "mixture"],
)
def test_only_privacy_and_domain_read_private_values(estimator, monkeypatch):
    row_count, packages = 1234, set()

    def record_package():
        modules = (
            frame.f_globals["__name__"]
            for frame, _ in traceback.walk_stack(sys._getframe())
        )
        caller = next(name for name in modules if name.startswith("sksynthbayes."))
        packages.add(caller.split(".")[1])

    class PrivateArray:
        def __init__(self, array):
            self._array, self.shape = array, array.shape

        def __array__(self, dtype=None, copy=None):
            record_package()
            return self._array

    class PrivateColumns(dict):
        def __getitem__(self, name):
            record_package()
            return super().__getitem__(name)

        def values(self):
            return [self[name] for name in self]

        def items(self):
            return [(name, self[name]) for name in self]

    def build_watched_table(container, columns, types, build=containers.Table):
        is_private = len(next(iter(columns.values()))) == row_count
        return build(
            container, PrivateColumns(columns) if is_private else columns, types
        )

    monkeypatch.setattr(containers, "Table", build_watched_table)
    X = np.random.default_rng(0).normal(size=(row_count, 2))
    estimator.fit(PrivateArray(X), PrivateArray(X[:, 0] > X[:, 1] ** 2 - 1))
    assert packages == {"domain", "privacy"}
