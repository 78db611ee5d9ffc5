import os

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy.special import log_expit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sksynthbayes import BayesianLogisticRegression, EmceeEstimator
from tests.mixture.tables import make_mixture

WITH_LAMBDAS = EmceeEstimator(
    lambda theta, X, y: log_expit((2 * y - 1) * (X @ theta)),
    log_prior=lambda theta: -(theta**2) / 20,
    initial=2,
)


def assert_same_draws(first, second):
    assert np.array_equal(first.component_draws_, second.component_draws_)
    assert np.array_equal(first.sample_posterior(9, 0), second.sample_posterior(9, 0))


@pytest.mark.parametrize(("backend", "n_jobs"), [("loky", 2), ("threading", 3)])
def test_results_do_not_depend_on_n_jobs(
    survey_release, binary_release, backend, n_jobs
):
    cases = [
        (make_mixture(n_datasets=14), survey_release),
        (make_mixture(WITH_LAMBDAS, n_datasets=4), binary_release),
        (make_mixture(), list(survey_release.sample_datasets(3, random_state=0))),
    ]
    for model, source in cases:
        target = "y" if source is binary_release else "owns"
        serial = make_mixture(**model.get_params(deep=False)).fit_synthetic(
            source, None, target
        )
        with joblib.parallel_config(backend):
            model.set_params(n_jobs=n_jobs).fit_synthetic(source, None, target)
        assert_same_draws(serial, model)


def test_dask_result_is_unchanged_by_worker_crash(survey_release, tmp_path):
    parent, log, crash_marker = (
        os.getpid(),
        tmp_path / "workers",
        tmp_path / "crash-marker",
    )

    def log_worker_pid(rows):
        """Log the worker's pid, and exit if this worker removes crash_marker."""
        if os.getpid() != parent:
            with log.open("a") as file:
                file.write(f"{os.getpid()}\n")
            try:
                crash_marker.rename(tmp_path / f"died-{os.getpid()}")
            except FileNotFoundError:
                return rows
            os._exit(1)
        return rows

    def fit_mixture():
        model = make_pipeline(
            FunctionTransformer(log_worker_pid), BayesianLogisticRegression()
        )
        return make_mixture(model, n_datasets=12).fit_synthetic(
            survey_release, ["age", "smokes"]
        )

    serial = fit_mixture()
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=tmp_path,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster), joblib.parallel_config("dask"):
        assert_same_draws(serial, fit_mixture())
        assert len(log.read_text().split()) == 11  # All but the first data set.
        crash_marker.touch()
        assert_same_draws(serial, fit_mixture())
    assert len(list(tmp_path.glob("died-*"))) == 1
