"""Times the same builds under bare Python, this tool and four other profilers, in turn."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple, Sequence

BUILDS = Path(__file__).resolve().with_name("builds.py")
BIN = Path(sys.executable).parent
PYTHON = sys.executable

TOOLS = {
    "bare": [PYTHON],
    "paddle-compile-prof": [f"{BIN}/paddle-compile-prof", "--quiet", "-o", "out"],
    "py-spy": [f"{BIN}/py-spy", "record", "--nonblocking", "-o", "out.svg", "--", PYTHON],
    "pyinstrument": [PYTHON, "-m", "pyinstrument", "-o", "out.txt"],
    "cProfile": [PYTHON, "-m", "cProfile", "-o", "out.prof"],
    "viztracer": [PYTHON, "-m", "viztracer", "--quiet", "-o", "out.json", "--"],
}


class Timing(NamedTuple):
    work: float  # as the script timed it
    process: float  # until the command returned, so with the import and the reports
    peak_bytes: int  # of the job


def timed(tool: str, build: Sequence[str], folder: str, options: Sequence[str] = ()) -> Timing:
    start = time.perf_counter()
    # py-spy's status is unreliable when its child ends, so the script's output decides.
    done = subprocess.run(
        [*TOOLS[tool], *options, str(BUILDS), *build], cwd=folder, capture_output=True, text=True
    )
    process = time.perf_counter() - start
    printed = re.search(r"seconds=(\S+)\nVmHWM:\s*(\d+)", done.stdout)
    if printed is None:
        sys.exit(f"{tool} failed on {' '.join(build)}:\n{done.stderr}")
    return Timing(float(printed[1]), process, int(printed[2]) * 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="*", default=["bert 4", "chain 10000", "steps 3000"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tools", nargs="+", choices=[*TOOLS][1:], default=[*TOOLS][1:])
    args = parser.parse_args()
    print(f"| Build | bare | {' | '.join(args.tools)} |\n|{'---|' * (len(args.tools) + 2)}")
    for build in args.builds:
        timings: dict[str, list[Timing]] = {tool: [] for tool in ("bare", *args.tools)}
        for _ in range(args.rounds):
            for tool, runs in timings.items():
                with tempfile.TemporaryDirectory() as folder:
                    runs.append(timed(tool, build.split(), folder))
        # Noise only ever adds time, so the best runs are compared.
        bare, *others = (Timing(*map(min, zip(*runs))) for runs in timings.values())
        cells = [f"{t.work / bare.work:.2f}× ({t.process / bare.process:.2f}×)" for t in others]
        print(
            f"| {build} | {bare.work:.2f} s ({bare.process:.1f} s) | {' | '.join(cells)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
