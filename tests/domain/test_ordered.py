import numpy as np
import pandas as pd
import polars as pl
import pytest

from sksynthbayes import Categorical, load_release
from tests.provider_tools import fit_synthesizer, run_measurements

SCALE = ["poor", "fair", "good"]
HEALTH = SCALE * 400


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_declared_order_survives_a_file(container, tmp_path):
    domain = {"health": Categorical(SCALE, ordered=True)}
    fit_synthesizer(container({"health": HEALTH}), domain=domain).save(tmp_path / "r")
    release = load_release(tmp_path / "r")
    assert release.domain_ == domain
    expected = (
        pd.CategoricalDtype(SCALE, True) if container is pd.DataFrame else pl.String
    )
    assert release.sample(10)["health"].dtype == expected


def test_only_the_order_of_published_categories_is_public():
    dtype = pd.CategoricalDtype(["poor", "secret", "fair", "unused", "good"], True)
    table = pd.DataFrame({"health": [*HEALTH, "secret"]}, dtype=dtype)
    fitted = fit_synthesizer(table, 2)
    assert fitted.domain_["health"] == Categorical(SCALE, ordered=True)
    assert "the order of the categories of 'health'" in fitted.privacy_.public


def test_one_spelling_cannot_change_an_order_that_pandas_inferred():
    values = pd.Categorical([*HEALTH, " poor"], ordered=True)
    (codec,) = run_measurements(pd.DataFrame({"health": values}), 2).codecs
    assert [*codec.levels] == sorted(SCALE)


@pytest.mark.parametrize("ordered", [False, True])
def test_an_enum_is_ordered_only_if_declared(ordered):
    table = pl.DataFrame({"health": HEALTH}, {"health": pl.Enum(SCALE)})
    (codec,) = run_measurements(table, 2, domain=[Categorical(ordered=ordered)]).codecs
    assert [*codec.levels] == (SCALE if ordered else sorted(SCALE))


@pytest.mark.parametrize("levels", [None, set(SCALE)])
def test_text_without_an_order_is_rejected(levels):
    with pytest.raises(ValueError, match="no order"):
        domain = [Categorical(levels, ordered=True)]
        fit_synthesizer(pd.DataFrame({"health": HEALTH}), domain=domain)


def test_order_smooths_a_noisy_trend():
    rng, levels = np.random.default_rng(0), [f"level {i}" for i in range(24)]
    rates, codes = np.linspace(0.2, 0.8, 24), rng.integers(24, size=3000)
    table = pd.DataFrame(
        {"grade": np.take(levels, codes), "passed": rng.random(3000) < rates[codes]}
    )

    def compute_error(ordered):
        domain = {"grade": Categorical(levels, ordered=ordered)}
        rows = fit_synthesizer(table, 0.3, domain=domain).sample(
            20_000, point_estimate=True
        )
        return np.std(rows.groupby("grade")["passed"].mean()[levels] - rates)

    assert compute_error(ordered=True) < 0.7 * compute_error(ordered=False)
