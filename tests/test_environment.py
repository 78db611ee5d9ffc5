"""Importing and running the package, in fresh processes and restricted environments."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from opendp.mod import GLOBAL_FEATURES, disable_features, enable_features

import sksynthbayes
from sksynthbayes import NoiseAwareSynthesizer
from sksynthbayes.direct import Respondent

PACKAGE = Path(sksynthbayes.__file__).parent
DEFAULT_WORKFLOW = """
import sksynthbayes as sb
from opendp.mod import GLOBAL_FEATURES
from sksynthbayes.datasets import load_adult

table = load_adult()[["age", "gender", "income"]][:5000]
X, y = table[["age", "gender"]], table["income"]
mixture = sb.MixturePosteriorEstimator().fit(X, y)
print(mixture.synthesizer_.sample(7).shape, mixture.predict(X[:5]).shape)
print(sorted(GLOBAL_FEATURES))
"""
SPARSE_FIT = """
import pkgutil
from scipy import sparse
import sksynthbayes as sb

for module in pkgutil.walk_packages(sb.__path__, "sksynthbayes."):
    __import__(module.name)
X = sparse.vstack([sparse.eye_array(50, format="csr")] * 4)
print(sb.BayesianLogisticRegression().fit(X, [0, 1] * 100).predict(X[:2]), sb.__file__)
"""


def run_python(code, *flags, **options):
    command = [sys.executable, *flags, "-c", code]
    return subprocess.check_output(command, text=True, **options).splitlines()


def test_version_is_that_of_the_distribution():
    assert sksynthbayes.__version__ == version("sksynthbayes")


def test_import_loads_no_dependency():
    modules = run_python("import sys, sksynthbayes; print(*sys.modules, sep='\\n')")
    assert "sksynthbayes" in modules
    assert not {"numba", "numpy", "opendp", "pandas", "sklearn"} & set(modules)


def test_default_workflow_uses_nothing_deprecated():
    flags = ("-Werror::DeprecationWarning", "-Werror::FutureWarning")
    assert run_python(DEFAULT_WORKFLOW, *flags) == ["(7, 3) (5,)", "[]"]


def test_library_runs_without_writable_cache_directory(tmp_path):
    # Permissions do not apply to root, so a file occupies each cache directory's path.
    copy = tmp_path / PACKAGE.name
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for initializer in [*copy.rglob("__init__.py")]:
        initializer.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    environment.pop("NUMBA_CACHE_DIR", None)
    output = run_python(SPARSE_FIT, cwd=tmp_path, env=environment)
    assert output == [f"[0 1] {copy / '__init__.py'}"]


@pytest.mark.parametrize("is_enabled", [False, True])
def test_opendp_contrib_setting_is_preserved(is_enabled, request):
    request.addfinalizer(lambda: disable_features("contrib"))
    table = np.arange(2000)[:, None] % 2 == 0
    NoiseAwareSynthesizer().fit(table)
    (enable_features if is_enabled else disable_features)("contrib")
    epsilon = 0.731 + is_enabled  # Not in the cache of conversions.
    assert NoiseAwareSynthesizer(epsilon).fit(table).privacy_.epsilon == epsilon
    assert Respondent().answer(0.5, (0, 1)).value != 0.5
    assert ("contrib" in GLOBAL_FEATURES) == is_enabled
