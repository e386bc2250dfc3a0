"""Puts together the nest of loops that a thread is in, from two looks that must agree."""

from __future__ import annotations

from typing import NamedTuple

from profiler.sidecar.loops.containers import Containers
from profiler.sidecar.loops.dicts import Dicts
from profiler.sidecar.loops.frames import Call, Frame, Frames
from profiler.sidecar.loops.iterators import Iterators
from profiler.sidecar.loops.memory import Memory, Torn, require
from profiler.sidecar.loops.model import UNKNOWN, Progress, RunningLoop
from profiler.sidecar.loops.objects import Objects
from profiler.sidecar.loops.sources import Iteration, Place
from profiler.sidecar.loops.syntax import While
from profiler.sidecar.loops.variables import Variables

_DRIFT = 0.1  # how much a container may grow or shrink between the two looks


class _Candidate(NamedTuple):
    """A loop that the thread was in when its stack was walked."""

    call: Call
    function: str
    place: Place
    loop: Iteration | While | None  # None for the place's scans


class Nests:
    def __init__(self, memory: Memory) -> None:
        self._objects = Objects(memory)
        self._dicts = Dicts(self._objects)
        self._containers = Containers(self._objects, self._dicts)
        self._frames = Frames(self._objects, self._dicts)
        self._variables = Variables(self._objects, self._containers, self._frames)

    def read(self, thread_state: int) -> list[RunningLoop]:
        """Outermost first. The innermost loops are left out if they end meanwhile."""
        candidates = _candidates(self._frames.stack(thread_state))
        first_look, second_look = self._new_look(), self._new_look()
        nest: list[RunningLoop] = []
        for candidate in candidates:
            before = self._progress(candidate, first_look)
            after = before and self._progress(candidate, second_look)
            progress = before if before and after and _agree(before, after) else UNKNOWN
            is_running = after is not None if candidate.loop else progress.length is not None
            if progress.paired_with:
                inner = _running(candidate, Progress(*progress.paired_with))
                nest.append(inner._replace(kind="pairs"))
            if is_running or nest:
                nest.append(_running(candidate, progress))
        for code in {each.call.address: each.call.code for each in candidates}.values():
            self._frames.confirm(code)
        return nest[::-1]

    def _new_look(self) -> Iterators:
        return Iterators(
            self._objects, self._dicts, self._containers, self._frames, self._variables
        )

    def _progress(self, candidate: _Candidate, iterators: Iterators) -> Progress | None:
        """None if the frame has left the loop."""
        loop = candidate.loop
        try:
            frame = self._frame_in(candidate)
            if loop is None:
                return self._variables.of_scans(frame, candidate.place.scans)
            if isinstance(loop, While):
                return self._variables.of_while(frame, loop)
            progress = iterators.of_loop(frame, loop)
            # Once the loop has ended, the next one's iterator takes over the same memory.
            require(self._frame_in(candidate).stacked(loop.slot) == frame.stacked(loop.slot))
            return progress
        except Torn:
            return None

    def _frame_in(self, candidate: _Candidate) -> Frame:
        """The frame as it is now, which must still be in the loop."""
        frame = self._frames.read(candidate.call)
        require(not candidate.loop or candidate.loop in frame.place.loops)
        return frame


def _candidates(calls: list[Call]) -> list[_Candidate]:
    """Innermost first: those loops end soonest."""
    found = []
    for call in calls:
        function = call.code.function
        if function is not None:
            place = function.place(call.offset, innermost=call is calls[0])
            if place.scans:
                found.append(_Candidate(call, function.name, place, None))
            for loop in reversed(place.loops):
                found.append(_Candidate(call, function.name, place, loop))
    return found


def _agree(before: Progress, after: Progress) -> bool:
    if before.length is None or after.length is None:
        return before.length == after.length
    return abs(before.length - after.length) <= _DRIFT * before.length


def _running(candidate: _Candidate, progress: Progress) -> RunningLoop:
    loop, item = candidate.loop, progress.item
    if loop is None:
        kind, line, last_line = "scan", candidate.place.line, candidate.place.line
    else:
        kind = "while" if isinstance(loop, While) else "for"
        line, last_line = loop.line, loop.last_line
    return RunningLoop(
        candidate.call.code.file,
        line,
        last_line,
        candidate.function,
        kind,
        progress.length,
        progress.position,
        item.type_name if item else None,
        item.digest if item else None,
    )
