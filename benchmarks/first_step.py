"""Measures the wait from the first op to the first step, and its memory, bare and with --fix."""

from __future__ import annotations

import argparse

from overhead import in_turn
from ranges import from_to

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
        both = in_turn(WAYS, build, args.rounds)
        waits = [from_to((run.work for run in runs), " s") for runs in both]
        sooner = from_to((bare.work / fixed.work for bare, fixed in zip(*both)), "×")
        peaks = [f"{min(run.peak_bytes for run in runs) / 1e6:,.0f} MB" for runs in both]
        print(f"| `{build}` | {' | '.join([*waits, sooner, *peaks])} |", flush=True)


if __name__ == "__main__":
    main()
