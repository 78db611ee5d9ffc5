"""The codes of the published domain, and the warnings about dropped values."""

import numpy as np
import pandas as pd
import pytest

from sksynthbayes import Categorical, NoiseAwareSynthesizer, NoiseDominatesWarning
from tests.provider_tools import fit_synthesizer


def publish_domain(values, epsilon=1.0, declared=None):
    return fit_synthesizer(
        pd.DataFrame({"x": values}), epsilon, domain=[declared]
    ).domain_["x"]


def test_few_distinct_values_are_listed_despite_missing_values():
    rng = np.random.default_rng(0)
    values = rng.choice([1, 2.5, 4, np.nan], 10_000, p=[0.3, 0.26, 0.04, 0.4])
    domain = publish_domain(values, 3)
    assert domain.point_masses == (1, 2.5, 4)
    assert domain.missing
    assert domain.bins is None


def test_integer_and_day_resolution_is_preserved():
    days = np.random.default_rng(0).integers(0, 3000, 10_000)
    assert publish_domain(days.astype(float)).step == 1
    assert publish_domain(days / 7).step is None
    assert publish_domain(pd.to_datetime(days, unit="D")).step == pd.Timedelta("1D")


def test_rare_text_is_pooled_under_the_chosen_name():
    values = ["a"] * 2000 + [*map("id {}".format, range(1000))] + [None] * 900
    assert publish_domain(values).levels == ("a", "<other>", None)
    renamed = publish_domain(values, declared=Categorical(other="?"))
    assert renamed.levels == ("a", "?", None)
    assert publish_domain(values[:2003]).levels == ("a",)


@pytest.mark.parametrize(
    "values, declared, message",
    [
        (np.full(3000, np.nan), None, "No value of 'x'"),
        (np.r_[np.zeros(2990), np.arange(10.0)], None, "Only one value of 'x'"),
        (np.r_[np.zeros(2000, int), np.arange(1000)], Categorical(), "rows of 'x'"),
        (np.arange(3000), Categorical(), "rows of 'x'"),
    ],
)
@pytest.mark.parametrize("is_alone", [True, False])
def test_unpublishable_column_warns_and_is_sampled(values, declared, message, is_alone):
    table = pd.DataFrame({"x": values})
    if not is_alone:
        table[["a", "b"]] = np.random.default_rng(0).normal(size=(len(table), 2))
    synthesizer = NoiseAwareSynthesizer(domain={"x": declared}, noise_seed=0)
    with pytest.warns(NoiseDominatesWarning, match=message):
        synthesizer.fit(table)
    assert message in str(synthesizer.privacy_)
    assert synthesizer.sample(random_state=0).dtypes.equals(table.dtypes)
    assert [*synthesizer.domain_] == [*table]


def test_rare_codes_do_not_become_missing_values():
    codes = [1] * 1500 + [2] * 1500 + [*range(3, 4003)] + [None] * 3000
    fitted = fit_synthesizer(pd.DataFrame({"x": pd.Categorical(codes)}))
    assert fitted.domain_["x"].levels == (1, 2, None)
    assert fitted.sample()["x"].isna().mean() == pytest.approx(0.3, abs=0.03)
