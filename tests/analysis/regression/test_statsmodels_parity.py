"""On real rows, each family agrees with formulaic and statsmodels."""

import formulaic
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_fprime

from sksynthbayes import Regression
from tests.analysis.tables import make_survey

TABLE = make_survey()
RIGHT_SIDE = "age + member + smoker"
X = formulaic.model_matrix(RIGHT_SIDE, TABLE).astype(float)
EFFECT_OPTIONS = {"at": "overall", "dummy": True}


def assert_summary(summary, mean, sd, rtol=1e-5):
    assert_allclose(summary["mean"], np.ravel(mean), rtol=rtol, atol=1e-8)
    assert_allclose(summary["sd"], np.ravel(sd), rtol=rtol, atol=1e-9)


@pytest.mark.parametrize(
    "right_side",
    [
        "age * region + I(age**2) + is_urban",
        "0 + region + smoker:age",
        "region:smoker + health",
        "region / age + {exposure*2}",
        "(age + region + smoker)**2 - age:smoker",
        "C(region, Treatment('south')) * C(member) + C(health, contr.poly)",
        'C(region, Sum) + C(smoker, levels=["yes","no"]) + C(health, Helmert):age',
        "bs(age, df=5) * smoker + center(np.log(exposure))",
        "bs(age, df=4, include_intercept=True) + scale(exposure)",
        "poly(age, 3):region + cr(exposure, df=3, constraints='center')",
        "poly(age, 2, raw=True) + np.maximum(exposure - 1, 0) + I(region == 'south')",
    ],
)
def test_design_has_formulaics_columns(right_side):
    y, design = formulaic.model_matrix(f"np.log(wage) ~ {right_side}", TABLE)
    expected = sm.OLS(y.iloc[:, 0], design.astype(float)).fit(cov_type="HC0")
    summary = Regression(f"np.log(wage) ~ {right_side}").fit(TABLE).summary()
    assert summary.index.tolist() == design.columns.tolist()
    assert_summary(summary, expected.params, expected.bse)


def test_gaussian_effect_runs_through_all_terms():
    model = Regression("wage ~ age + I(age**2) + smoker", where="region != 'west'")
    rows = TABLE[TABLE["region"] != "west"]
    y, design = formulaic.model_matrix(model.formula, rows)
    expected = sm.OLS(y.iloc[:, 0], design).fit(cov_type="HC0")
    effects = expected.t_test([[0, 1, 2 * rows["age"].mean(), 0], [0, 0, 0, 1]])
    assert_summary(model.fit(TABLE).summary(), expected.params, expected.bse)
    assert_summary(model.marginal_effects(), effects.effect, effects.sd)
    assert_allclose(model.predict(rows), expected.fittedvalues, rtol=1e-6)


@pytest.mark.parametrize(
    ("outcome", "family", "model_type"),
    [("is_urban", "binomial", sm.Logit), ("visits", "poisson", sm.Poisson)],
)
def test_glm_coefficients_errors_and_effects(outcome, family, model_type):
    model = Regression(f"{outcome} ~ {RIGHT_SIDE}", family).fit(TABLE)
    expected = model_type(TABLE[outcome].astype(float), X).fit(cov_type="HC0", disp=0)
    effects = expected.get_margeff(**EFFECT_OPTIONS)
    assert_summary(model.summary(), expected.params, expected.bse)
    assert model.marginal_effects().index.tolist() == X.columns[1:].tolist()
    assert_summary(model.marginal_effects(), effects.margeff, effects.margeff_se)


def test_poisson_offset():
    model = Regression(f"visits ~ {RIGHT_SIDE} + offset(log(exposure))", "poisson")
    glm = sm.GLM(TABLE["visits"], X, sm.families.Poisson(), exposure=TABLE["exposure"])
    expected = glm.fit(cov_type="HC0")
    assert_summary(model.fit(TABLE).summary(), expected.params, expected.bse)
    assert_allclose(model.predict(TABLE), expected.fittedvalues, rtol=1e-6)


def test_multinomial_coefficients_errors_and_effects():
    model = Regression("region ~ age + wage", "multinomial").fit(TABLE)
    design = formulaic.model_matrix("age + wage", TABLE)
    expected = sm.MNLogit(TABLE["region"], design).fit(cov_type="HC0", disp=0)
    effects = expected.get_margeff()
    assert model.parameter_names_[[0, -1]].tolist() == [
        "south: Intercept",
        "west: wage",
    ]
    assert_summary(model.summary(), expected.params.T, expected.bse.T)
    assert_summary(model.marginal_effects(), effects.margeff, effects.margeff_se)
    assert_allclose(model.predict_proba(TABLE), expected.predict(), rtol=1e-6)


def test_ordinal_coefficients_errors_and_effects():
    model = Regression(f"health ~ {RIGHT_SIDE}", "ordinal").fit(TABLE)
    design = X.iloc[:, 1:].to_numpy()
    reference = OrderedModel(TABLE["health"], design, distr="logit")
    fit = reference.fit(method="newton", cov_type="HC0", disp=0)

    def assert_function(summary, function):
        jacobian = approx_fprime(fit.params.to_numpy(), function, centered=True)
        variances = np.diag(jacobian @ fit.cov_params().to_numpy() @ jacobian.T)
        assert_summary(summary, function(fit.params.to_numpy()), variances**0.5, 1e-3)

    def convert_thresholds(params):  # statsmodels holds their log increments.
        return np.r_[params[:3], reference.transform_threshold_params(params)[1:-1]]

    def compute_effects(params):
        def average(index, values):
            changed = design.copy()
            changed[:, index] = values
            return reference.predict(params, changed).mean(axis=0)

        slope = (
            average(0, design[:, 0] + 0.01) - average(0, design[:, 0] - 0.01)
        ) / 0.02
        return np.r_[slope, *(average(i, 1) - average(i, 0) for i in (1, 2))]

    assert model.parameter_names_[-2:].tolist() == ["poor/fair", "fair/good"]
    assert_function(model.summary(), convert_thresholds)
    assert_function(model.marginal_effects(), compute_effects)


def test_line_search_survives_a_far_outlier():
    table = TABLE.assign(age=TABLE["age"].mask(TABLE.index == 0, 20_000))
    model = Regression("visits ~ age + I(age**2)", "poisson").fit(table)
    residuals = table["visits"] - model.predict(table)
    for power in range(3):  # The score equations.
        column = table["age"] ** power
        assert abs(residuals @ column) < 1e-6 * np.linalg.norm(column) * len(table)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_results_do_not_depend_on_units(scale):
    expected = Regression("wage ~ age").fit(TABLE).summary().loc[["age"]]
    table = TABLE.assign(wage=TABLE["wage"] * scale, age=TABLE["age"] + 1e6)
    summary = Regression("wage ~ age").fit(table).summary().loc[["age"]] / scale
    assert_summary(summary, expected["mean"], expected["sd"])
