"""Reproduce figures 2 to 14 of "On Consistent Bayesian Inference from Synthetic Data"
(Räisä, Jälkö and Honkela, JMLR 26, 2025), and print their numbers.
"""

import argparse
import sys
import time
from pathlib import Path

# Toy and Adult-10 are the benchmarks' workloads.
sys.path.append(str(Path(__file__).resolve().parents[2] / "benchmarks"))

import adult_figures
import gaussian_figures
import toy_figures
from paper_tools import FULL, QUICK, ExperimentRun

PARTS = {"gaussian": gaussian_figures, "toy": toy_figures, "adult": adult_figures}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, as a trial")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=[*PARTS])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--output", type=Path, default=Path("output/paper"))
    options = parser.parse_args(arguments)
    options.output.mkdir(parents=True, exist_ok=True)
    run = ExperimentRun(QUICK if options.quick else FULL, options.output, options.jobs)
    for part in options.only:
        wall, cpu = time.perf_counter(), time.process_time()
        PARTS[part].reproduce_figures(run)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"\n{part}: {wall:.0f} s, and {cpu:.0f} s of CPU in this process")


if __name__ == "__main__":
    main()
