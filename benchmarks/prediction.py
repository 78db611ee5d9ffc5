"""Private prediction on twelve real tables, beside DP-EBM and models of the real rows.

python benchmarks/prediction.py {accuracy,speed} [TABLE ...] --python PYTHON

Each repeat has its own split and noise. DP-EBM and "declared" get the same public
levels and bounds, and the same guarantee, under which a row is added or removed.
"undeclared" has the defaults: nothing is public, and a row is replaced.
"""

import argparse
import json
import sys
import time
import warnings

import numpy as np
import pandas as pd
from peer_runners.launcher import Launcher
from prediction_report import print_report
from prediction_tables import TASKS, read_public_domain
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.metrics import log_loss, mean_squared_error, roc_auc_score
from sklearn.pipeline import make_pipeline

from sksynthbayes import (
    BayesianAdditiveClassifier,
    BayesianAdditiveRegressor,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    Numeric,
    TableEncoder,
)

DELTA = 1e-9
MAX_INTERVAL_ROWS = 3000


def compute_group_means(values, keys, n_groups):
    """Return the mean of `values` in equal groups, in the order of `keys`."""
    groups = np.array_split(np.argsort(keys, kind="stable"), n_groups)
    return np.array([np.mean(values[own]) for own in groups])


def score_probabilities(y, probabilities, classes):
    """Return the log loss, and the AUC and calibration error of each class's share."""
    indicators = np.equal.outer(y.to_numpy(object), np.asarray(classes, object))
    errors = [
        np.abs(compute_group_means(own - p, p, 10)).mean()
        for own, p in zip(indicators.T, probabilities.T, strict=True)
    ]
    return {
        "loss": log_loss(indicators, probabilities),
        "auc": roc_auc_score(indicators, probabilities),
        "calibration": np.mean(errors),
    }


def score_model(model, X, y):
    if hasattr(model, "classes_"):
        # A class that was too rare to publish has the probability 0.
        shares = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
        shares = shares.reindex(columns=sorted({*y, *shares}), fill_value=0)
        return score_probabilities(y, shares.to_numpy(), shares.columns)
    predictions = model.predict(X)
    scores = {"loss": mean_squared_error(y, predictions)}
    if isinstance(model, MixturePosteriorEstimator):
        rows = slice(MAX_INTERVAL_ROWS)
        lower, upper = model.predict_interval(X[rows], 0.9).T
        is_covered = (lower <= y.to_numpy()[rows]) & (y.to_numpy()[rows] <= upper)
        coverages = compute_group_means(is_covered, predictions[rows], 5)
        scores |= {f"fifth {i + 1}": value for i, value in enumerate(coverages)}
    return scores


def make_additive_model(task):
    is_class = task.is_classification
    return BayesianAdditiveClassifier() if is_class else BayesianAdditiveRegressor()


def run_real_models(task, seed):
    X, X_new, y, y_new = task.load_split(seed)
    constant, linear, boosting = (
        (DummyClassifier, BayesianLogisticRegression, HistGradientBoostingClassifier)
        if task.is_classification
        else (DummyRegressor, BayesianLinearRegression, HistGradientBoostingRegressor)
    )
    encoder = TableEncoder(sparse_output=False)
    models = {
        "constant": constant(),
        "linear": make_pipeline(encoder, linear()),
        "boosting": make_pipeline(
            encoder, boosting(max_iter=300, early_stopping=True, random_state=seed)
        ),
        "additive": make_additive_model(task),
    }
    for method, model in models.items():
        yield {"method": method} | score_model(model.fit(X, y), X_new, y_new)


def read_domain(task):
    X, X_new, y, y_new = task.load_split(0)
    return read_public_domain(pd.concat([X.join(y), X_new.join(y_new)]))


def run_mixtures(task, seed, epsilon, n_datasets):
    X, X_new, y, y_new = task.load_split(seed)
    declared = {"domain": read_domain(task), "neighbors": "add-remove"}
    for method, options in [("declared", declared), ("undeclared", {})]:
        synthesizer = NoiseAwareSynthesizer(
            epsilon, delta=DELTA, noise_seed=seed, **options
        )
        mixture = MixturePosteriorEstimator(
            make_additive_model(task),
            synthesizer,
            n_datasets=n_datasets,
            random_state=seed,
        )
        try:
            mixture.fit(X, y)
        except ValueError as error:
            yield {"method": method, "error": str(error)}
            return
        yield {"method": method} | score_model(mixture, X_new, y_new)
    if task.is_classification:
        # On over 8 features, the default estimator would measure this same release.
        mixture.set_params(estimator=None).fit_synthetic(mixture.synthesizer_)
        yield {"method": "default"} | score_model(mixture, X_new, y_new)


def encode_for_peer(table, domain):
    """Return a table of floats, and each column's bounds or None.

    DP-EBM accepts no missing number, so one is placed just below the bounds.
    """
    columns, bounds = [], []
    for name, declared in domain.items():
        if isinstance(declared, Numeric):
            gap = declared.missing * (declared.high - declared.low) / 10
            columns.append(table[name].astype(float).fillna(declared.low - gap))
            bounds.append((declared.low - gap, declared.high))
        else:
            indices = pd.Index(declared, object).get_indexer(table[name].astype(object))
            columns.append(np.where(table[name].isna(), len(declared) - 1, indices))
            bounds.append(None)
    return np.column_stack(columns).astype(float), bounds


def run_peer(task, epsilon, n_repeats, launcher, **settings):
    """Yield DP-EBM's scores in each repeat. It cannot fit more than two classes."""
    domain = read_domain(task)
    if task.is_classification and len(domain[task.target]) > 2:
        return
    splits = [task.load_split(seed) for seed in range(n_repeats)]
    train = [encode_for_peer(X.join(y), domain)[0] for X, _, y, _ in splits]
    test = [encode_for_peer(X.join(y), domain) for _, X, _, y in splits]
    settings |= {"epsilon": epsilon, "delta": DELTA, "bounds": test[0][1]}
    _, outcome = launcher.run_job(
        "interpret",
        settings,
        train=np.array(train),
        test=np.array([t for t, _ in test]),
    )
    for seed, (*_, y) in enumerate(splits):
        output = outcome["outputs"][seed]
        scores = (
            score_probabilities(y, np.c_[1 - output, output], domain[task.target])
            if task.is_classification
            else {"loss": mean_squared_error(y, output)}
        )
        seconds = outcome["fit_seconds"][seed]
        yield {"method": "DP-EBM", "seed": seed, "seconds": seconds} | scores


def load_or_run(path, records):
    """Return the stored records at `path`, or else evaluate and store `records`."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps([*records]))
        print(path.stem, file=sys.stderr, flush=True)
    return json.loads(path.read_text())


def iter_records(name, args, launcher):
    task, directory = TASKS[name], args.results / "prediction"
    for seed in range(args.repeats):
        path = directory / f"{name}-real-{seed}.json"
        for record in load_or_run(path, run_real_models(task, seed)):
            yield {"epsilon": np.inf, "seed": seed} | record
        for epsilon in args.epsilons:
            path = directory / f"{name}-{epsilon:g}-{args.datasets}-{seed}.json"
            records = run_mixtures(task, seed, epsilon, args.datasets)
            for record in load_or_run(path, records):
                yield {"epsilon": epsilon, "seed": seed} | record
    for epsilon in args.epsilons:
        for record in run_peer(task, epsilon, args.repeats, launcher):
            yield {"epsilon": epsilon} | record


def print_speed(name, n_repeats, launcher):
    """Print the median CPU time of a fit with all defaults, and DP-EBM's."""
    task, seconds = TASKS[name], []
    for seed in range(n_repeats):
        X, _, y, _ = task.load_split(seed)
        start = time.process_time()
        MixturePosteriorEstimator(make_additive_model(task)).fit(X, y)
        seconds.append(time.process_time() - start)
    # A new setting makes the peer run again, under the same load.
    peer = run_peer(task, 1.0, n_repeats, launcher, started=time.time())
    ours, theirs = np.median(seconds), np.median([own["seconds"] for own in peer])
    print(f"{name}: {ours:.1f} s; DP-EBM {theirs:.1f} s; ratio {ours / theirs:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["accuracy", "speed"])
    parser.add_argument("tables", nargs="*", choices=[*TASKS])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--epsilons", type=float, nargs="+", default=[0.3, 1.0, 3.0])
    parser.add_argument("--datasets", type=int, default=10, help="for accuracy")
    Launcher.add_arguments(parser, "a Python that interpret supports")
    args = parser.parse_args()
    launcher = Launcher(args.results, args.environments, args.python)
    warnings.simplefilter("ignore", UserWarning)
    if args.study == "speed":
        for name in args.tables or ["diamonds", "lending_club"]:
            print_speed(name, args.repeats, launcher)
    else:
        print_report(
            pd.DataFrame(
                {"table": name} | record
                for name in args.tables or TASKS
                for record in iter_records(name, args, launcher)
            )
        )
