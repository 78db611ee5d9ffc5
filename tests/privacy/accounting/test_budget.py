import copy
import gc
import pickle

import numpy as np
import pytest
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from sksynthbayes import BudgetExceededError, NoiseAwareSynthesizer, PrivacyBudget
from sksynthbayes.privacy.noise import Noise
from tests.provider_tools import make_people

TABLE = make_people(2000)[["owner"]]


@pytest.mark.parametrize(
    "duplicate", [clone, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_copies_share_one_ledger(duplicate):
    budget = PrivacyBudget(1.5)
    synthesizer = NoiseAwareSynthesizer(budget=budget)
    first, second = duplicate(synthesizer), duplicate(synthesizer)
    first.fit(TABLE)
    with pytest.raises(BudgetExceededError, match=r"budget has 0\.5"):
        second.fit(TABLE)
    del first, second
    gc.collect()
    assert (budget.spent_epsilon, budget.spent_delta) == (1, 1e-9)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_the_limit_holds_under_concurrent_charges(backend):
    def is_granted(budget):
        try:
            budget.charge(0.1)
        except BudgetExceededError:
            return False
        return True

    budget = PrivacyBudget(3.0)
    run = Parallel(2, backend=backend, batch_size=1)
    assert sum(run(delayed(is_granted)(budget) for _ in range(60))) == 30
    assert budget.remaining_epsilon == pytest.approx(0, abs=1e-12)


def test_a_grid_search_in_workers_is_charged_for_every_fit():
    budget = PrivacyBudget(4.5)
    search = GridSearchCV(
        NoiseAwareSynthesizer(budget=budget),
        {"epsilon": [0.25, 0.75]},
        scoring=lambda fitted, X: fitted.privacy_.epsilon,
        cv=2,
        n_jobs=2,
        error_score="raise",
    )
    search.fit(TABLE)
    assert budget.spent_epsilon == 2 * 0.25 + 2 * 0.75 + 0.75
    with pytest.raises(BudgetExceededError):
        search.set_params(n_jobs=1).fit(TABLE)
    assert budget.spent_epsilon == 4.0


@pytest.mark.parametrize(
    "parameters", [{"epsilon": 3}, {"epsilon": np.inf}, {"delta": 0.1}]
)
def test_budget_error_is_raised_before_any_noise(parameters, monkeypatch):
    monkeypatch.delattr(Noise, "add_discrete_gaussian")
    budget = PrivacyBudget(2.0)
    synthesizer = NoiseAwareSynthesizer(
        budget=budget, neighbors="add-remove", **parameters
    )
    with pytest.raises(BudgetExceededError):
        synthesizer.fit(TABLE)
    assert budget.spent_epsilon == 0
    assert not hasattr(synthesizer, "release_")


def test_an_interrupted_fit_stays_charged(monkeypatch):
    def raise_interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(Noise, "add_discrete_gaussian", raise_interrupt)
    budget = PrivacyBudget(2.0)
    with pytest.raises(KeyboardInterrupt):
        NoiseAwareSynthesizer(budget=budget).fit(TABLE)
    assert budget.spent_epsilon == 1


def test_a_path_keeps_the_ledger_between_runs(tmp_path):
    path = tmp_path / "odd name?#.budget"
    PrivacyBudget(1.0, path=path).charge(0.75, 1e-8)
    assert PrivacyBudget(1.0, path=path).remaining_epsilon == 0.25


def test_a_deleted_ledger_raises():
    stored = pickle.dumps(PrivacyBudget(1.0))
    gc.collect()
    with pytest.raises(BudgetExceededError, match="give PrivacyBudget a path"):
        pickle.loads(stored).charge(0.1)


def test_a_file_that_is_not_a_ledger_is_rejected_unchanged(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("age,sex\n" * 50)
    with pytest.raises(BudgetExceededError, match="cannot be used"):
        PrivacyBudget(1.0, path=path)
    assert path.read_text() == "age,sex\n" * 50


@pytest.mark.parametrize("loss", [(-1.0, 0), (np.nan, 0), (0.1, -1e-9), (0.1, np.nan)])
def test_negative_and_nan_charges_are_rejected(loss):
    with pytest.raises(ValueError, match="must be"):
        PrivacyBudget(1.0).charge(*loss)
