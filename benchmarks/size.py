"""Shows how recording and reporting grow with the number of ops."""

from __future__ import annotations

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from overhead import BIN, timed


def report(out: Path) -> tuple[float, int]:
    """The seconds and the peak bytes that writing all reports takes."""
    start = time.perf_counter()
    command = subprocess.Popen([BIN / "paddle-compile-prof", "report", "--quiet", out])
    _, status, usage = os.wait4(command.pid, 0)
    if status:
        raise SystemExit("the reports failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["10000", "30000", "100000"])
    columns = (
        "Ops",
        "Build",
        "Job's extra memory",
        "Capture",
        "Reports",
        "Their memory",
        "report.html",
    )
    sizes = parser.parse_args().sizes
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            bare, job = (
                timed(tool, ["chain", size], folder) for tool in ("bare", "paddle-compile-prof")
            )
            out = Path(folder, "out")
            seconds, peak = report(out)
            capture = sum(file.stat().st_size for file in out.glob("capture/*/*"))
            extra = job.peak_bytes - bare.peak_bytes
            print(
                f"| {int(size):,} | {job.work:.1f} s | {extra / 1e6:.0f} MB "
                f"| {capture / 1e6:.1f} MB | {seconds:.1f} s | {peak / 1e6:.0f} MB "
                f"| {(out / 'report.html').stat().st_size / 1e6:.1f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
