from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from sksynthbayes import (
    Categorical,
    GaussianSynthesizer,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    NoiseDominatesWarning,
    Numeric,
    PrivacyBudget,
    Regression,
    ReleaseFileError,
    load_release,
)
from tests.provider_tools import fit_synthesizer

N_ROWS, SCALE = 3000, ["junior", "senior", "chief"]
DOMAIN = {
    "hired": Numeric("2000-01-01", "2020-01-01"),
    "left": Numeric("2000-01-01", "2022-01-01", missing=True),
    "rank": Categorical(SCALE, ordered=True),
}
RULES = ["left < hired", "rank > 'junior' and hired >= '2015-03-07'"]


def count_violations(rows):
    is_promoted_early = (rows["rank"] != "junior") & (rows["hired"] >= "2015-03-07")
    return ((rows["left"] < rows["hired"]) | is_promoted_early).sum()


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    hired = pd.Series(pd.to_datetime(rng.integers(11_000, 18_200, N_ROWS), unit="D"))
    left = hired + pd.to_timedelta(rng.integers(400, size=N_ROWS), unit="D")
    rank = np.where(hired < "2015-03-07", rng.choice(SCALE, N_ROWS), "junior")
    return pd.DataFrame(
        {"hired": hired, "left": left.where(rng.random(N_ROWS) < 0.7), "rank": rank}
    )


@pytest.fixture(scope="module", params=[3, np.inf])
def release(request, table, tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "release"
    rows = table if request.param < np.inf else table[:400]  # Fewer cells.
    fit_synthesizer(rows, request.param, domain=DOMAIN, impossible=RULES).save(path)
    return load_release(path)


def test_no_sampled_row_breaks_a_rule(release):
    rows = release.sample(20_000, random_state=0)
    assert count_violations(rows) == 0
    # Rows reach the boundary, so the cells on it are not simply excluded.
    assert (rows["left"] - rows["hired"]).min() < pd.Timedelta("2D")
    assert count_violations(release.sample(1, random_state=0)) == 0
    (pair,) = release.sample_datasets(1, columns=["left", "hired"], random_state=0)
    assert not (pair["left"] < pair["hired"]).any()


def test_no_row_of_an_analysis_breaks_a_rule(release):
    mean = Regression("I(left < hired) ~ 1", where="not isna(left)")
    mixture = MixturePosteriorEstimator(mean, n_datasets=3, random_state=0)
    assert mixture.fit_synthetic(release).summary()["mean"].tolist() == [0]


def test_the_posterior_knows_the_rules(table):
    fitted = fit_synthesizer(
        table[["hired", "left"]],
        0.3,
        marginals=[],
        impossible=RULES[0],
        domain=[DOMAIN["hired"], DOMAIN["left"]],
    )
    pool = fitted.release_.posterior.make_sampler((0, 1), None).posterior.mode.pool
    codecs = fitted.release_.schema.codecs
    hired, left = (c.cells[own] for c, own in zip(codecs, pool.codes, strict=True))
    assert pool.weights[left[:, 1] < hired[:, 0]].sum() == 0


@pytest.mark.parametrize(
    "where",
    [
        "rank == 'chief' and left > hired",
        "hired >= '2010-05-17' and hired < '2010-05-18'",
        "rank >= 'senior' and left > '2015-06-01'",
    ],
)
def test_every_row_satisfies_where_and_the_rules(release, where, recwarn):
    rows = release.sample(500, random_state=0, where=where)
    selected = rows.query(where)
    assert len(selected) == 500 and count_violations(rows) == 0
    if release.measurements_:
        is_tiny = where.startswith("hired")
        assert [w.category for w in recwarn] == [NoiseDominatesWarning] * is_tiny


def test_a_subgroup_is_distributed_as_filtered_rows(release):
    options = {"random_state": 0, "point_estimate": True}
    filtered = release.sample(30_000, **options).query("rank == 'chief'")
    rows = release.sample(8000, where="rank == 'chief'", **options)
    for name in "hired", "left":
        difference = rows[name].mean() - filtered[name].mean()
        assert abs(difference) < 4 * rows[name].std() * (2 / 5000) ** 0.5


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("hired > '2030-01-01'", "subgroup is empty"),
        ("rank == 'chief' and hired > '2016-01-01'", "subgroup is empty"),
        ("left < hired", "subgroup is empty"),
        ("rank == 'Chief'", "'Chief', which is not a level of 'rank'"),
        ("ranks == 'chief'", "Did you mean 'rank'"),
        ("rank", "where must be a condition"),
        ("hired > 2010", "compares numbers with text or times"),
    ],
)
def test_an_empty_or_invalid_subgroup_is_an_error(release, where, message):
    with pytest.raises(ValueError, match=message):
        release.sample(20, random_state=0, where=where)


def test_a_gaussian_release_filters_its_rows():
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=5000)})
    synthesizer = GaussianSynthesizer(np.inf, random_state=0).fit(table)
    tail = synthesizer.sample(2000, where="x > 2")["x"]
    assert len(tail) == 2000 and tail.min() > 2
    assert tail.mean() == pytest.approx(2.373, abs=0.05)  # The inverse Mills ratio.


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("a >= b", "Some rows satisfy 'a >= b'"),
        ("a < b or e", "Did you mean"),
        ("a + b", "impossible must be a condition"),
        ("__import__('os').getcwd() == a", "invalid expression"),
        ("rank == 'Chief'", "not a level of 'rank'"),
        ("town < 'b'", r"Categorical\(levels, ordered=True\)"),
        ("a != b * c", "exact function of others"),
        ("not (a == b) and c > 0", "exact function of others"),
        ("a + b + c > d + 9", "at most three numeric columns"),
    ],
)
def test_an_invalid_rule_spends_nothing(rule, message):
    table = pd.DataFrame(1.0, range(9), [*"abcd"]).assign(rank="chief", town="c")
    budget = PrivacyBudget(epsilon=1.0)
    synthesizer = NoiseAwareSynthesizer(
        domain={"rank": SCALE}, impossible=[rule], budget=budget
    )
    with pytest.raises(ValueError, match=message):
        synthesizer.fit(table)
    assert budget.remaining_epsilon == 1.0


@pytest.mark.parametrize("rules", [["open('x') == hired"], ["fired < hired"], "left"])
def test_a_file_with_an_invalid_rule_is_rejected(release, rules, tmp_path):
    replace(release, schema=replace(release.schema, rules=rules)).save(tmp_path / "r")
    with pytest.raises(ReleaseFileError):
        load_release(tmp_path / "r")
