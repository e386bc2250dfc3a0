"""Reads time stamps: the longest gap in a job's start, and the waits that a log names."""

from __future__ import annotations

import functools
import re
from typing import Match, NamedTuple

from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.wording import duration
from profiler.failures.failure import quotable, shortened

LONG_SECONDS = 30.0
MAX_SECONDS = 12 * 3600  # more lies between two runs
MAX_SECONDS_ACROSS_LOGGERS = 55 * 60  # more may be a time zone
USUAL_SHARE = 1 / 3  # a gap is the job's usual pace if this much of it comes again
MAX_GAPS = 1000
KEPT_CHARS = 2000  # of a line

# A step, a result, a server that is up, or the end of the run.
_START_IS_OVER = re.compile(
    r"""[Ll]oss(?<!scale_loss)[:=' ]+-?\d+\.\d|elapsed? ?: ?\d|HTTP/1\.[01]" \d"""
    r"|[Rr]unning on http|startup complete|Traceback \(most|Exit code"
)
_BAR = re.compile(r"\[(?:(\d{1,3}):)?(\d\d):(\d\d)<")
_ADVICE = (
    "The log does not show whether the job worked or waited. To see the code that ran, run it as "
    "`paddle-compile-prof script.py`, or use `paddle-compile-prof attach PID` during the gap."
)


class KnownWait(NamedTuple):
    """Slow work that a job announces in a line of its log."""

    rule: str
    activity: str
    phrases: tuple[str, ...]
    advice: str
    is_always_slow: bool = False  # so the line is a finding even with no time


ENGINE_SAVED = "is serialized to local file"  # so the next start loads it

ENGINE = KnownWait(
    "tensorrt-build",
    "building a TensorRT engine",
    ("Start to building TensorRT Engine",),
    "That can take many minutes, so cache the engine: set FastDeploy's "
    "`option.trt_option.serialize_file`. Set the range of input shapes with `set_shape` too, "
    "since a shape outside it builds the engine again.",
    is_always_slow=True,
)
KNOWN_WAITS = (
    KnownWait(
        "download",
        "downloading a file",
        ("Downloading ", "download http", "automatically downloaded", "B/s]"),
        "Download the files once, and keep their folder between runs (such as `~/.paddlex` or "
        "`~/.paddlenlp`): in a container, mount it. Or give a local model folder.",
    ),
    ENGINE,
    KnownWait(
        "npu-compile",
        "compiling ops for the NPU",
        ("tiling offset out of range",),
        "Set `FLAGS_npu_jit_compile=0` in the environment, to use kernels that are already built. "
        "Each new input shape can compile again, so pad the inputs to a few fixed sizes.",
        is_always_slow=True,
    ),
    KnownWait(
        "model-host",
        "checking the model hosts",
        ("Checking connectivity to the model hosters",),
        "If the models are on this machine, set `PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK=True`.",
    ),
    KnownWait(
        "waiting",
        "waiting for its workers",
        ("Waiting worker processes", "Waiting for worker processes"),
        "The workers load the model. To see what they did, run `explain` on `log/workerlog.0`.",
    ),
)


class _Gap(NamedTuple):
    seconds: float
    before: str
    after: str


class Gaps:
    """Reads a log's lines for their time stamps, and for the waits that they announce."""

    def __init__(self) -> None:
        self._gaps: dict[str, _Gap] = {}  # the longest before each wording of a line
        self._again: dict[str, float] = {}  # and the longest of the others
        self._last: Match[str] | None = None
        self._latest: dict[object, Match[str]] = {}  # for each format of time stamp
        self._is_starting = True
        self._doing: tuple[KnownWait, str] | None = None  # and the line that says so
        self._waits: dict[KnownWait, tuple[float, str]] = {}

    def read(self, block: str) -> str:
        """Reads whole lines, and passes them on."""
        signs = [(p, known) for known in KNOWN_WAITS for p in known.phrases if p in block]
        may_end_start = self._is_starting and _START_IS_OVER.search(block)
        for line in filter(str.strip, block.split("\n")):
            stamp = STAMP.match(line)
            if stamp:
                self._read_stamp(stamp)
            if signs or self._doing:
                self._read_wait(line, next((known for p, known in signs if p in line), None))
            if may_end_start and _START_IS_OVER.search(line):
                self._is_starting = False
        if ENGINE_SAVED in block:
            self._waits.pop(ENGINE, None)
        return block

    def findings(self, known_stalls: list[Finding]) -> list[Finding]:
        """Returns the waits, and the longest gap unless another finding has its time."""
        if self._doing and self._is_starting:
            self._note(*self._doing, 0.0)
        found = [self._wait(known, *facts) for known, facts in self._waits.items()]
        unusual = (
            gap
            for wording, gap in self._gaps.items()
            if self._again.get(wording, 0.0) < USUAL_SHARE * gap.seconds
        )
        gap = max(unusual, default=None)
        told = max((finding.seconds or 0 for finding in known_stalls + found), default=0)
        if gap and gap.seconds >= max(LONG_SECONDS, 2 * told):
            title = f"The longest gap between time stamps is {duration(gap.seconds)}"
            evidence = f"Before it: {_quoted(gap.before)}\nAfter it: {_quoted(gap.after)}"
            found.append(Finding(SLOW, title, evidence, _ADVICE, "gap", seconds=gap.seconds))
        return found

    def _read_stamp(self, stamp: Match[str]) -> None:
        last, self._last = self._last, stamp
        if not last or last["time"][:8] == stamp["time"][:8]:
            return
        # Buffers and launchers print old lines late, so time counts from the latest one seen.
        if not seconds_between(last, self._latest.get(_format(last), last)):
            self._latest[_format(last)] = last
        latest = self._latest.get(_format(stamp), last)
        seconds = min(seconds_between(last, stamp), seconds_between(latest, stamp))
        most = MAX_SECONDS if _format(last) == _format(stamp) else MAX_SECONDS_ACROSS_LOGGERS
        is_whole_run = "Pod completed" in stamp.string  # the launcher is silent while it runs
        if USUAL_SHARE * LONG_SECONDS <= seconds <= most and not is_whole_run:
            self._add(_Gap(seconds, last.string[:KEPT_CHARS], stamp.string[:KEPT_CHARS]))

    def _add(self, gap: _Gap) -> None:
        wording = re.sub(r"[\W\d]+", "", gap.after)[:200]
        other = self._gaps.get(wording)
        if self._is_starting and (other or len(self._gaps) < MAX_GAPS):
            self._gaps[wording] = max(gap, other or gap)
        if other:
            self._again[wording] = max(self._again.get(wording, 0.0), min(gap, other).seconds)
        if self._doing and self._is_starting and gap.seconds >= LONG_SECONDS:
            self._note(*self._doing, gap.seconds)

    def _read_wait(self, line: str, known: KnownWait | None) -> None:
        """Follows a known wait. It lasts while the job prints only its progress, up to 100%."""
        if known and not (self._doing and "%" in line):
            self._doing = known, line
        if not self._doing:
            return
        bar = _BAR.search(line)
        seconds = 3600 * int(bar[1] or 0) + 60 * int(bar[2]) + int(bar[3]) if bar else 0
        if seconds >= LONG_SECONDS or (known and known.is_always_slow):
            self._note(*self._doing, seconds)
        if re.search(r"100(?:\.0+)?%", line) or not (known or "%" in line):
            self._doing = None

    def _note(self, known: KnownWait, line: str, seconds: float) -> None:
        self._waits[known] = max(self._waits.get(known, (0.0, "")), (seconds, line))

    def _wait(self, known: KnownWait, seconds: float, line: str) -> Finding:
        title = f"The log ends while the job is {known.activity}"
        if seconds:
            title = f"The job likely spent {duration(seconds)} {known.activity}"
        elif known.is_always_slow:
            title = f"The job spends time {known.activity}"
        evidence = f"The log says: {_quoted(line)}"
        return Finding(SLOW, title, evidence, known.advice, known.rule, seconds=seconds or None)


def _format(stamp: Match[str]) -> object:
    """Returns what tells the time stamps of two loggers apart."""
    return bool(stamp["year"]), stamp["joint"]


def _quoted(line: str) -> str:
    return f'"{shortened(quotable(line))}"'


_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
# A date near the start of a line, or a time with no date at its very start.
STAMP = re.compile(
    rf"(?:.{{0,40}}?(?<!\d)(?P<year>20\d\d[-/.]?)?(?P<month>[01]\d|{_MONTHS})(?P<joint>[-/. ]?)"
    r"(?P<day>[ 0-3]\d)(?:/20\d\d)?[ T_-]{1,8}|\[?)(?P<time>\d\d:\d\d:\d\d(?:[.,]\d{1,9})?)"
)
_DAYS_BEFORE_MONTH = (0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334)


def seconds_between(before: Match[str], after: Match[str]) -> float:
    """Returns the time between two stamps, which have no year, or 0 if it runs backwards."""
    days = 0
    if before["day"] != after["day"] or before["month"] != after["month"]:
        days = (_day_of_year(after) - _day_of_year(before)) % 365
        days += _day_of_year(before) == 60 and before["day"] == "29"  # as 1 March is the 60th too
    passed = _microseconds(after["time"]) - _microseconds(before["time"]) + days * 86400 * 10**6
    return passed / 1e6 if passed > 0 and days < 180 else 0.0


def _day_of_year(stamp: Match[str]) -> int:
    month = stamp["month"] or "01"
    index = int(month) - 1 if month.isdigit() else _MONTHS.split("|").index(month)
    return _DAYS_BEFORE_MONTH[index % 12] + int(stamp["day"] or 1)


@functools.lru_cache(maxsize=16)  # each stamp ends one interval, and begins the next
def _microseconds(time: str) -> int:
    seconds = int(time[:2]) * 3600 + int(time[3:5]) * 60 + float(time[6:].replace(",", "."))
    return round(seconds * 1e6)
