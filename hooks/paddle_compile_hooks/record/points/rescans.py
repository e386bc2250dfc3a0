"""Counts the calls of accessors whose cost is linear in a block. Counts are free of noise."""

from __future__ import annotations

import functools
import sys
from time import monotonic_ns as clock
from types import CodeType
from typing import Any, Callable

from paddle_compile_hooks.record.graphs import size_of
from paddle_compile_hooks.record.recorder import Recorder
from paddle_compile_hooks.record.user_sites import site_of
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.wrappers import Function, leave_traceback
from paddle_compile_hooks.shared import capabilities, records
from paddle_compile_hooks.shared.hook_table import ACCESSORS, GO_BETWEENS
from paddle_compile_hooks.shared.origins import LIBRARY, TOOL, place_of

SMALL_BLOCK = 64  # ops; scanning fewer is never the trouble

Measure = Callable[[Any], "tuple[int, Any]"]  # an accessor's `self` → its block's size, the block


_MEASURES: dict[str, Measure] = {
    "Block": lambda block: (len(block.ops if hasattr(block, "desc") else block), block),
    "Program": lambda program: (size_of(program), program.global_block()),
    "BlockDesc": lambda desc: (desc.op_size(), desc),
    "ProgramDesc": lambda desc: (desc.block(0).op_size(), desc),
}


class _Tally:
    __slots__ = ("calls", "end", "head", "largest", "resized", "size", "smallest", "spent")

    def __init__(self, head: tuple[int, str, int, int], size: int) -> None:
        self.head = head
        self.calls = self.resized = self.spent = self.end = 0
        self.size = self.smallest = self.largest = size

    def add(self, size: int, start: int, end: int) -> None:
        self.calls += 1
        self.spent += end - start
        self.end = end
        if size != self.size:
            self.resized += 1
            self.size = size
            self.smallest, self.largest = min(self.smallest, size), max(self.largest, size)

    def record(self) -> records.Rescan:
        figures = (self.end, self.calls, self.resized, self.spent, self.smallest, self.largest)
        return records.Rescan(*self.head, *figures)


class Rescans:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._inside = False  # one accessor may call another
        recorder.on_restart.append(self._restart)
        self._restart()

    def install(self, hooks: Hooks, block_numbers: dict[bool, Callable[[Any], int]]) -> None:
        """Hooks each accessor. `block_numbers` numbers an IR's blocks, by whether it is PIR."""
        for target, name, since in ACCESSORS:
            owner, number = target.split(":")[1].split(".")[0], block_numbers.get(".pir:" in target)
            if capabilities.imported().is_among(since) and number is not None:
                number = id if owner.endswith("Desc") else number
                count = functools.partial(self._counted, name, _MEASURES[owner], number)
                hooks.add(f"paddle.{target}", count)

    def _counted(
        self, name: str, measure: Measure, number: Callable[[Any], int], accessor: Function
    ) -> Function:
        recorder = self._recorder

        @functools.wraps(accessor)
        def counting(*args: Any, **kwargs: Any) -> Any:
            counts = not (self._inside or recorder.builder is None or recorder.thread.run)
            self._inside |= counts
            start = clock()
            try:
                result = accessor(*args, **kwargs)
            except BaseException:
                leave_traceback()
                raise
            finally:
                self._inside &= not counts
            if counts:
                try:
                    end = clock()
                    size, block = measure(args[0])
                    if size >= SMALL_BLOCK:
                        self._count(name, number(block), size, start, end)
                except Exception as fault:
                    faults.report("counting rescans", fault)
            return result

        return counting

    def _count(self, name: str, block: int, size: int, start: int, end: int) -> None:
        frame = sys._getframe(2)
        while frame.f_back is not None and _only_relays(frame.f_code):
            frame = frame.f_back
        key = (name, block, frame.f_code.co_filename, frame.f_lineno)
        tally = self._tallies.get(key)
        if tally is None:
            caller = self._recorder.symbols.frame(site_of(frame))
            tally = self._tallies[key] = _Tally((len(self._tallies), name, caller, start), size)
        tally.add(size, start, end)
        self._changed.add(tally)

    def _restart(self) -> None:
        self._tallies: dict[tuple[Any, ...], _Tally] = {}
        self._changed: set[_Tally] = set()
        self._recorder.journal.before_flush.append(self._emit_changed)

    def _emit_changed(self) -> None:
        while self._changed:
            self._recorder.journal.emit(self._changed.pop().record())


def _only_relays(code: CodeType) -> bool:
    """Whether it only passes a call on, as `logging` does with `str(program)`."""
    place = place_of[code.co_filename]
    is_standard = place.origin is LIBRARY and not (place.is_installed or place.is_converted)
    return is_standard or code.co_name in GO_BETWEENS or place.origin is TOOL
