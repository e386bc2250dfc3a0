"""What a capture holds, once read. Times are seconds since the process began to be recorded."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, Tuple

from paddle_compile_hooks.shared.records import (
    CACHE_OFF,
    FINISHED,
    PASS,
    PROFILER,
    STAGE,
    STAGE_THAT_EXECUTES,
    Comparisons,
    Detail,
    Exit,
)

CPP = "C++"  # the file of the frame that stands for a pass or a stage


class Frame(NamedTuple):
    """A line of code."""

    file: str  # short: "paddle/fluid/clip.py", "train.py"
    line: int
    function: str
    origin: str = "user"  # a constant of `paddle_compile_hooks.shared.origins`
    qualified_name: str = ""  # only where the file has several functions of this name

    def __str__(self) -> str:
        return (
            f"{self.function}, in C++" if self.file == CPP else f"{self.place} in {self.function}"
        )

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


Stack = Tuple[Frame, ...]  # outermost first


class Sample(NamedTuple):
    """A stretch of time that one thread spent in one stack."""

    start: float
    end: float
    stack: Stack

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Op(NamedTuple):
    """One op that was built."""

    id: int
    type: str
    start: float
    build_seconds: float
    infer_shape_seconds: float | None
    program: int
    block: int  # unique in the process
    block_size: int
    phase: str  # this and the next are names for people
    activity: str  # the innermost span's label, such as "gradient clipping", or ""
    scope: str
    site: Frame | None  # the user's line
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    shapes: tuple[tuple[int, ...] | None, ...]  # one for each output
    dtypes: tuple[str | None, ...]
    span: Span | None = None  # the innermost
    attributes: str | None = None  # as they were when it was built

    @property
    def role(self) -> str | None:
        return self.span.detail.role if self.span else None


@dataclass
class Span:
    """One call of a hook point, such as `append_backward`, or one `profiler.phase`."""

    id: int
    parent: int | None
    thread: int
    phase: str
    label: str
    start: float
    end: float
    site: Frame | None  # the user's line
    finished: bool = True
    detail: Detail = field(default_factory=Detail)
    caller: Frame | None = None
    broke_at: Frame | None = None
    warm_seconds: float | None = None  # of a run: what the next run of its program took

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def is_cpp(self) -> bool:
        return self.detail.role in (PASS, STAGE, STAGE_THAT_EXECUTES)


class Loop(NamedTuple):
    """A loop that was running when the job was probed."""

    frame: Frame  # its first line
    last_line: int
    kind: str  # "for", "while", "scan" (a builtin's walk) or "pairs" (the inside of a product)
    length: int | None
    position: int | None
    item: str | None  # the type of what it walks over
    name_digest: str | None  # where that is a string

    def holds(self, frame: Frame) -> bool:
        same_function = (frame.file, frame.function) == (self.frame.file, self.frame.function)
        return same_function and self.frame.line <= frame.line <= self.last_line


class Probe(NamedTuple):
    """The loops that were running at one instant, outermost first."""

    time: float
    loops: tuple[Loop, ...]


class Rescan(NamedTuple):
    """The calls that one line made to one accessor whose cost is linear in one block."""

    accessor: str
    caller: Frame
    start: float
    end: float
    calls: int
    resized: int  # the calls that found the block at another size than the call before
    seconds: float
    smallest: int
    largest: int


class Unrolled(NamedTuple):
    """One run of a Python loop while a program was being built."""

    site: Frame
    start: float
    end: float
    iterations: int
    unbounded: bool  # it walks a tensor whose first dimension is unknown


class TracedCall(NamedTuple):
    start: float
    end: float
    eager_ops: int | None


class Predictor(NamedTuple):
    """One predictor. `records.Predictor` tells what each field is."""

    model: str | None
    stamp: int | None = None
    site: Frame | None = None
    making: tuple[float, float] | None = None
    cache: str = CACHE_OFF
    is_cacheable: bool = False
    runs: int = 0
    run_start: float | None = None
    run_site: Frame | None = None
    shapes: tuple[tuple[int, ...], ...] = ()
    first_runs: tuple[tuple[float, float], ...] = ()
    freed: float | None = None
    cache_work: tuple[tuple[float, float], ...] = ()

    @property
    def create_seconds(self) -> float | None:
        return None if self.making is None else self.making[1] - self.making[0]

    def first_run(self, otherwise_until: float) -> tuple[float, float] | None:
        """Its start and end. One that has not returned lasts until that time."""
        if self.first_runs or self.run_start is None:
            return next(iter(self.first_runs), None)
        return self.run_start, otherwise_until

    @property
    def run_seconds(self) -> list[float]:
        """Of its first two runs."""
        return [end - start for start, end in self.first_runs]


class Blocked(NamedTuple):
    start: float
    end: float
    on_disk: bool
    child: str | None
    kind: str | None = None
    name: str | None = None
    is_listening: bool = False


class DeadChild(NamedTuple):
    time: float
    pid: int
    name: str
    status: int  # negative for a signal


class Import(NamedTuple):
    """The import of an installed package. Its figures include what that imports."""

    start: float
    end: float
    package: str
    site: Frame
    asleep: float = 0
    wakings: int = 0


class Steps(NamedTuple):
    count: int  # type: ignore[assignment]
    second_seconds: float | None
    mean_seconds: float  # of all but the first
    is_counting: bool = True  # or else more may have followed


class ReportedHazard(NamedTuple):
    rule: str
    title: str
    evidence: str
    advice: str
    count: int  # type: ignore[assignment]
    culprit: Frame | None
    user_site: Frame | None


@dataclass
class Process:
    """The capture of one process."""

    name: str
    pid: int = 0
    host: str = ""
    rank: int | None = None
    argv: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)  # python, paddle, paddle-compile-prof
    release: tuple[int, ...] | None = None  # Paddle's
    sampler: str | None = None
    native: bool = False
    cpp_is_timed: bool = False
    attached: bool = False
    complete: bool = False
    ending: str = FINISHED
    error: str | None = None  # the type of the exception that ended it
    exit: Exit | None = None  # of the command's job, of which it may be only a part
    is_helper: bool = False
    launch: float | None = None  # before 0, as a rule
    end: float = 0.0
    preludes: list[tuple[float, float, str]] = field(default_factory=list)
    results: dict[str, tuple[float, float]] = field(default_factory=dict)  # each kind's first call
    predictors: list[Predictor] = field(default_factory=list)  # in the order made
    predictions: list[tuple[float, float]] = field(default_factory=list)  # those of the start
    steps: Steps | None = None
    input_shapes: tuple[tuple[int, ...], ...] = ()  # of the first step
    imports: list[Import] = field(default_factory=list)
    compiled: list[tuple[float, float, str]] = field(default_factory=list)  # modules, by folder
    workers: list[tuple[Sample, bool]] = field(default_factory=list)  # with whether it worked
    dead_children: list[DeadChild] = field(default_factory=list)
    traced_calls: list[TracedCall] = field(default_factory=list)
    pauses: list[tuple[float, float]] = field(default_factory=list)  # between a notebook's cells
    collections: list[tuple[float, float]] = field(default_factory=list)  # of garbage
    blocked: list[Blocked] = field(default_factory=list)
    unrolled: list[Unrolled] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    rewired: dict[int, list[tuple[int, list[str], list[str]]]] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    rescans: list[Rescan] = field(default_factory=list)
    memory: list[tuple[float, int]] = field(default_factory=list)  # time, resident bytes
    waiting: list[tuple[float, float]] = field(default_factory=list)  # time, total for a free core
    sources: dict[str, dict[int, str]] = field(default_factory=dict)  # file → line → text
    hazards: list[ReportedHazard] = field(default_factory=list)
    fixes_applied: list[str] = field(default_factory=list)  # less those that have stood down
    fixes_available: list[str] = field(default_factory=list)
    comparisons: dict[str, Comparisons] = field(default_factory=dict)  # by fix
    totals: dict[str, float] = field(default_factory=dict)  # of what was past the limits
    notes: list[str] = field(default_factory=list)  # what is missing, and why

    @property
    def setups(self) -> list[tuple[float, float, str]]:
        """When the profiler set itself up."""
        return [piece for piece in self.preludes if piece[2] == PROFILER]
