"""Measures what each fix saves on the installed Paddle: python benchmarks/fixes.py [FIX ...]

A fix's workload is built in fresh processes without it and with it. All other fixes are on in
both, so the speed-up is that fix's alone. Times are CPU time, and a ratio is of one pair of runs.

`fix_workloads/legacy.py` (Paddle 1 and 2) and `fix_workloads/pir.py` (Paddle 3) each export
`WORKLOADS`, which maps a fix's name to a function of no arguments.
"""

from __future__ import annotations

import argparse
import importlib
import multiprocessing
import time
import warnings
import zlib  # noqa: F401  (Paddle 2.6 breaks it unless it is imported first.)
from concurrent.futures import ProcessPoolExecutor
from typing import Callable, Mapping

import paddle
from ranges import from_to

import profiler
from paddle_compile_hooks.accelerate import fixes
from paddle_compile_hooks.shared import capabilities

ROW = "{:<24}{:>18}{:>18}{:>18}"


def workloads() -> Mapping[str, Callable[[], object]]:
    module = "pir" if capabilities.imported().has_pir else "legacy"
    return dict(importlib.import_module(f"fix_workloads.{module}").WORKLOADS)


def build_seconds(workload: str, skip: list[str]) -> float:
    warnings.simplefilter("ignore")
    build = workloads()[workload]
    profiler.apply_fixes(skip=skip)
    start = time.process_time()
    build()
    return time.process_time() - start


def in_fresh_process(workload: str, skip: list[str]) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(build_seconds, workload, skip).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition(":")[0])
    parser.add_argument("names", nargs="*", metavar="FIX", help="default: all that apply")
    parser.add_argument("--runs", type=int, default=3, help="of each build (default: 3)")
    args = parser.parse_args()
    measurable = [name for name in fixes.available() if name in workloads()]
    for name in args.names:
        if name not in measurable:
            parser.error(f"cannot measure {name!r} here; choose from {', '.join(measurable)}")
    if args.runs < 1:
        parser.error("--runs must be at least 1")

    print(f"Paddle {paddle.__version__}")
    print(ROW.format("fix", "without", "with", "speed-up"))
    for name in args.names or measurable:
        runs = [[in_fresh_process(name, skip) for skip in ([name], [])] for _ in range(args.runs)]
        times = [from_to(seconds, " s", 2) for seconds in zip(*runs)]
        gain = from_to((without / fixed for without, fixed in runs), "×")
        print(ROW.format(name, *times, gain), flush=True)


if __name__ == "__main__":
    main()
