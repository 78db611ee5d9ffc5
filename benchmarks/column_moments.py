"""Do intervals cover the mean and the sd of ordinary numeric columns?

Each table is the population, cut to four numeric columns and two of few values. A
repeat resamples its rows, and makes a release at epsilon=1 with nothing declared.
"""

import argparse

import pandas as pd
from descriptions import run_repeat
from joblib import Parallel, delayed
from real_tables import MAX_FEW_VALUES, TABLES, load_table

from sksynthbayes import Description

MIN_VALUES = 11
# No setting was chosen on these tables.
HELD_OUT = [
    "boot/amis",
    "carData/KosteckiDillon",
    "carData/MplsStops",
    "COUNT/rwm1984",
    "DAAG/cricketer",
    "Ecdat/Catsup",
    "Ecdat/Cracker",
    "Ecdat/CRSPday",
    "Ecdat/Ketchup",
    "Ecdat/PSID",
    "Ecdat/SumHes",
    "Ecdat/Tuna",
    "Ecdat/UnempDur",
    "Ecdat/Wages1",
    "Ecdat/Workinghours",
    "fpp2/elecdemand",
    "KMsurv/pneumon",
    "mediation/student",
    "mlmRev/star",
    "modeldata/wa_churn",
    "mosaicData/BirthsSSA",
    "mosaicData/Weather",
    "openintro/email",
    "openintro/yrbss",
    "plm/Snmesp",
    "ratdat/surveys",
    "Stat2Data/Kershaw",
    "Stat2Data/SuicideChina",
    "stevedata/Dee04",
    "wooldridge/charity",
]


def run_table(name, n_repeats, n_datasets):
    """Return a row for each mean and sd, in each repeat."""
    table = load_table(name)
    sizes = table.nunique()
    numbers = [c for c in table.select_dtypes("number") if sizes[c] >= MIN_VALUES][:4]
    if not numbers:
        return None
    table = table[[*numbers, *sizes.index[sizes <= MAX_FEW_VALUES][:2]]]
    analysis = Description(numbers)
    real = (
        Description(numbers).fit(table).summary().filter(regex=r"^(mean|sd)\(", axis=0)
    )
    truth = real.assign(value=real["mean"], kind=real.index.str.split("(").str[0])
    repeats = (
        run_repeat(table, [analysis], truth, 1.0, n_datasets) for _ in range(n_repeats)
    )
    return pd.concat(repeats).assign(table=name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--datasets", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    results = pd.concat(
        Parallel(options.jobs)(
            delayed(run_table)(name, options.repeats, options.datasets)
            for name in (HELD_OUT if options.held_out else TABLES)
        )
    )
    print(results.loc[~results["coverage"], ["table", "value"]].to_string())
    summary = {"coverage": ["size", "mean"], "width": "median"}
    print(results.groupby("kind").agg(summary).round(2))
