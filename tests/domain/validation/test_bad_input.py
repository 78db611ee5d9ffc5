"""Invalid input is rejected by name, before any budget is charged, and never quoted."""

import datetime
import io
import traceback
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from sksynthbayes import Categorical, NoiseAwareSynthesizer, Numeric, PrivacyBudget
from sksynthbayes._utils.limits import (
    MAX_BINS,
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_LEVELS,
    MAX_MARGINAL_COLUMNS,
)
from tests.provider_tools import fit_synthesizer, make_people, run_measurements

N_ROWS = 2000
SECRET = "987654321"
TABLE = make_people(N_ROWS).assign(
    day=pd.date_range("2020-01-01", periods=N_ROWS), pay=np.arange(N_ROWS) * 1.25
)


def get_error_message(table, y=None, **parameters):
    """Return the message of the error, having checked that nothing was charged."""
    budget = PrivacyBudget(100.0)
    with pytest.raises((TypeError, ValueError)) as error:
        NoiseAwareSynthesizer(**{"budget": budget} | parameters).fit(table, y)
    assert budget.spent_epsilon == 0
    assert SECRET not in "".join(traceback.format_exception(error.value, limit=0))
    return str(error.value)


def make_column(first, rest=1):
    return pd.DataFrame({"odd": pd.Series([first, *[rest] * N_ROWS], dtype=object)})


@pytest.mark.parametrize(
    "name, value",
    [
        *(("epsilon", bad) for bad in (0, -1, np.nan, "1", None)),
        *(("delta", bad) for bad in (0, 1, np.nan)),
        *(("domain", bad) for bad in ("auto", 3, {"Age": [1]})),
        *(("marginals", bad) for bad in ("all", None, ["age", "sex"], [("age", "sx")])),
        *(("marginals", bad) for bad in ([()], [("age", "age")])),
        *(("impossible", bad) for bad in ("sex", [("sex", "Male")], [{}], [{"x": 1}])),
        *(("impossible", [{"age": bad}]) for bad in ("old", Numeric(9, 1))),
        ("impossible", [{"sex": "Male", "owner": True}]),
        ("impossible", [{"owner": "yes"}]),
        ("neighbors", "swap"),
        ("budget", 1.0),
        ("noise_seed", "a"),
        ("random_state", -1),
        ("n_jobs", 0),
    ],
)
def test_the_error_names_an_invalid_parameter(name, value):
    assert name in get_error_message(TABLE, **{name: value})


@pytest.mark.parametrize(
    "name, declared, fragment",
    [
        ("age", (18, 80), "Numeric(low, high)"),
        ("age", {"low": 18, "high": 80}, "list of levels"),
        ("age", Numeric(80, 18), "low must not exceed high"),
        ("age", Numeric(np.inf), "low must not exceed high"),
        ("age", Numeric("young", 80), "integer values"),
        ("age", Numeric(0, 90, step=0.5), "whole"),
        ("age", Numeric(0, 90, point_masses=[1e30]), "point_masses"),
        ("age", Numeric(0, 90, point_masses=[0.5]), "point_masses"),
        ("age", Numeric(bins=[0, 50, 40]), "increasing"),
        ("age", Numeric(missing="no"), "missing"),
        ("age", Categorical(other="rare"), "cannot hold"),
        ("age", [*range(100), None], "cannot hold"),
        ("age", [*map(str, range(100))], "type"),
        ("pay", Numeric(0.2, 0.8, step=1), "no multiple"),
        ("sex", "Male", "list of levels"),
        ("sex", [], "at least one"),
        ("sex", ["Male", "Female", "Male"], "twice"),
        ("sex", Numeric(0, 1), "holds text"),
        ("day", Numeric(2000, 2030), "not as numbers"),
        ("day", Numeric(step=1), "not as numbers"),
        ("day", Numeric("2020-13-45"), "datetime values"),
    ],
)
def test_the_error_names_the_column_of_an_invalid_declaration(name, declared, fragment):
    message = get_error_message(TABLE, domain={name: declared})
    assert repr(name) in message
    assert fragment in message


@pytest.mark.parametrize(
    "table, declared, fragment",
    [
        (make_column(SECRET), None, "mixes kinds"),
        (make_column([SECRET]), [1], "mixes kinds"),
        (make_column(SECRET, "a"), ["a"], "outside its declared levels, 'a'"),
        (make_column("a", "a"), ["a", "a "], "twice"),
        (make_column(int(SECRET)), Categorical(["1"], other="rest"), "holds no text"),
        (
            make_column(datetime.datetime(2020, 1, 1), datetime.date.min),
            None,
            "mixes kinds",
        ),
        (make_column(Fraction(int(SECRET * 40), 7)), Categorical(), "too large"),
        (make_column(None, "a"), ["a"], "Add None"),
        (make_column(None), Numeric(missing=False), "missing=True"),
        (make_column(int(SECRET * 40)), None, "too large"),
        (make_column(SECRET.encode(), b"a"), None, "not supported"),
        (make_column(*[datetime.time(1, tzinfo=datetime.UTC)] * 2), None, "zones"),
        (make_column(*[pd.Timestamp("2020", tz="UTC")] * 2), None, "utc=True"),
        (make_column(pd.Period("2020", "Y"), pd.Period("2020-01")), None, "period[M]"),
        (pl.DataFrame({"odd": [[1]]}), None, "not supported"),
    ],
)
def test_the_error_names_an_invalid_column(table, declared, fragment):
    message = get_error_message(table, domain=[declared])
    assert "'odd'" in message
    assert fragment in message


@pytest.mark.parametrize(
    "table, y, fragment",
    [
        (TABLE[:0], None, "0 sample(s)"),
        (TABLE[[]], None, "0 feature(s)"),
        (TABLE["age"], None, "Reshape"),
        ("people.csv", None, "DataFrame"),
        (pl.LazyFrame({"a": [1]}), None, "DataFrame"),
        (sparse.eye_array(3), None, "toarray"),
        (np.ma.masked_equal(np.eye(3), 0), None, "filled"),
        (TABLE[["age", "age"]], None, "Two columns are named 'age'"),
        (pd.concat({"a": TABLE}, axis=1), None, "text or an integer"),
        (TABLE, TABLE["age"], "drop it from X"),
        (TABLE, [1, 2], "inconsistent numbers"),
        (TABLE, np.ones((N_ROWS, 2)), "one column"),
    ],
)
def test_an_invalid_table_is_rejected(table, y, fragment):
    assert fragment in get_error_message(table, y)


@pytest.mark.parametrize(
    "name, format_value",
    [
        ("pay", lambda v: f"{v:.2f}".replace(".", ",")),
        ("pay", "${:,.2f}".format),
        ("pay", lambda v: f"{v:_.1f} €".replace("_", "\xa0")),
        ("pay", "{:.1f}%".format),
        ("pay", lambda v: "?" if v % 10 == 0 else v),
        *(
            ("day", f"{{:{style}}}".format)
            for style in (
                "%Y-%m-%d",
                "%d/%m/%Y",
                "%b %d, %Y",
                "%d-%b-%y",
                "%x %I:%M %p",
            )
        ),
    ],
)
def test_numbers_and_dates_read_as_text_are_rejected(name, format_value):
    saved = (
        TABLE[[name, "sex"]].assign(**{name: TABLE[name].map(format_value)}).to_csv()
    )
    message = get_error_message(pd.read_csv(io.StringIO(saved), index_col=0))
    assert f"{name!r} holds numbers or dates written as text" in message


@pytest.mark.parametrize(
    "texts",
    [
        ["5%", "12%", "20%"],
        ["3,5", "4", "4,5"],
        ["2020-01", "2020-02", "2020-03"],
        ["Jan-20", "Feb-20", "Mar-20"],
        ["01/01/2020", "01/02/2020"],
        ["0", "1", "2", "3"] * 499 + ["?"],
    ],
    ids=lambda texts: texts[-1],
)
def test_few_numbers_as_text_are_rejected_unless_declared(texts):
    table = pd.DataFrame({"x": np.resize(texts, N_ROWS)})
    assert "'x' holds numbers or dates written as text" in get_error_message(table)
    levels = fit_synthesizer(table, domain={"x": Categorical()}).domain_["x"].levels
    assert set(levels) == set(texts) - {"?"}


@pytest.mark.parametrize(
    "texts", [["0", "1", "2", "3+"], ["18-24", "25-34"], ["01", "02"], ["1", "2", "B"]]
)
def test_ranges_and_codes_stay_levels(texts):
    table = pd.DataFrame({"x": np.resize(texts, N_ROWS)})
    assert [*fit_synthesizer(table).domain_["x"].levels] == texts


@pytest.mark.parametrize("template", ["{}:{:02}", "{}:{:02}:00", "{}:{}:0"])
def test_times_of_day_as_text_are_rejected(template):
    times = [template.format(*divmod(row % 1440, 60)) for row in range(N_ROWS)]
    message = get_error_message(pd.DataFrame({"x": times}))
    assert "'x' holds numbers or dates written as text" in message


def test_an_identifier_with_colons_is_pooled():
    identifiers = [f"{row // 200}:{row % 200}:1" for row in range(N_ROWS)]
    table = make_people(N_ROWS)[["sex"]].assign(case=identifiers)
    with pytest.warns(UserWarning, match="No value of 'case'"):
        synthesizer = NoiseAwareSynthesizer(1.0, noise_seed=0).fit(table)
    assert not set(synthesizer.domain_["case"].levels) & set(identifiers)


@pytest.mark.parametrize("read_csv", [pd.read_csv, pl.read_csv])
def test_a_saved_index_is_rejected_unless_declared(read_csv):
    table = read_csv(io.StringIO(make_people(N_ROWS)[["sex"]].to_csv()))
    name = table.columns[0]
    assert f"{name!r} had no header" in get_error_message(table)
    assert (
        fit_synthesizer(table, domain={name: Numeric(0, N_ROWS)}).domain_[name].high
        == N_ROWS
    )


def test_empty_rows_are_rejected_unless_missing_values_are_declared():
    saved = make_people(N_ROWS).to_csv(index=False) + ",,\n" * 300
    table = pd.read_csv(io.StringIO(saved))
    assert "dropna(how='all')" in get_error_message(table)
    fitted = fit_synthesizer(
        table[["sex", "owner"]], domain={"sex": ["Female", "Male", None]}
    )
    assert fitted.release_.n_samples_ == N_ROWS + 300


@pytest.mark.parametrize("separator", [";", "\t", "|"])
def test_a_file_read_with_the_wrong_separator_is_rejected(separator):
    saved = TABLE.to_csv(sep=separator, index=False)
    assert "sep=" in get_error_message(pd.read_csv(io.StringIO(saved)))


def test_a_spreadsheet_export_gives_the_clean_domain():
    saved = make_people(N_ROWS).to_csv(index=False, lineterminator="\r\n")
    saved = (
        "\ufeff" + saved.replace("True", "TRUE").replace("False", "FALSE") + ",,\r\n"
    )
    table = pd.read_csv(io.BytesIO(saved.encode()))
    domain = fit_synthesizer(table, 5).domain_
    assert domain["sex"].levels == ("Female", "Male")
    assert domain["owner"].levels == (False, True)
    assert (domain["age"].step, domain["age"].missing) == (1, False)


def test_exceeding_a_limit_raises_with_a_remedy():
    flags = pd.DataFrame(np.ones((50, MAX_COLUMNS + 1), dtype=bool))
    assert f"limit is {MAX_COLUMNS}. Select" in get_error_message(flags)
    flags = flags.iloc[:, : MAX_MARGINAL_COLUMNS + 1]
    assert f"at most {MAX_MARGINAL_COLUMNS}" in get_error_message(
        flags, marginals=[[*flags]]
    )
    codes, domain = flags.iloc[:, :5].astype(int), [range(MAX_LEVELS)] * 5
    assert f"limit is {MAX_CELLS:,}" in get_error_message(codes, domain=domain)
    assert f"at most {MAX_LEVELS}" in get_error_message(codes, domain=[range(10**12)])
    for bins in MAX_BINS + 1, range(10**12):
        with pytest.raises(ValueError, match="bins"):
            Numeric(0, 1, bins)


def test_learned_levels_respect_the_cell_limit_beside_declared_ones(monkeypatch):
    monkeypatch.setattr("sksynthbayes.privacy.plans.marginal_plan.MAX_CELLS", 8000)
    codes = np.arange(6000) % 20
    table = pd.DataFrame({"a": codes, "b": codes, "c": codes.astype(str)})
    result = run_measurements(
        table, 50, 0, [range(20)] * 2, marginals=[("a", "b", "c")]
    )
    assert result.measurements[0].values.shape == (20, 20, 19)
