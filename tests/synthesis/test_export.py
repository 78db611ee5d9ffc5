import csv
import datetime
import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st

from sksynthbayes import combine_estimates
from sksynthbayes.synthesis import SyntheticDatasets
from sksynthbayes.synthesis.export._formats import FORMATS, write_csv
from tests.provider_tools import fit_synthesizer

N_ROWS = 300
TEXTS = ["=1+1", "-9", "@home", "'quoted", "", "NA", 'a,"b"', "Tromsø"]
READERS = {
    "csv": lambda path: pd.read_csv(path, keep_default_na=False, na_values=[""]),
    "parquet": pd.read_parquet,
    "dta": pd.read_stata,
}


@pytest.fixture(scope="module")
def release():
    rng = np.random.default_rng(0)
    days = pd.to_datetime(rng.integers(18_000, 18_400, N_ROWS), unit="D")
    table = pd.DataFrame(
        {
            "pay": rng.normal(-5, 3, N_ROWS),
            "=text": rng.choice(np.array([*TEXTS, None]), N_ROWS),
            "health": pd.Categorical.from_codes(
                rng.integers(3, size=N_ROWS), ["poor", "fair", "good"], ordered=True
            ),
            "in": rng.random(N_ROWS) < 0.5,
            "count": pd.array(rng.choice([1, 2, 3, None], N_ROWS), "Int64"),
            "day": days.date,
            "moment": (days + pd.Timedelta("9h")).tz_localize("Europe/Oslo"),
            "month": days.to_period("M"),
            "wait": pd.to_timedelta(rng.integers(60, 90, N_ROWS), unit="s"),
            "alarm": [datetime.time(7, m) for m in rng.integers(60, size=N_ROWS)],
            "band": pd.cut(rng.random(N_ROWS), [0, 0.5, 1]),
        }
    )
    return fit_synthesizer(table, np.inf).release_


@pytest.mark.parametrize("extension", READERS)
def test_files_hold_the_sampled_values(release, extension, tmp_path):
    release.export(tmp_path, extension, n_datasets=2, random_state=1)
    expected = release.sample_datasets(2, random_state=1)[1]
    book = READERS["csv"](tmp_path / "codebook.csv")
    rows = READERS[extension](tmp_path / f"synthetic_2.{extension}")
    assert [*rows] == [*book["variable"].unique()] or extension == "parquet"
    rows.columns = expected.columns

    text = rows["=text"].astype("str")
    if extension == "csv":
        text = text.str.removeprefix("'")
    assert text.fillna("?").tolist() == expected["=text"].fillna("?").tolist()
    for name in "pay", "in", "count":
        np.testing.assert_allclose(
            rows[name].astype(float), expected[name].astype(float)
        )
    for name in "health", "band":
        assert rows[name].tolist() == [*map(str, expected[name])]
    for name, times in {
        "day": pd.to_datetime(expected["day"]),
        "moment": expected["moment"].dt.tz_localize(None),
        "month": expected["month"].dt.start_time,
    }.items():
        assert (pd.to_datetime(rows[name]) == times).all()
    assert (rows["wait"] == expected["wait"].dt.total_seconds()).all()
    assert (rows["alarm"] // 60 - 420).tolist() == [t.minute for t in expected["alarm"]]

    entries = book.set_index("column")
    assert entries.loc["health", "level"].tolist() == ["poor", "fair", "good"]
    assert entries.loc["health", "type"].iloc[0] == "ordered category"
    assert entries.loc["count", "can_be_missing"] == 1
    assert entries.loc["count", ["minimum", "maximum"]].tolist() == ["1", "3"]
    assert (tmp_path / "privacy.txt").read_text("utf-8") == f"{release.privacy_}\n"
    assert (tmp_path / "combine.do").exists() == (extension != "parquet")


def test_stata_names_are_valid_and_keep_the_original_as_a_label(release, tmp_path):
    release.export(tmp_path, "dta", n_datasets=2, columns=["=text", "in", "pay"])
    with pd.read_stata(tmp_path / "synthetic_1.dta", iterator=True) as reader:
        labels = reader.variable_labels()
    assert labels == {"_text": "=text", "_in": "in", "pay": "pay"}


def test_stata_names_that_collide_are_numbered():
    names = ["a b", "a_b", "a-b", "x" * 40, "x" * 41, "1"]
    expected = ["a_b_2", "a_b", "a_b_3", "x" * 32, "x" * 30 + "_2", "_1"]
    assert FORMATS["dta"].convert_names(names) == expected


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.text("=+-@'\", \t\r\na1"), min_size=1, max_size=4, unique=True))
def test_no_csv_field_is_a_formula_and_the_escape_is_reversible(
    tmp_path_factory, texts
):
    path = tmp_path_factory.getbasetemp() / "escaped.csv"
    write_csv(path, pd.DataFrame({texts[0]: pd.Categorical(texts)}))
    with path.open(encoding="utf-8-sig", newline="") as file:
        fields = [field for (field,) in csv.reader(file)]
    assert not any(field.lstrip().startswith(tuple("=+-@")) for field in fields)
    assert [field.removeprefix("'") for field in fields] == [texts[0], *texts]


def test_an_interrupted_export_leaves_nothing(release, tmp_path, monkeypatch):
    def iter_interrupted(datasets):
        yield datasets[0]
        raise KeyboardInterrupt

    monkeypatch.setattr(SyntheticDatasets, "__iter__", iter_interrupted)
    with pytest.raises(KeyboardInterrupt):
        release.export(tmp_path / "export")
    assert not [*tmp_path.iterdir()]


def test_existing_files_are_never_replaced(release, tmp_path, monkeypatch):
    (notes := tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    for path in tmp_path, notes, ".":
        with pytest.raises(FileExistsError, match="Choose another path"):
            release.export(path)
    assert notes.read_text() == "mine"
    assert sorted(os.listdir(tmp_path)) == ["empty", "notes.txt"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"format": "xlsx"}, "format must be one of 'csv', 'parquet', 'dta'"),
        ({"n_datasets": 1}, "n_datasets must be an integer of at least 2"),
        ({"columns": ["pey"]}, "Did you mean 'pay'"),
    ],
)
def test_invalid_arguments_are_named(release, tmp_path, arguments, message):
    with pytest.raises(ValueError, match=message):
        release.export(tmp_path / "export", **arguments)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed.")
@pytest.mark.parametrize(
    ("extension", "package"),
    [("csv", "base"), ("dta", "haven"), ("parquet", "nanoparquet")],
)
def test_r_script_gives_the_intervals_of_combine_estimates(
    release, extension, package, tmp_path
):
    if subprocess.run(["Rscript", "-e", f"library({package})"]).returncode:
        pytest.skip(f"The R package {package} is not installed.")
    arguments = {"n_datasets": 5, "n_samples": 2 * N_ROWS, "random_state": 0}
    release.export(tmp_path, extension, **arguments)
    code = """source("combine.R")
    result <- combine_analysis(function(rows) {
      lm(pay ~ rows[[2]] + rows[[4]] + count + as.numeric(day) + as.numeric(health)
         + wait, data = rows)
    })
    write.csv(result, "result.csv")"""
    subprocess.run(["Rscript", "-e", code], cwd=tmp_path, check=True)

    fits = [
        smf.ols(
            "pay ~ Q('=text') + Q('in') + count + day + health + wait",
            rows.assign(
                count=rows["count"].astype(float),
                day=np.array(rows["day"], "datetime64[D]").astype(int),
                health=rows["health"].cat.codes + 1,
                wait=rows["wait"].dt.total_seconds(),
            ),
        ).fit()
        for rows in release.sample_datasets(**arguments)
    ]
    expected = combine_estimates([f.params for f in fits], [f.bse**2 for f in fits], 2)
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "result.csv", index_col=0), expected, rtol=1e-7
    )
