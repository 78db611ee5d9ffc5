"""Accounting across releases: relations, seeded noise, and every kind of provider."""

import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

import numpy as np
import pytest
from scipy import stats

from sksynthbayes import (
    BudgetExceededError,
    GaussianSynthesizer,
    NoiseAwareSynthesizer,
    Numeric,
    PrivacyBudget,
)
from sksynthbayes.direct import (
    AdaptiveTruncationSMC,
    DistributedLinearRegression,
    NoisyStatisticPosterior,
    NormalMean,
    RegressionParty,
    Respondent,
    Statistic,
    StatisticHolder,
)
from sksynthbayes.privacy.noise import Noise

X = np.random.default_rng(0).normal(size=(2000, 1))
y = X[:, 0]
MEAN = Statistic((-4, 4))
BOUNDS = {"x_bound": 4, "y_bound": 4}
PROVIDERS = {
    "marginals": lambda **options: NoiseAwareSynthesizer(**options).fit(X > 0),
    "gaussian": lambda **options: GaussianSynthesizer(
        domain={0: Numeric(-4, 4)}, **options
    ).fit(X),
    "regression": lambda **options: DistributedLinearRegression(
        **BOUNDS, **options
    ).fit(X, y),
    "party": lambda **options: RegressionParty(**BOUNDS, **options).summarize(X, y),
    "holder": lambda **options: StatisticHolder(X, **options).release(MEAN),
    "statistic": lambda **options: NoisyStatisticPosterior(
        NormalMean(sd=1.0), stats.norm(0, 3), MEAN, **options
    ).fit(X),
    "respondent": lambda **options: Respondent(**options).answer(1.0, (-4, 4)),
    "stream": lambda **options: AdaptiveTruncationSMC(**options).fit(X[:5]),
}
each_provider = pytest.mark.parametrize("release", PROVIDERS.values(), ids=PROVIDERS)


def remove_samplers(monkeypatch):
    for sampler in ("add_discrete_gaussian", "add_gaussian", "add_laplace"):
        monkeypatch.delattr(Noise, sampler)


@each_provider
def test_every_provider_is_charged_once_and_rejected_before_noise(release, monkeypatch):
    budget = PrivacyBudget(1.5)
    release(budget=budget)
    assert (budget.spent_epsilon, budget.neighbors) == (1, "replace")
    remove_samplers(monkeypatch)
    with pytest.raises(BudgetExceededError, match=r"budget has 0\.5"):
        release(budget=budget)


@each_provider
def test_a_budget_rejects_seeded_noise(release):
    budget = PrivacyBudget(5.0)
    with pytest.raises(BudgetExceededError, match="noise_seed"):
        release(budget=budget, noise_seed=0)
    assert budget.spent_epsilon == 0


@each_provider
def test_the_budget_parameter_is_validated(release):
    with pytest.raises(ValueError, match="budget must be a PrivacyBudget"):
        release(budget=1.0)


def test_a_holder_is_charged_once_for_disjoint_releases():
    budget = PrivacyBudget(1.0)
    holder = StatisticHolder(X, budget=budget)
    with pytest.raises(ValueError, match="records are unused"):
        holder.release(MEAN, len(X) + 1)
    assert budget.spent_epsilon == 0
    holder.release(MEAN, 10)
    holder.release(Statistic((-4, 4), noise="gaussian"), 10)
    assert (budget.spent_epsilon, budget.spent_delta) == (1, 1e-9)


@pytest.mark.parametrize("mu", [1e-12, 2.0])
def test_mu_is_charged_as_its_epsilon(mu):
    budget = PrivacyBudget(50.0)
    holder = StatisticHolder(X, mu=mu, budget=budget)
    message = holder.release(Statistic((-4, 4), noise="gaussian"))
    assert budget.spent_epsilon == message.privacy.epsilon != 1


@pytest.mark.parametrize(
    "order", [("replace", "add-remove"), ("add-remove", "replace")]
)
@pytest.mark.parametrize("provider", ["marginals", "gaussian", "regression", "party"])
def test_mixed_relations_are_converted_to_replace(provider, order):
    budget, release = PrivacyBudget(3.0), PROVIDERS[provider]
    release(neighbors=order[0], budget=budget)
    assert (budget.spent_epsilon, budget.neighbors) == (1, order[0])
    release(neighbors=order[1], budget=budget)
    assert (budget.spent_epsilon, budget.neighbors) == (3, "replace")
    assert budget.spent_delta == pytest.approx((2 + np.e) * 1e-9, rel=1e-12, abs=0)


def test_a_conversion_that_exceeds_the_cap_is_rejected():
    budget = PrivacyBudget(2.0)
    budget.charge(1.0, neighbors="add-remove")
    with pytest.raises(BudgetExceededError, match="twice its epsilon"):
        budget.charge(0.5, neighbors="replace")
    budget.charge(1.0, neighbors="add-remove")
    assert (budget.spent_epsilon, budget.neighbors) == (2, "add-remove")


def test_a_ledger_without_relations_keeps_its_charges(tmp_path):
    path = tmp_path / "census.budget"
    with closing(sqlite3.connect(path)) as ledger, ledger:
        ledger.execute("CREATE TABLE fits (epsilon REAL, delta REAL)")
        ledger.executemany("INSERT INTO fits VALUES (?, ?)", [(0.5, 1e-9), (0.25, 0)])
    budget = PrivacyBudget(1.0, path=path)
    assert (budget.spent_epsilon, budget.spent_delta) == (0.75, 1e-9)
    budget.charge(0.25, neighbors="add-remove")
    assert PrivacyBudget(1.0, path=path).remaining_epsilon == 0


def test_a_unc_path_reaches_sqlite_as_a_filename(monkeypatch):
    class UncPath(PureWindowsPath):
        def stat(self):
            """Report that the file exists."""

    budget, connect, calls = PrivacyBudget(1.0), sqlite3.connect, []
    local_path, budget.path = budget.path, UncPath(r"\\server\share\census.budget")

    def connect_locally(database, **options):
        calls.append((str(database), options.get("uri", False)))
        return connect(local_path)

    monkeypatch.setattr(sqlite3, "connect", connect_locally)
    budget.charge(0.5)
    assert calls == [(r"\\server\share\census.budget", False)]


def test_add_remove_needs_declared_party_labels():
    budget, parties = PrivacyBudget(1.0), np.resize(["north", "south"], len(X))
    model = DistributedLinearRegression(**BOUNDS, neighbors="add-remove", budget=budget)
    with pytest.raises(ValueError, match="List all parties in party_labels"):
        model.fit(X, y, parties)
    with pytest.raises(ValueError, match="not in party_labels") as error:
        model.set_params(party_labels=["north"]).fit(X, y, parties)
    assert "south" not in str(error.value)
    for labels in ("north", [], ["north", "south", "north"]):
        with pytest.raises(ValueError, match="distinct labels"):
            model.set_params(party_labels=labels).fit(X, y, parties)
    assert budget.spent_epsilon == 0


@pytest.mark.parametrize("seed", range(3))
def test_one_row_does_not_add_a_party(seed):
    parties = np.resize(["north", "south"], len(X))
    parties[-1] = "east"
    model = DistributedLinearRegression(
        **BOUNDS,
        neighbors="add-remove",
        party_labels=["north", "south", "east"],
        noise_seed=seed,
    )
    for row_count in (len(X), len(X) - 1):
        model.fit(X[:row_count], y[:row_count], parties[:row_count])
        assert len(model.summaries_) == 3
        assert np.all(model.summaries_[-1].gram)
        assert model.coef_ == pytest.approx([1], abs=0.3)
