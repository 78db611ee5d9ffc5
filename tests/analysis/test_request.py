"""The request file."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sksynthbayes import Description, Estimand, Regression, load_analysis

REQUEST = {
    "format": "sksynthbayes analysis",
    "version": 1,
    "type": "Regression",
    "parameters": {"formula": "y ~ x", "family": "poisson", "where": "x > 0"},
}


def write_request(directory, **changes):
    (path := directory / "request.json").write_text(json.dumps(REQUEST | changes))
    return path


@pytest.mark.parametrize(
    "analysis",
    [
        Regression("`größe` ~ . + bs(x, df=4)", "binomial", where="g == 'é'"),
        Description(["a b", "log(x)"], by=["g"], where="x > 1"),
        Description(),
    ],
    ids=repr,
)
def test_round_trip_keeps_the_parameters(analysis, tmp_path):
    analysis.save(path := tmp_path / "request.json")
    analysis.save(path)
    assert repr(load_analysis(path)) == repr(analysis)


def test_version_1_opens_even_after_an_editor_changed_its_encoding(tmp_path):
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        (path := tmp_path / encoding).write_text(json.dumps(REQUEST), encoding)
        assert load_analysis(path).get_params() == REQUEST["parameters"]


def test_fitted_analysis_saves_no_rows(tmp_path):
    table = pd.DataFrame({"x": [1.0, 2, 4], "y": [987.0, 5, 7]})
    Regression("y ~ x", "poisson", where="x > 0").fit(table).save(tmp_path / "a")
    assert json.loads((tmp_path / "a").read_text()) == REQUEST


def test_functions_cannot_be_saved_or_named_by_a_file(tmp_path):
    def double(values):
        pytest.fail("The file ran code.")

    with pytest.raises(ValueError, match="your function 'double'"):
        Regression("y ~ double(x)").save(tmp_path / "a")
    with pytest.raises(ValueError, match="Estimand holds a function"):
        Estimand(double, ["x"]).save(tmp_path / "a")
    assert not (tmp_path / "a").exists()
    with pytest.raises(ValueError, match="double"):
        load_analysis(write_request(tmp_path, parameters={"formula": "y ~ double(x)"}))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "upgrade sksynthbayes"),
        ({"format": "other"}, "its format"),
        ({"type": "Estimand"}, "its type"),
        ({"padding": "x" * 2**18}, "larger than the limit"),
        ({"parameters": {"formula": "y ~ x", "other": 1}}, "other"),
        ({"parameters": {"formula": "y ~ x", "family": "gamma"}}, "family"),
        ({"parameters": {"formula": "y ~ I(open('f'))"}}, "open"),
        ({"parameters": {"formula": "y ~ x", "where": "x.__class__"}}, "where"),
        ({"type": "Description", "parameters": {"columns": {"a": 1}}}, "columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_request_is_refused(changes, message, tmp_path):
    with pytest.raises(ValueError, match=f"not a valid analysis request.*{message}"):
        load_analysis(write_request(tmp_path, **changes))


@given(st.integers(0, len(json.dumps(REQUEST)) - 1), st.binary(max_size=3))
def test_truncated_request_is_refused(tmp_path_factory, length, suffix):
    path = tmp_path_factory.mktemp("request") / "request.json"
    path.write_bytes(json.dumps(REQUEST).encode()[:length] + suffix.replace(b"}", b""))
    with pytest.raises(ValueError, match="not a valid analysis request"):
        load_analysis(path)
