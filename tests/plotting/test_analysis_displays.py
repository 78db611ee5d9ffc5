"""The Displays of regressions, descriptions and estimands."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from sksynthbayes import (
    Description,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    Regression,
)
from sksynthbayes.plotting import (
    ConvergenceDisplay,
    EffectDisplay,
    ForestDisplay,
    MixtureDisplay,
)
from tests.analysis.tables import make_survey

plt.switch_backend("agg")
TABLE = make_survey(500)[["age", "smoker", "region", "health"]]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def fit_mixture(analysis):
    synthesizer = NoiseAwareSynthesizer(np.inf)
    mixture = MixturePosteriorEstimator(analysis, synthesizer, n_datasets=8)
    return mixture.set_params(random_state=0).fit(TABLE)


def test_effect_display_draws_a_band_for_each_group():
    mixture = fit_mixture(Regression("smoker ~ age * region", "binomial"))
    ages = [60, 20, 40]
    display = EffectDisplay.from_estimator(mixture, "age", values=ages, by="region")
    expected = mixture.average_predictions({"age": sorted(ages), "region": ["south"]})
    assert display.lines_[1].get_label() == "region = south"
    assert_allclose(display.lines_[1].get_xydata().T, [sorted(ages), expected["mean"]])
    heights = display.bands_[1].get_paths()[0].vertices[:, 1]
    assert_allclose(np.unique(heights), np.unique(expected[["lower", "upper"]]))
    assert display.ax_.get_ylabel().startswith("P(smoker = yes)")


def test_effect_display_shows_levels_and_classes_literally():
    table = TABLE.replace({"region": {"west": r"$\frac$"}})
    table = table.rename(columns={"health": "_health", "region": r"$\x$"})
    model = Regression(r"_health ~ `$\x$`", "ordinal").fit(table)
    display = EffectDisplay.from_estimator(model, r"$\x$")
    display.figure_.savefig(io.BytesIO(), format="svg")  # Invalid mathtext would raise.
    assert display.ax_.get_xticklabels()[0].get_text() == r"\$\frac\$"
    assert len(display.ax_.get_legend().get_texts()) == 3
    assert_allclose(np.sum([line.get_ydata() for line in display.lines_], axis=0), 1)


def test_effect_display_needs_a_regression_and_a_predictor():
    with pytest.raises(ValueError, match="must be a fitted Regression"):
        EffectDisplay.from_estimator(Description(), "age")
    with pytest.raises(ValueError, match="must be predictors"):
        EffectDisplay.from_estimator(Regression("age ~ smoker").fit(TABLE), "region")


@pytest.mark.parametrize(
    ("analysis", "name"),
    [(Description("age"), "mean(age)"), (Regression("age ~ smoker"), "Intercept")],
)
def test_other_displays_accept_analyses(analysis, name):
    mixture, real = fit_mixture(analysis), analysis.fit(TABLE)
    forest = ForestDisplay.from_estimator(mixture, [name], references={"real": real})
    alone = ForestDisplay.from_estimator(real, [name])
    for intervals in (forest.intervals_[1], alone.intervals_[0]):
        assert_allclose(intervals.get_segments()[0][:, 0], real.credible_interval()[0])
    density = MixtureDisplay.from_estimator(mixture, name, references={"real": real})
    assert_allclose(np.trapezoid(density.line_.get_ydata(), density.grid), 1, rtol=0.02)
    convergence = ConvergenceDisplay.from_estimator(mixture, name, size_ratios=[1, 100])
    assert len(convergence.figure_.axes) == 2
