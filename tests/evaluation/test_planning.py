import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.power import normal_power

from sksynthbayes import (
    Description,
    NoiseAwareSynthesizer,
    PrivacyBudget,
    Regression,
    plan_release,
)
from sksynthbayes.plotting import PlanDisplay

N_ROWS, SHARE, EPSILONS = 4000, 0.25, [0.1, 10]
TABLE = pd.DataFrame({"smokes": np.repeat(["yes", "no"], [100, 300])})
SHARES = Description(["smokes"])


@pytest.fixture(scope="module")
def synthesizer():
    budget = PrivacyBudget(epsilon=1.0)
    return NoiseAwareSynthesizer(domain={"smokes": ["no", "yes"]}, budget=budget)


@pytest.fixture(scope="module")
def plan(synthesizer):
    options = {"n_samples": N_ROWS, "n_repeats": 1, "n_datasets": 100}
    return plan_release(
        synthesizer, TABLE, {"shares": SHARES}, EPSILONS, random_state=0, **options
    )


def test_planning_spends_and_fits_nothing(synthesizer, plan):
    assert synthesizer.budget.remaining_epsilon == 1.0
    assert synthesizer.noise_seed is None and not hasattr(synthesizer, "release_")


@pytest.mark.parametrize("epsilon", EPSILONS)
def test_width_of_a_share_matches_its_closed_form(synthesizer, plan, epsilon):
    trial = NoiseAwareSynthesizer(epsilon, domain=synthesizer.domain).fit(TABLE)
    (measurement,) = trial.measurements_
    # The two counts sum to the public row count, which halves the noise variance.
    variance = (
        SHARE * (1 - SHARE) / N_ROWS + (measurement.noise_scale / N_ROWS) ** 2 / 2
    )
    row = plan.table.loc[epsilon, "shares", "share(smokes=yes)"]
    assert row["effect"] == pytest.approx(SHARE)
    # The sd of 100 data sets has a relative standard error of 0.07.
    assert row["width"] == pytest.approx(3.92 * variance**0.5, rel=0.25)


def test_a_panel_is_planned_by_its_number_of_persons(synthesizer):
    panel = TABLE.assign(person=np.arange(len(TABLE)) // 10)  # A person's rows agree.
    options = {"n_samples": N_ROWS, "n_repeats": 1, "random_state": 0}
    plan = plan_release(synthesizer, panel, SHARES, [20], groups="person", **options)
    expected = 3.92 * (SHARE * (1 - SHARE) / (N_ROWS / 10)) ** 0.5
    row = plan.table.iloc[0]
    assert row["width"] == pytest.approx(expected, rel=0.35)
    assert row["width"] / row["width_ratio"] == pytest.approx(expected, rel=0.15)


def test_power_is_that_of_a_z_test():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((500, 2)) < 0.5, columns=["x", "y"])
    options = {"n_repeats": 1, "n_datasets": 8, "level": 0.9, "random_state": 0}
    rows = plan_release(
        NoiseAwareSynthesizer(), table, Regression("y ~ x"), [2], **options
    ).table
    expected = normal_power(rows["effect"] / (rows["width"] / 3.2897), 1, alpha=0.1)
    np.testing.assert_allclose(rows["power"], expected, atol=1e-4)
    assert 0.1 < rows["power"].min() < rows["real_power"].min() < 1


def test_an_infeasible_epsilon_is_a_result_unless_all_are():
    options = {"n_repeats": 1, "n_datasets": 4, "random_state": 0}
    plan = plan_release(NoiseAwareSynthesizer(), TABLE, SHARES, [0.01, 20], **options)
    assert plan.summary["power"].tolist() == [0, 1]
    assert plan.table.loc[0.01, "width"].eq(np.inf).all()
    assert "epsilon=0.01: There are too few samples" in str(plan)
    with pytest.raises(ValueError, match="too few samples"):
        plan_release(NoiseAwareSynthesizer(), TABLE, SHARES, [0.01], **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"synthesizer": "auto"}, "synthesizer must be"),
        ({"analyses": ["smokes ~ 1"]}, "analyses must be a list"),
        ({"analyses": [Description(["smoke"])]}, "Did you mean 'smokes'"),
        ({"epsilons": [1, 0]}, "epsilons must be a positive"),
        ({"epsilons": []}, "must not be empty"),
        ({"n_samples": 0}, "n_samples must be"),
    ],
)
def test_invalid_arguments_are_named(synthesizer, arguments, message):
    valid = {"synthesizer": synthesizer, "analyses": SHARES, "epsilons": [1]}
    with pytest.raises(ValueError, match=message):
        plan_release(reference_table=TABLE, **valid | arguments)


def test_display_draws_the_summary(plan):
    ((width, power),) = PlanDisplay.from_plan(plan).lines_
    plt.close("all")
    assert [*width.get_xdata()] == EPSILONS
    assert [*width.get_ydata()] == plan.summary["width_ratio"].tolist()
    assert [*power.get_ydata()] == plan.summary["power"].tolist()
