"""The loop probe: which loops a thread of the job is in, how long they are and what they walk.

It only reads the job's memory, from outside, so it can neither slow the job nor crash it.
"""

from profiler.sidecar.loops.objects import digest_of
from profiler.sidecar.loops.reader import (
    LoopReader,
    RunningLoop,
    UnsupportedInterpreter,
    check_interpreter,
)
from profiler.sidecar.loops.sources import namesakes_in

__all__ = [
    "LoopReader",
    "RunningLoop",
    "UnsupportedInterpreter",
    "check_interpreter",
    "digest_of",
    "namesakes_in",
]
