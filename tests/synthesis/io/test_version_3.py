"""Files of format version 3, which later versions must open. Never regenerate them.

Each was fitted to 20,000 simulated rows with the properties asserted here.
"""

from pathlib import Path

import pytest

from sksynthbayes import MixturePosteriorEstimator, Regression, load_release

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_announced_fixture_loads_the_scores_of_both_fits():
    release = load_release(FIXTURES / "announced-v3.release")
    assert (release.privacy_.epsilon, release.privacy_.delta) == (1.5, 2e-9)
    measured = {m.columns for m in release.measurements_ if m.kind == "scores"}
    assert measured == {("x", "g"), ("x", "g", "y")}
    regression = Regression("y ~ x", "binomial", where="g == 'a'")
    mixture = MixturePosteriorEstimator(regression, n_datasets=16, random_state=0)
    means = mixture.fit_synthetic(release).summary()["mean"].to_numpy()
    assert means[0] == pytest.approx(-1, abs=0.15)
    assert means[1] == pytest.approx(0.5, abs=0.05)


def test_rules_fixture_keeps_its_order_and_its_expressions():
    rows = load_release(FIXTURES / "rules-v3.release").sample(3000, random_state=0)
    assert [*rows["health"].cat.categories] == ["poor", "fair", "good"]
    assert not rows.eval("end < start or (health > 'poor' and start >= 90)").any()
    assert (rows["end"] - rows["start"]).mean() == pytest.approx(15, abs=1)
