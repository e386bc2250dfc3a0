"""Measures the wait from the launch to the first prediction, and its peak memory.

`resnet152` needs only Paddle. `ocr-mobile` and `ocr-server` need PaddleOCR 3. `paddleocr` and
`rapidocr` run trained models, and need the environment of `make test-trained`. `openvino` needs
that package and Paddle 2.6, which exports the same ResNet for it.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterable, NamedTuple, Sequence

from ranges import from_to

HERE = Path(__file__).resolve().parent
COMMAND = [str(Path(sys.executable).with_name("paddle-compile-prof")), "--fix", "--no-profile"]
MODELS = "resnet152", "paddleocr", "rapidocr", "ocr-mobile", "ocr-server", "openvino"
WAYS = "Bare", "`--fix`", "First launch with a cache", "Second launch", "Floor"


class Launch(NamedTuple):
    seconds: float
    peak_bytes: int


def launches(name: str, models: str) -> list[Launch | None]:
    """One of each way. The floor is the imports, the weights, and a second prediction."""
    serve, answers = [str(HERE / "serve.py"), name, models], set()

    def launch(command: Sequence[str], **variables: str) -> tuple[Launch, Launch]:
        began = time.time()
        seen = json.loads(output_of([*command, *serve], variables).splitlines()[-1])
        answers.add(seen["answers"])
        weights = sum(file.stat().st_size for file in Path(models).rglob("*.pdiparams"))
        least = seen["imported_at"] - began + seen["second_seconds"]
        whole = Launch(seen["answered_at"] - began, seen["peak_bytes"])
        return whole, Launch(least, seen["imported_bytes"] + weights)

    with tempfile.TemporaryDirectory() as cache:
        bare, floor = launch([sys.executable])
        if name == "openvino":
            cold, warm = (launch([sys.executable], OPENVINO_CACHE=cache)[0] for _ in range(2))
            return [bare, None, cold, warm, floor]
        fixed, floor = launch(COMMAND)
        cold, warm = (launch([*COMMAND, "--cache", cache])[0] for _ in range(2))
    if len(answers) > 1:
        sys.exit(f"{name} gave different answers")
    return [bare, fixed, cold, warm, floor]


def output_of(command: Sequence[str], variables: dict[str, str]) -> str:
    done = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)
    # Not every fix is verified on every release. Any other warning spoils the figures.
    if done.returncode or re.search("paddle-compile-prof: (?!not applying)", done.stderr):
        sys.exit(f"{' '.join(command)}:\n{done.stderr[-2000:]}")
    return done.stdout


def cell(runs: Iterable[Launch | None]) -> str:
    seconds, peaks = [run.seconds for run in runs if run], [run.peak_bytes for run in runs if run]
    if not seconds:
        return ""
    return f"{from_to(seconds, ' s')}, {min(peaks) / 1e6:,.0f} MB"


def cost_of_the_command(rounds: int) -> float:
    """Over `apply_fixes()`, with no Paddle, whose import would drown it. Both load the fixes."""
    with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
        print("import paddle_compile_hooks.accelerate.fixes", file=script, flush=True)
        ways = (
            [sys.executable, "-c", "import profiler; profiler.apply_fixes()"],
            [*COMMAND, script.name],
        )
        best = [float("inf")] * 2
        for index in (0, 1) * rounds:
            began = time.perf_counter()
            output_of(ways[index], {})
            best[index] = min(best[index], time.perf_counter() - began)
    return best[1] - best[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS[:1], help=", ".join(MODELS))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print(f"| Model | {' | '.join(WAYS)} |\n{'|---' * (len(WAYS) + 1)}|")
    for name in args.models:
        with tempfile.TemporaryDirectory() as models:
            output_of([*COMMAND, str(HERE / "served_models.py"), name, models], {})
            rounds = [launches(name, models) for _ in range(args.rounds)]
        print(f"| `{name}` | {' | '.join(map(cell, zip(*rounds)))} |", flush=True)
    print(f"\n`--no-profile` costs {cost_of_the_command(20) * 1e3:.0f} ms over `apply_fixes()`.")


if __name__ == "__main__":
    main()
