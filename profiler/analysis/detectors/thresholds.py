"""How long a cause must take to be a finding. The table in docs/findings.md is made from this."""

from __future__ import annotations

import enum

ALWAYS_SECONDS = 10  # so much is a finding, however small its share
LONG_GAP_SECONDS = 0.2  # between two ops; a shorter one is a part of building the next
RECURRING_REPEATS = 4  # a training and an evaluation mode, each with a last batch, need three


class Threshold(enum.Enum):
    """The least seconds, and the least share of the compile time or of the start."""

    def __init__(self, seconds: float, share: float, of_start: bool, causes: str) -> None:
        self.seconds, self.share, self.of_start, self.causes = seconds, share, of_start, causes

    def least(self, compile_seconds: float, startup_seconds: float) -> float:
        whole = startup_seconds if self.of_start else compile_seconds
        return max(self.seconds, min(self.share * whole, ALWAYS_SECONDS))

    STALL = 0.25, 0.03, False, "superlinear work, an unrolled loop, source that is converted again"
    REPEATED = 1, 0.1, False, "a recompile, an export or a predictor that is made again"
    RECURRING = 0.1, 0.03, False, f"the same, from {RECURRING_REPEATS} repeats: it will go on"
    STAGE = 0.5, 0.05, False, "one pass or stage in C++"
    SMALL_PIECES = 0.5, 0.08, False, "a function that takes little time in each call"
    STEP = 0.5, 0.1, False, "SOT's translating or its breaks, the rest of a first run or predictor"
    COLLECTING = 0.5, 0.15, False, "garbage collection while compiling"
    GAP = 1, 0.1, False, "one function between ops, or a gap that has no samples"
    PARSING = 0.15, 0.015, True, "parsing YAML in Python, whose cure costs nothing"
    SPARE = 0.25, 0.03, True, "a predictor that is never run"
    IMPORTS = 0.75, 0.1, True, "all imports but Paddle's own"
    DELAY = 1, 0.1, True, "one line's waits, missing bytecode, filling weights, other collections"
    FIRST_STEP = 1.5, 0.25, True, "the computing of the first step or prediction"
    OWN_WORK = 3, 0.25, True, "one function of the script, of its data, or of loading weights"
