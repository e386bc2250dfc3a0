"""Measures the wait from the first op to the first step, and its memory, bare and with --fix."""

from __future__ import annotations

import argparse
import tempfile

from overhead import Timing, timed

DEFAULT_BUILDS = ["first_step 12", "first_step 24", "traced_step 48"]
WAYS = {"bare": [], "paddle-compile-prof": ["--fix"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="*", default=DEFAULT_BUILDS)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print("| Build | Bare | With `--fix` | Sooner | Peak, bare | Peak, fixed |")
    print("|---" * 6 + "|")
    for build in args.builds:
        timings: dict[str, list[Timing]] = {tool: [] for tool in WAYS}
        for _ in range(args.rounds):
            for tool, options in WAYS.items():
                with tempfile.TemporaryDirectory() as folder:
                    timings[tool].append(timed(tool, build.split(), folder, options))
        bare, fixed = (Timing(*map(min, zip(*runs))) for runs in timings.values())
        waits = f"{bare.work:.1f} s | {fixed.work:.1f} s | {bare.work / fixed.work:.1f}×"
        peaks = " | ".join(f"{run.peak_bytes / 1e6:,.0f} MB" for run in (bare, fixed))
        print(f"| `{build}` | {waits} | {peaks} |", flush=True)


if __name__ == "__main__":
    main()
