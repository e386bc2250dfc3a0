"""A slice: a piece of a process's time in which nothing that we know of it changed."""

from __future__ import annotations

import enum
from typing import Collection, NamedTuple, Tuple

from paddle_compile_hooks.shared.origins import NATIVE
from paddle_compile_hooks.shared.records import IMPORT, OWN_PHASE
from profiler.capture.model import Frame, Import, Span, Stack

Chain = Tuple[Import, ...]  # an import, after those that have led to it


class Phase(enum.Enum):
    """A phase of compiling. The values are those of the capture."""

    CONSTRUCT = "construct"
    BACKWARD = "backward"
    OPTIMIZER = "optimizer"
    REWRITE = "rewrite"
    TO_STATIC = "to_static"
    EXECUTOR = "executor"
    PREDICTOR = "predictor"

    @classmethod
    def of(cls, span: Span | None) -> Phase:
        """Returns a span's phase. One that the user has named is `CONSTRUCT`, whatever its name."""
        is_paddles = span is not None and span.detail.role != OWN_PHASE
        return PHASES.get(span.phase, cls.CONSTRUCT) if span and is_paddles else cls.CONSTRUCT


PHASES = {phase.value: phase for phase in Phase}


class Activity(enum.Enum):
    """What the job is doing. The values are for people."""

    PRELUDE = "starting"  # timed before any sampler could see it
    IMPORTING = "import"
    BYTECODE = "compiling bytecode"  # of a package that is imported, where it cannot be saved
    COLLECTING = "garbage collection"
    WAITING = "waiting"
    IDLE = "idle, before a request"
    COMPILING = "compiling"
    FILLING = "filling weights"
    LOADING = "loading weights"
    DATA = "data"
    EXECUTING = "the first step"
    SCRIPT = "the script's own work"
    UNKNOWN = "unnamed"


BEFORE_WORKER = "the job, before this process"  # the name of a prelude

COLLECTOR = Frame("Python", 0, Activity.COLLECTING.value, NATIVE)  # ends a stack that it interrupts
WORKER = Frame("Python", 0, "its worker", NATIVE)  # joins a stack that waits to that of its worker


class Slice(NamedTuple):
    start: float
    end: float
    stack: Stack = ()  # empty where no sample covers it; equal stacks are one object
    span: Span | None = None  # the innermost
    phase: Phase | None = None  # None where no build and no span is under way
    activity: Activity = Activity.COMPILING
    subject: str = ""  # the package that is imported, or the prelude's name
    is_compile_time: bool = True
    is_before_result: bool = False
    imports: Chain = ()

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def is_own_start(self) -> bool:
        """Whether it is of the start, and the process was neither idle nor yet to be started."""
        is_absent = self.activity is Activity.IDLE or self.subject == BEFORE_WORKER
        return self.is_before_result and not is_absent

    @property
    def stage(self) -> Span | None:
        """The pass or stage that runs in C++."""
        return self.span if self.span and self.span.is_cpp else None

    @property
    def phase_name(self) -> str:
        """The phase's name for people, which may be the user's own."""
        return self.span.phase if self.span else (self.phase or Phase.CONSTRUCT).value

    def part_name(self, packages: Collection[str]) -> str:
        """Returns its name in the bar of the start, where only these packages have their own."""
        if self.activity is Activity.IMPORTING:
            return IMPORT + (self.subject if self.subject in packages else "others")
        return self.phase_name if self.is_compile_time else self.subject or self.activity.value
