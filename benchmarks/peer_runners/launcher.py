"""Runs a job in its package's own environment, and keeps the peers' outcomes."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

REQUIREMENTS = {
    "smartnoise": ["smartnoise-synth==1.0.8", "mbi==1.1.0", "torch==2.13.0"],
    "diffprivlib": ["diffprivlib==0.6.6", "scikit-learn==1.6.1"],
    "dpmm": ["dpmm==0.1.9"],
    "opendp": ["opendp[mbi]==0.17.0", "pandas"],
    "interpret": ["interpret-core==0.7.8"],
    "twinify": [
        "twinify==2.0.0",
        "jax==0.4.13",
        "jaxlib==0.4.13",
        "numpyro==0.11.0",
        "ml-dtypes==0.2.0",
        "scipy==1.11.4",
        "arviz==0.16.1",
        "matplotlib<3.10",
    ],
}
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"],
    "1",
)


@dataclass(frozen=True)
class Launcher:
    """The directories of jobs and environments, and the peers' Python."""

    results: Path
    environments: Path
    python: str

    @staticmethod
    def add_arguments(parser, python_help):
        """Add an option for each of the three fields."""
        parser.add_argument(
            "--results",
            type=Path,
            default=Path(__file__).parents[2] / "output" / "peers",
            help="directory of outcomes; delete it to run the peers again",
        )
        parser.add_argument(
            "--environments",
            type=Path,
            default=Path.home() / ".cache" / "sksynthbayes-peers",
            help="directory for the peers' environments",
        )
        parser.add_argument("--python", default=sys.executable, help=python_help)

    def run_job(self, package, settings, **tables):
        """Return the job's directory and outcome. A peer runs each job only once."""
        text = json.dumps(settings)
        digest = hashlib.sha256(f"{REQUIREMENTS.get(package)}{text}".encode())
        for table in tables.values():
            digest.update(np.ascontiguousarray(table))
        directory = self.results / f"{package}-{digest.hexdigest()[:12]}"
        if package not in REQUIREMENTS or not (directory / "outcome.npz").exists():
            directory.mkdir(parents=True, exist_ok=True)
            (directory / "settings.json").write_text(text)
            np.savez_compressed(directory / "tables.npz", **tables)
            runner = Path(__file__).with_name(f"run_{package}.py")
            _run_command(
                [self._prepare_interpreter(package), runner, directory],
                directory / "log.txt",
            )
        return directory, dict(np.load(directory / "outcome.npz"))

    def _prepare_interpreter(self, package):
        if package not in REQUIREMENTS:
            return sys.executable
        environment_directory = self.environments / package
        python, marker = (
            environment_directory / "bin" / "python",
            environment_directory / "installed.txt",
        )
        requirements = " ".join(REQUIREMENTS[package])
        if not marker.exists() or marker.read_text() != requirements:
            print(
                f"Installing {requirements} in {environment_directory}", file=sys.stderr
            )
            environment_directory.mkdir(parents=True, exist_ok=True)
            log = environment_directory / "log.txt"
            _run_command([self.python, "-m", "venv", environment_directory], log)
            _run_command([python, "-m", "pip", "install", *REQUIREMENTS[package]], log)
            marker.write_text(requirements)
        return python


def _use_one_core():
    """Pin to one core, since no environment variable limits JAX's threads."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def _run_command(command, log):
    with log.open("w") as file:
        finished = subprocess.run(
            command,
            stdout=file,
            stderr=subprocess.STDOUT,
            env=os.environ | ONE_THREAD,
            preexec_fn=_use_one_core,
        )
    if finished.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed. See {log}.")
