"""Times the same builds under bare Python, this tool and two other profilers, in turn."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

BUILDS = Path(__file__).resolve().with_name("builds.py")
BIN = Path(sys.executable).parent
PYTHON = sys.executable
RUN = "import runpy, sys; del sys.argv[0]; _ = runpy.run_path(sys.argv[0], run_name='__main__')"
ENABLE = f"import profiler; profiler.enable('out', quiet=True); {RUN}"


def in_ipython(*cells: str) -> list[str]:
    shell = "import IPython; shell = IPython.InteractiveShell.instance()"
    return [PYTHON, "-c", "; ".join([shell, *(f"shell.run_cell({cell!r})" for cell in cells)])]


TOOLS = {
    "bare": [PYTHON],
    "paddle-compile-prof": [f"{BIN}/paddle-compile-prof", "--quiet", "-o", "out"],
    "enable()": [PYTHON, "-c", ENABLE],
    "py-spy": [f"{BIN}/py-spy", "record", "--nonblocking", "-o", "out.svg", "--", PYTHON],
    "pyinstrument": [PYTHON, "-m", "pyinstrument", "-o", "out.txt"],
}
# Compared with each other, since Paddle builds more slowly under IPython's deep stack.
CELLS = {
    "bare cell": in_ipython(RUN),
    "%%compile_prof": in_ipython("%load_ext profiler", f"%%compile_prof -o out\n{RUN}"),
}


class Timing(NamedTuple):
    work: float  # as the script timed it
    process: float  # until the command returned, so with the import and the reports
    peak_bytes: int  # of the job


def timed(tool: str, build: Sequence[str], folder: str, options: Sequence[str] = ()) -> Timing:
    command = [*{**TOOLS, **CELLS}[tool], *options, str(BUILDS), *build]
    start = time.perf_counter()
    # py-spy's status is unreliable when its child ends, so the script's output decides.
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    process = time.perf_counter() - start
    printed = re.search(r"seconds=(\S+)\nVmHWM:\s*(\d+)", done.stdout)
    if printed is None:
        sys.exit(f"{tool} failed on {' '.join(build)}:\n{done.stderr}")
    return Timing(float(printed[1]), process, int(printed[2]) * 1024)


def in_turn(ways: Mapping[str, Sequence[str]], build: str, rounds: int) -> list[list[Timing]]:
    """The runs of each tool, given with its options. Taking turns spreads the machine's drift."""
    runs: list[list[Timing]] = [[] for _ in ways]
    for _ in range(rounds):
        for timings, (tool, options) in zip(runs, ways.items()):
            with tempfile.TemporaryDirectory() as folder:
                timings.append(timed(tool, build.split(), folder, options))
    return runs


def best(runs: Sequence[Timing]) -> tuple[float, float]:
    """The least time of the process, and of the work. Noise only ever adds time."""
    return min(run.process for run in runs), min(run.work for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="*", default=["bert 12", "chain 10000", "steps 3000"])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--tools", nargs="+", choices=[*TOOLS][1:], default=[*TOOLS][1:])
    parser.add_argument("--cells", action="store_true", help="time the magic; needs IPython")
    args = parser.parse_args()
    ways = [*CELLS] if args.cells else ["bare", *args.tools]
    print(f"| Build | {' | '.join(ways)} |\n|{'---|' * (len(ways) + 1)}")
    for build in args.builds:
        bare, *others = in_turn(dict.fromkeys(ways, ()), build, args.rounds)
        process, work = best(bare)
        cells = [f"{process:.2f} s ({work:.2f} s)"]
        cells += [f"{p / process:.2f}× ({w / work:.2f}×)" for p, w in map(best, others)]
        print(f"| `{build}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
