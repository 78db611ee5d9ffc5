"""The tables that `prediction.py` prints, from its records."""

import numpy as np
import pandas as pd

REAL_METHODS = ["linear", "boosting", "additive"]


def print_table(title, table):
    print(f"\n{title}\n{table.to_string(float_format='{:.4g}'.format, na_rep='')}")


def tabulate_means(records, score):
    """Return each table's mean `score` by method, over the repeats."""
    return records.pivot_table(score, "table", "method", sort=False)


def print_losses(epsilon, records, real):
    """Print the losses, and their excess over the best model of the real rows."""
    losses = tabulate_means(pd.concat([real, records]), "loss")
    excess = losses.sub(losses[REAL_METHODS].min(axis=1), axis=0)
    is_regression = real.groupby("table")["auc"].count().eq(0)[losses.index]
    table = losses.pow(np.where(is_regression, 0.5, 1), axis=0)
    for method in ("declared", "undeclared"):
        table[f"{method} / DP-EBM"] = ratios = excess[method] / excess["DP-EBM"]
        print(
            f"ε = {epsilon:g}, {method}: median excess ratio {ratios.median():.2f}; "
            f"lower on {(ratios < 1).sum()} of {ratios.count()}"
        )
    print_table(f"Log loss or RMSE, and ratios of excess loss, ε = {epsilon:g}", table)


def print_comparison_with_constant(records, real):
    """Print the cases nearest to a constant, by paired differences over the splits."""
    constant = real.query("method == 'constant'").set_index(["table", "seed"])["loss"]
    own = records.query("method != 'DP-EBM'").join(
        constant, constant.index.names, rsuffix=" 0"
    )
    changes = (own["loss"] / own["loss 0"] - 1).groupby(
        [own["table"], own["epsilon"], own["method"]]
    )
    table = changes.agg(["mean", "sem", "count"]).nlargest(8, "mean")
    print_table("Relative change of the loss from a constant's: the worst", table)


def print_report(records):
    if "error" in records:
        failed = records.dropna(subset="error")
        print_table(
            "Failed fits", failed[["table", "epsilon", "seed", "method", "error"]]
        )
    records = records.dropna(subset="loss")
    is_real = records["epsilon"] == np.inf
    real, private = records[is_real], records[~is_real]
    fifths = [name for name in records if name.startswith("fifth")]
    for epsilon, own in private.groupby("epsilon"):
        print_losses(epsilon, own, real)
        for score in ("auc", "calibration"):
            table = tabulate_means(pd.concat([real, own]), score)
            print_table(f"{score}, ε = {epsilon:g}", table)
        coverage = own.groupby(["table", "method"], sort=False)[fifths].mean().dropna()
        print_table(f"Coverage of 90% intervals, ε = {epsilon:g}", coverage)
    print_comparison_with_constant(private, real)
