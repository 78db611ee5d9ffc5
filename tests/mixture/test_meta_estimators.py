"""The mixture inside scikit-learn's meta-estimators, and on joblib's backends."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from sksynthbayes import (
    BayesianLinearRegression,
    GaussianSynthesizer,
    NoiseAwareSynthesizer,
    NoiseDominatesWarning,
    Numeric,
    check_calibration,
)
from tests.mixture.tables import make_binary_table, make_mixture

RNG = np.random.default_rng(0)
X = pd.DataFrame({"height": RNG.normal(170, 10, 3000), "score": RNG.normal(1, 2, 3000)})
Y = pd.Series(X["height"] / 2 - 35 + X["score"] + RNG.normal(0, 2, 3000), name="weight")
DOMAIN = {
    "height": Numeric(130, 210),
    "score": Numeric(-7, 9),
    "weight": Numeric(25, 75),
}


@pytest.fixture(scope="module", params=[0, 1, "gaussian"])
def release(request):
    is_gaussian = request.param == "gaussian"
    cls = GaussianSynthesizer if is_gaussian else NoiseAwareSynthesizer
    seed = 0 if is_gaussian else request.param
    return cls(domain=DOMAIN, noise_seed=seed, random_state=0).fit(X, Y).release_


def make_regressor(release):
    return make_mixture(BayesianLinearRegression(), release, n_datasets=4, size_ratio=1)


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler, RobustScaler])
def test_scaler_before_release_mixture_is_rejected(release, scaler, output):
    transformer = scaler().set_output(transform=output)
    with pytest.raises(ValueError, match=r"'height' is not in the units.*inside"):
        make_pipeline(transformer, make_regressor(release)).fit(X, Y)


def test_mild_standardization_is_rejected(release):
    transformer = StandardScaler().set_output(transform="pandas")
    with pytest.raises(ValueError, match="'score' is not in the units"):
        make_pipeline(transformer, make_regressor(release)).fit(X[["score"]], Y)


@pytest.mark.parametrize(
    "options",
    [{"transformer": StandardScaler()}, {"func": np.log, "inverse_func": np.exp}],
)
def test_transformed_target_is_rejected(release, options):
    with pytest.raises(ValueError, match="'weight' is not in the units"):
        TransformedTargetRegressor(make_regressor(release), **options).fit(X, Y)


def test_scaler_inside_the_estimator_predicts_correctly(release):
    estimator = make_pipeline(StandardScaler(), BayesianLinearRegression())
    fitted = make_regressor(release).set_params(estimator=estimator).fit(X, Y)
    assert fitted.predict(X).mean() == pytest.approx(Y.mean(), abs=1)


def test_sorted_folds_and_placeholders_are_accepted(release):
    order, regressor = X["height"].argsort(), make_regressor(release)
    scores = cross_val_score(
        regressor, X.iloc[order], Y.iloc[order], cv=2, error_score="raise"
    )
    assert scores.min() > 0.3
    assert regressor.fit(X * 0, Y * 0).score(X, Y) > 0.7


def test_scaled_integers_are_rejected_for_a_frozen_synthesizer():
    table = make_binary_table(0)
    features = table[["x1", "x2"]]
    fitted = NoiseAwareSynthesizer(noise_seed=0).fit(features, table["y"])
    pipeline = make_pipeline(
        StandardScaler(with_std=False), make_mixture(None, FrozenEstimator(fitted))
    )
    with pytest.raises(ValueError, match="'x1' is not in the units"):
        pipeline.fit(features, table["y"])


def make_labels(rare_class):
    """Return a flag, and labels that follow it 85% of the time, with 12 rare ones."""
    flag = np.arange(3000) % 2 == 0
    first, second = sorted({"a", "b", "c"} - {rare_class})
    labels = np.where(
        flag ^ (np.random.default_rng(0).random(3000) < 0.15), first, second
    )
    labels[:12] = rare_class
    return pd.DataFrame({"flag": flag}), pd.Series(labels, name="label")


def make_voter(synthesizer):
    return VotingClassifier(
        [("mixture", make_mixture(None, synthesizer))], voting="soft"
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rare_class", ["a", "b"])
def test_dropped_class_that_shifts_columns_warns(rare_class, seed):
    features, labels = make_labels(rare_class)
    with pytest.warns(NoiseDominatesWarning, match=r"VotingClassifier.*'target': \["):
        voter = make_voter(NoiseAwareSynthesizer(noise_seed=seed)).fit(features, labels)
    assert "abc".index(rare_class) not in voter.estimators_[0].classes_


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rare_class", ["a", "b", "c"])
def test_declared_classes_always_have_a_column(rare_class, seed):
    features, labels = make_labels(rare_class)
    synthesizer = NoiseAwareSynthesizer(domain={"target": [0, 1, 2]}, noise_seed=seed)
    voter = make_voter(synthesizer).fit(features, labels)
    assert voter.score(features, labels) > 0.83
    assert log_loss(labels, voter.predict_proba(features)) < 0.5


@pytest.mark.parametrize("rare_class", ["a", "b"])
def test_label_codes_must_match_the_classes_of_a_release(rare_class):
    features, labels = make_labels(rare_class)
    synthesizer = NoiseAwareSynthesizer(noise_seed=0)
    with pytest.raises(ValueError, match="label codes that do not match"):
        make_voter(synthesizer.fit(features, labels).release_).fit(features, labels)
    synthesizer.set_params(domain={"label": ["a", "b", "c"]}).fit(features, labels)
    voter = make_voter(synthesizer.release_).fit(features, labels)
    assert voter.score(features, labels) > 0.83


def test_nested_parameters_configure_default_synthesizer():
    table = make_binary_table(0)
    fitted = (
        make_mixture().set_params(synthesizer__epsilon=2).fit(table[["x1"]], table["y"])
    )
    assert fitted.synthesizer_.privacy_.epsilon == 2
    assert make_mixture().synthesizer is None


def test_nested_parameters_without_an_estimator_are_rejected(binary_release):
    with pytest.raises(ValueError, match="Pass an unfitted estimator"):
        make_mixture().set_params(estimator__prior_scale=2)
    with pytest.raises(ValueError, match="Pass an unfitted synthesizer"):
        make_mixture(None, binary_release).set_params(synthesizer__epsilon=2)


@pytest.mark.slow
def test_multiprocessing_backend_gives_the_serial_result(binary_release, capsys):
    serial = make_mixture().fit_synthetic(binary_release)
    with parallel_config("multiprocessing"):
        parallel = make_mixture(n_jobs=2, verbose=1).fit_synthetic(binary_release)
        check = check_calibration(serial, n_repeats=2, n_jobs=2, random_state=0)
    assert "8/8" in capsys.readouterr().err
    assert np.array_equal(parallel.component_draws_, serial.component_draws_)
    expected = check_calibration(serial, n_repeats=2, random_state=0)
    assert np.array_equal(check.covered, expected.covered)


def test_arviz_has_a_variable_for_each_parameter():
    names = ["intercept", "draw", "chain", "draw_", "a/b"]
    rng = np.random.default_rng(0)
    tables = [pd.DataFrame(rng.normal(size=(50, 6)), columns=[*names, "y"])] * 2
    fitted = make_mixture(BayesianLinearRegression()).fit_synthetic(tables, names, "y")
    posterior = fitted.to_arviz()["posterior"]
    expected = ["intercept", "intercept_", "draw__", "chain_", "draw_", "a∕b"]
    assert [*posterior.data_vars] == [*expected, "noise_variance"]
    means = [float(variable.mean()) for variable in posterior.data_vars.values()]
    assert means == pytest.approx(fitted.summary()["mean"].tolist())
