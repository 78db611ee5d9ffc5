"""Progress bars of calls that have no `verbose`."""

import numpy as np
import pandas as pd

from sksynthbayes import MixturePosteriorEstimator, NoiseAwareSynthesizer, show_progress


def test_bars_appear_only_within_the_block_and_change_no_result(capsys):
    table = pd.DataFrame(np.random.default_rng(0).random((2000, 2)) < 0.5)

    def run_calls():
        synthesizer = NoiseAwareSynthesizer(noise_seed=0).fit(table[[0]], table[1])
        mixture = MixturePosteriorEstimator(n_datasets=2, random_state=0)
        mixture.fit_synthetic(synthesizer)
        datasets = [*synthesizer.sample_datasets(2, 5, random_state=0)]
        return mixture.predict_proba(table[[0]]), pd.concat(datasets)

    with show_progress(delay=0):
        shown = run_calls()
    output = capsys.readouterr().err
    for step in (
        "Learning",
        "Measuring",
        "Solving",
        "Fitting",
        "Drawing",
        "Predicting",
    ):
        assert step in output
    for actual, expected in zip(shown, run_calls(), strict=True):
        np.testing.assert_array_equal(actual, expected)
    assert not capsys.readouterr().err
