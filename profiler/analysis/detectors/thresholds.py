"""How long a cause must take to be a finding. A rule takes one of these, or makes its own."""

from __future__ import annotations

from dataclasses import dataclass

ALWAYS_SECONDS = 10  # so much is a finding, however small its share
LONG_GAP_SECONDS = 0.2  # between two ops; a shorter one is a part of building the next
RECURRING_REPEATS = 4  # a training and an evaluation mode, each with a last batch, need three


@dataclass
class Threshold:
    """The least seconds, and the least share of the compile time or of the start."""

    seconds: float
    share: float
    of_start: bool = False

    def least(self, compile_seconds: float, startup_seconds: float) -> float:
        whole = startup_seconds if self.of_start else compile_seconds
        return max(self.seconds, min(self.share * whole, ALWAYS_SECONDS))


STALL = Threshold(0.25, 0.03)  # work that will outgrow the rest in a larger model
REPEATED = Threshold(1, 0.1)  # work that is done again a few times
RECURRING = Threshold(0.1, 0.03)  # the same, so often that it will go on
STAGE = Threshold(0.5, 0.05)  # one timed part of a step of compiling
STEP = Threshold(0.5, 0.1)  # a whole step of compiling
DELAY = Threshold(1, 0.1, of_start=True)  # time before the first result that is not compiling
