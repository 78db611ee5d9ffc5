"""The twelve tables of the prediction benchmark, and their public domains."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from real_tables import load_table
from sklearn.model_selection import train_test_split

from sksynthbayes import Numeric
from sksynthbayes.datasets import load_adult


@dataclass(frozen=True)
class Task:
    """A table and its target. `dropped` are identifiers, weights and leaks."""

    source: str
    target: str
    is_classification: bool
    dropped: tuple[str, ...] = ()

    @cached_property
    def table(self):
        """The rows that have a target."""
        table = load_adult() if self.source == "adult" else load_table(self.source)
        return table.drop(columns=[*self.dropped]).dropna(subset=self.target)

    def load_split(self, seed):
        """Return X_train, X_test, y_train, y_test: a split of 80 to 20."""
        X, y = self.table.drop(columns=self.target), self.table[self.target]
        y = y.astype(str if self.is_classification else float)
        return train_test_split(X, y, test_size=0.2, random_state=seed)


# The method was developed on these tables.
DEVELOPMENT_TASKS = {
    "adult": Task("adult", "income", True),
    "lending_club": Task("modeldata/lending_club", "Class", True),
    "insurance": Task("Ecdat/HI", "whi", True, ("wght",)),
    "diamonds": Task("ggplot2/diamonds", "price", False),
    "wages": Task("AER/CPS1988", "wage", False),
    "hotel_rates": Task(
        "modeldata/hotel_rates",
        "avg_price_per_room",
        False,
        ("arrival_date", "agent", "company", "country"),
    ),
}
# These were first fitted once the method was fixed.
HELD_OUT_TASKS = {
    "churn": Task("modeldata/wa_churn", "churn", True),
    "crashes": Task("DAAG/nassCDS", "dead", True, ("weight", "caseid", "injSeverity")),
    "votes": Task("stevedata/TV16", "votetrump", True, ("uid",)),
    "marital_status": Task("stevedata/gss_wages", "maritalcat", True, ("occ10",)),
    "computers": Task("Ecdat/Computers", "price", False),
    "food_share": Task("Ecdat/BudgetFood", "wfood", False),
}
TASKS = DEVELOPMENT_TASKS | HELD_OUT_TASKS


def read_public_domain(table):
    """Return each column's levels or bounds, which the benchmark treats as public."""
    domain = {}
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column) and column.dtype != bool:
            low, high = column.min().item(), column.max().item()
            domain[name] = Numeric(low, high, missing=column.hasnans)
        else:
            domain[name] = sorted(column.dropna().unique()) + [None] * column.hasnans
    return domain
