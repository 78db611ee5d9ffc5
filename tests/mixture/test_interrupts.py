"""Ctrl-C, sent as a terminal sends it: to the whole process group."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from sksynthbayes import PrivacyBudget, load_release

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Needs process groups.")

PREAMBLE = """
import os, signal, sys
from sksynthbayes import *
from sksynthbayes.datasets import load_adult

signal.signal(signal.SIGINT, signal.default_int_handler)
table, budget = load_adult(), PrivacyBudget(1.0, 1e-6, path="ledger")
"""
SYNTHESIZER = "NoiseAwareSynthesizer(budget=budget, verbose=1).fit(table).sample()"
MIXTURE = """
parent = os.getpid()

class NonTerminating(BayesianLogisticRegression):
    def fit_from(self, *arguments, **options):
        print("In a worker", file=sys.stderr, flush=True)
        while os.getppid() == parent:
            self.fit(*arguments[1:], **options)

synthesizer = NoiseAwareSynthesizer(budget=budget)
mixture = MixturePosteriorEstimator(NonTerminating(), synthesizer, n_jobs=2)
try:
    mixture.fit(table[["gender"]] == "Male", table["income"])
finally:
    mixture.synthesizer_.save("kept.release")
"""
TIMEOUT_SECONDS = 120  # Only a hang reaches this.


def read_until(stream, marker):
    output = b""
    while marker not in output:
        chunk = stream.read1()
        assert chunk, output.decode()
        output += chunk


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("code", "marker", "n_workers"),
    [(SYNTHESIZER, b"Solving the posterior", 0), (MIXTURE, b"In a worker", 2)],
    ids=["synthesizer", "mixture"],
)
def test_sigint_terminates_fit_and_workers(code, marker, n_workers, tmp_path):
    command = [sys.executable, "-c", PREAMBLE + code]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, start_new_session=True
    ) as child:
        try:
            read_until(child.stderr, marker)
            descendants = psutil.Process(child.pid).children(recursive=True)
            os.killpg(child.pid, signal.SIGINT)
            # The pipe closes only when every process that shares it has ended.
            output = child.communicate(timeout=TIMEOUT_SECONDS)[1]
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            raise
    assert child.returncode == -signal.SIGINT, output.decode()
    assert len(descendants) >= n_workers
    assert not any(map(is_alive, psutil.wait_procs(descendants, timeout=1)[1]))
    assert PrivacyBudget(1.0, 1e-6, path=tmp_path / "ledger").spent_epsilon == 1
    if n_workers:
        assert load_release(tmp_path / "kept.release").privacy_.epsilon == 1


@pytest.mark.parametrize("exists", [False, True])
def test_sigint_in_save_leaves_directory_unchanged(
    binary_release, tmp_path, monkeypatch, exists
):
    path = tmp_path / "binary.release"
    if exists:
        binary_release.save(path)
    inodes = [file.stat().st_ino for file in tmp_path.iterdir()]
    monkeypatch.setattr(
        os, "fsync", lambda _: signal.default_int_handler(signal.SIGINT, None)
    )
    with pytest.raises(KeyboardInterrupt):
        binary_release.save(path)
    assert [file.stat().st_ino for file in tmp_path.iterdir()] == inodes
    assert not exists or load_release(path).target_ == "y"
