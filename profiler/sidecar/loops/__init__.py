"""The loop probe: which loops a thread of the job is in, how long they are and what they walk.

It only reads the job's memory, from outside, so it can neither slow the job nor crash it.
"""

from profiler.sidecar.loops.model import RunningLoop, UnsupportedInterpreter
from profiler.sidecar.loops.namesakes import namesakes_in
from profiler.sidecar.loops.reader import LoopReader

__all__ = ["LoopReader", "RunningLoop", "UnsupportedInterpreter", "namesakes_in"]
