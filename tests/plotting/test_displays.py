"""The Displays draw the numbers that they were given, and users' text literally."""

import io
import sys
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text
from scipy import stats
from sklearn.exceptions import NotFittedError

from sksynthbayes import (
    BayesianGaussian,
    BayesianLogisticRegression,
    GaussianSynthesizer,
    MixturePosteriorEstimator,
    check_model,
)
from sksynthbayes.mixture import CalibrationCheck
from sksynthbayes.plotting import (
    ConvergenceDisplay,
    CoverageDisplay,
    ForestDisplay,
    MarginalDisplay,
    MixtureDisplay,
)
from sksynthbayes.plotting._common import escape_mathtext
from tests.provider_tools import fit_synthesizer

matplotlib.use("agg")
SPECIAL_NAMES = ["$x$", "_a", r"$\frac$ of US$"]
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.integers(2, size=(3000, 4)), columns=[*SPECIAL_NAMES, "y"])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def mixture():
    release = fit_synthesizer(
        TABLE, domain="observed", marginals=[tuple(TABLE)]
    ).release_
    model = MixturePosteriorEstimator(BayesianLogisticRegression(), n_datasets=12)
    return model.set_params(random_state=0).fit_synthetic(release, target="y")


def get_rendered_text(display):
    """Return the text of the rendered figure. Mathtext would be split into glyphs."""
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        display.figure_.savefig(buffer, format="svg")
    texts = ElementTree.fromstring(buffer.getvalue()).findall(".//{*}text")
    return {(text.text or "").lstrip("\N{ZERO WIDTH SPACE}") for text in texts}


def test_mixture_density_is_the_mean_of_the_normal_components(mixture):
    real = BayesianLogisticRegression().fit(TABLE[SPECIAL_NAMES], TABLE["y"])
    display = MixtureDisplay.from_estimator(
        mixture, SPECIAL_NAMES[2], references={"_real": real}, n_components=5
    )
    grid, actual = display.line_.get_data()

    def compute_normal_density(fit):
        sd = fit.posterior_covariance_[3, 3] ** 0.5
        return stats.norm.pdf(grid, fit.posterior_mean_[3], sd)

    expected = np.mean([*map(compute_normal_density, mixture.estimators_)], axis=0)
    assert np.trapezoid(np.abs(actual - expected), grid) < 0.06
    assert (
        np.trapezoid(
            np.abs(display.references["_real"] - compute_normal_density(real)), grid
        )
        < 0.04
    )
    assert len(display.component_lines_) == 5
    assert {SPECIAL_NAMES[2], "_real"} <= get_rendered_text(display)


def test_forest_draws_each_interval_at_the_requested_level(mixture):
    references = {
        "_real": BayesianLogisticRegression().fit(TABLE[SPECIAL_NAMES], TABLE["y"]),
        "$normal$": mixture.gaussian_approximation(),
    }
    _, ax = plt.subplots()
    display = ForestDisplay.from_estimator(
        mixture, [-1, "_a", 1], level=0.8, references=references, ax=ax
    )
    assert display.ax_ is ax
    fits = [mixture, *references.values()]
    for lines, posterior in zip(display.intervals_, fits, strict=True):
        limits = np.array(lines.get_segments())[..., 0]
        np.testing.assert_allclose(limits, posterior.credible_interval(0.8)[[3, 2, 1]])
    assert {*SPECIAL_NAMES, *references, "mean and 80% interval"} <= get_rendered_text(
        display
    )


@pytest.mark.parametrize("n_more", [0, 20])
def test_coverage_labels_every_curve_or_only_the_lowest(n_more):
    names = np.array([*SPECIAL_NAMES, *(f"x{i}" for i in range(n_more))], dtype=object)
    covered = np.ones((10, 2, len(names)), dtype=bool)
    covered[:7, 0, 1] = False
    check = CalibrationCheck(
        names, 0.9, np.array([0.5, 0.9]), covered, covered[:, 0], []
    )
    display = CoverageDisplay.from_check(check)
    np.testing.assert_allclose(display.lines_[1].get_xydata(), [[0.5, 0.3], [0.9, 1]])
    assert get_rendered_text(display) & set(names) == (
        {"_a"} if n_more else set(SPECIAL_NAMES)
    )


def test_convergence_ends_at_the_interval_and_narrows_with_c():
    X = pd.DataFrame(RNG.normal(size=(100, 2)), columns=SPECIAL_NAMES[:2])
    known = {"known_variance": 1.0}
    mixture = MixturePosteriorEstimator(
        BayesianGaussian(**known), GaussianSynthesizer(np.inf, **known), random_state=0
    ).fit(X)
    display = ConvergenceDisplay.from_estimator(mixture, size_ratios=[20, 1])
    (lower, _, upper), by_c = display.lines_
    last = [lower.get_ydata()[-1], upper.get_ydata()[-1]]
    np.testing.assert_allclose(last, mixture.credible_interval()[0])
    widths = by_c[2].get_ydata() - by_c[0].get_ydata()
    np.testing.assert_allclose(widths, 0.392 * np.sqrt([3, 1.1]), rtol=0.3)
    assert "mean[$x$]" in get_rendered_text(display)


def test_convergence_of_a_variance_ends_at_its_skewed_interval():
    tables = [*RNG.normal(size=(6, 12, 1))]
    mixture = MixturePosteriorEstimator(BayesianGaussian()).fit_synthetic(tables)
    display = ConvergenceDisplay.from_estimator(mixture, parameter=1)
    ((lower, _, upper),) = display.lines_
    last = [lower.get_ydata()[-1], upper.get_ydata()[-1]]
    np.testing.assert_allclose(last, mixture.credible_interval()[1])


def test_convergence_of_plain_tables_has_one_panel():
    tables = [*RNG.normal(size=(3, 50, 1))]
    mixture = MixturePosteriorEstimator(BayesianGaussian()).fit_synthetic(tables)
    assert len(ConvergenceDisplay.from_estimator(mixture).axes_) == 1
    with pytest.raises(ValueError, match="ax must hold 1"):
        ConvergenceDisplay.from_estimator(mixture, ax=plt.subplots(2)[1])


def test_marginals_show_the_released_values(mixture):
    check = check_model(mixture, random_state=0)
    display = MarginalDisplay.from_check(check, [*TABLE])
    released = mixture.synthesizer_.measurements_[0].values.ravel()
    assert [*display.ax_.containers[0][0].get_xdata()] == [*released]
    assert {", ".join(TABLE), "0, 1, 1, 0"} <= get_rendered_text(display)
    points = MarginalDisplay.from_release(mixture).ax_.collections[0].get_offsets()
    np.testing.assert_allclose(points, pd.concat(check.values)[["synthetic", "z"]])


@given(st.text("$\\_^{}x", min_size=1))
def test_escaped_text_is_not_parsed_as_mathtext(text):
    assert Text()._preprocess_math(escape_mathtext(text)) == (text, False)


def test_invalid_input_raises(mixture):
    with pytest.raises(ValueError, match="one of 'intercept'"):
        MixtureDisplay.from_estimator(mixture, "slope")
    with pytest.raises(NotFittedError):
        ForestDisplay.from_estimator(MixturePosteriorEstimator())
    with pytest.raises(ValueError, match="check_calibration"):
        CoverageDisplay.from_check(mixture)
    with pytest.raises(ValueError, match="check_model"):
        MarginalDisplay.from_check(mixture)


def test_missing_matplotlib_raises_with_an_install_hint(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"sksynthbayes\[plot\]"):
        CoverageDisplay([0.5], [[0.5]], ["a"]).plot()
