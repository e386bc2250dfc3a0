"""Ops of PIR (Paddle 3.x), which are built in C++.

Each builtin that builds ops is wrapped. Op ids rise by one, so Paddle's id counter tells how many
ops a call made; they are found from the call's results and from the insertion point.
"""

from __future__ import annotations

import functools
import itertools
import re
import sys
import traceback
import types
from typing import Any, Callable, Iterator, Optional, Sequence, Tuple

from paddle_compile_hooks.record.ops import Scopes, pir_builders, summary
from paddle_compile_hooks.record.ops.pir_builders import PART, TIMED_CODE, timed
from paddle_compile_hooks.record.recorder import Recorder
from paddle_compile_hooks.record.timing import Timing
from paddle_compile_hooks.runtime import faults, pir_ids
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.runtime.wrappers import Function, around
from paddle_compile_hooks.shared import capabilities, records

# These methods build ops too.
VALUE_BUILDERS = ("detach", "_clone")
# These build a control-flow op anew, with more operands or results, and erase the old one.
REBUILDERS = (
    ("IfOp", "update_output"), ("WhileOp", "optimize_update"), ("WhileOp", "add_extra_input"),
    ("PyLayerOp", "update_output"), ("PyLayerOp", "update_input"),
)  # fmt: skip


Making = Tuple[int, int, Optional[int], Optional[int], str]  # start, time, site, span and scope
Form = Tuple[str, Sequence[Optional[int]], int]  # an op's type, its tensors and its attributes

MAX_RECENT_BLOCKS = 16
MAX_FORMS, MAX_FORM_LENGTH = 1000, 2000
SLOW_OP = 200_000  # nanoseconds; a large constant takes many times as long to build
_UNKNOWN = (sys.maxsize, 0)

_TENSOR = re.compile(r"[\w.]*(?:tensor|selectedrows)<((?:-?\d+x)*)(\w+)>")
_DTYPES = {"b": "bool", "f": "float", "bf": "bfloat", "i": "int", "u": "uint", "c": "complex"}


class PirOps:
    def __init__(self, recorder: Recorder, reader: PirReader) -> None:
        self._reader = reader
        self._recorder = recorder
        self._pir = capabilities.module("paddle.base.libpaddle").pir
        self._value_type = self._pir.Value
        try:
            self._counter: Any = pir_ids.last_op_id()
        except ValueError:  # then the few ops that no result leads to are missed
            self._counter = types.SimpleNamespace(value=None)
        self._before_recording = self._counter.value or 0
        self._scopes = Scopes()
        self._seen: set[int] = set()  # a builder may call back into Python, and so into another
        self._highest = 0  # of use only without the counter
        self._unfound: dict[int, Making] = {}
        self._to_search: dict[int, Any] = {}

    def install(self, patches: Patches) -> None:
        pir, listener = self._pir, pir_builders.listener
        patches.set(listener, "on_call", self._record_call)
        patches.set(listener, "eager_ops", self._recorder.eager_ops)
        patches.set(listener, "counter", self._counter)
        if not pir_builders.wrap_builtins(patches):
            patches.set(traceback, "extract_stack", self._counting(traceback.extract_stack))
        for name in VALUE_BUILDERS:
            if hasattr(pir.Value, name):
                # `to_static` converts any method that does not say that it is Paddle's.
                method = getattr(pir.Value, name)
                patches.set(pir.Value, name, functools.wraps(method)(timed(method)))
        for owner, name in REBUILDERS:
            method = getattr(getattr(pir, owner, None), name, None)
            if method is not None:
                rebuilder = around(timed(method), PART, self._rebuilding, self._rebuilt)
                patches.set(getattr(pir, owner), name, rebuilder)
        patches.set(pir.Block, "remove_op", around(pir.Block.remove_op, PART, self._removing))
        self._recorder.deferred.append(self._search_programs)
        self._recorder.on_restart.append(self._unfound.clear)

    def _counting(self, extract_stack: Function) -> Function:
        """Sees the calls of unwrapped builtins: each asks for the stack once it has built ops."""

        @functools.wraps(extract_stack)
        def counting(f: types.FrameType | None = None, limit: int | None = None) -> Any:
            caller = sys._getframe(1)
            if caller.f_code is TIMED_CODE:
                return extract_stack(f, limit)
            if f is None:
                with faults.contained(PART):
                    self._count_untimed()
            return extract_stack(f or caller, limit)

        return counting

    def _count_untimed(self) -> None:
        """Counts such a call's ops. They have the newest ids, with no gap, and no stack yet."""

        def is_new(op: Any, number: int) -> bool:
            is_unseen = number > self._before_recording and number not in self._seen
            return is_unseen and not op.has_attr("op_callstack")

        if self._recorder.in_dygraph() or self._counter.value in self._seen:
            return
        newest = self._last_inserted()
        if newest is None or self._counter.value not in (None, newest.id()):
            return
        found = self._ops_behind(iter([newest]), is_new)
        numbers = list(itertools.takewhile(found.__contains__, range(newest.id(), 0, -1)))
        if numbers and self._recorder.context() is not None:
            self._seen.update(numbers)
            self._recorder.count("untimed_ops", len(numbers))

    def _record_call(
        self, before: int | None, start: int, spent: int, result: Any, args: Any
    ) -> None:
        if before is None and self._recorder.in_dygraph():
            return
        last, context = self._counter.value, self._recorder.context()
        if context is None:
            return
        scope, is_value = self._scopes.current(), type(result) is self._value_type
        newest = result.get_defining_op() if is_value else self._last_inserted()
        if before is not None and last == before + 1 and newest is not None and newest.id() == last:
            if last not in self._seen:
                self._seen.add(last)
                only = (result,) if is_value and newest.num_results() == 1 else None
                self._reader.read(newest, last, (start, spent, *context, scope), only)
            return
        wanted = None if before is None else set(range(before + 1, last + 1)) - self._seen
        leads = self._leads(newest, result, args)
        if wanted is None:
            found = self._ops_behind(leads, lambda op, number: number > self._highest)
            self._highest = max((self._highest, *found))
        else:
            found = self._ops_behind(leads, lambda op, number: number in wanted, len(wanted))
        # One call's time cannot be told apart by op, so its ops share it.
        making = (start, spent // (len(wanted or found) or 1), *context, scope)
        self._seen.update(wanted or found)
        for number in sorted(found):
            self._reader.read(found[number], number, making)
        if wanted and len(found) < len(wanted):
            self._unfound.update(dict.fromkeys(wanted - found.keys(), making))
            program = self._pir.get_current_insertion_point().block().program
            self._to_search[id(program)] = program

    def _last_inserted(self) -> Any:
        point = self._pir.get_current_insertion_point()
        try:
            return point.prev() if len(point.block()) else None
        except (RuntimeError, ValueError):  # at the start of the block
            return None

    def _leads(self, newest: Any, result: Any, args: Any) -> Iterator[Any]:
        """Yields ops from which those of a call may be reached, the likeliest first."""
        yield from filter(None, [newest])
        yield from self._ops_in((result, args[:1]))
        yield from filter(None, [self._last_inserted()])

    def _ops_behind(
        self, leads: Iterator[Any], is_new: Callable[[Any, int], bool], most: int = sys.maxsize
    ) -> dict[int, Any]:
        """Follows operands back through new ops, and stops as soon as `most` are found."""
        found: dict[int, Any] = {}
        trails = [leads]
        while trails and len(found) < most:
            op = next(trails[-1], None)
            if op is None:
                trails.pop()
            else:
                number = op.id()
                if number not in found and is_new(op, number):
                    found[number] = op
                    trails.append(self._ops_in(op.operands_source()[::-1]))
        return found

    def _ops_in(self, thing: Any) -> Iterator[Any]:
        if type(thing) is self._value_type:
            op = thing.get_defining_op() if thing.hash() else None
            if op is not None:
                yield op
        elif isinstance(thing, (list, tuple)):
            for item in thing:
                yield from self._ops_in(item)
        elif hasattr(type(thing), "as_operation"):
            yield thing.as_operation()

    def _rebuilding(self, args: Any, kwargs: Any) -> tuple[Any, int]:
        return args[0], args[0].as_operation().id()

    def _rebuilt(self, state: tuple[Any, int], result: Any, error: BaseException | None) -> None:
        handle, old = state
        if error is None and handle.as_operation().id() != old:
            self._recorder.emit(records.Dropped(old))

    def _removing(self, args: Any, kwargs: Any) -> None:
        """Drops an op that backward has built as scaffolding, and takes out again."""
        spans = self._recorder.thread.spans
        if spans and spans[-1].is_of("backward"):
            self._recorder.emit(records.Dropped(args[1].id()))

    def _search_programs(self) -> None:
        """Finds the few ops that no result led to. It takes linear time, so it is done seldom."""
        blocks = [program.global_block() for program in self._to_search.values()]
        while blocks and self._unfound:
            for op in blocks.pop().ops:
                blocks += op.blocks()
                if op.id() in self._unfound:
                    self._reader.read(op, op.id(), self._unfound.pop(op.id()))
        self._unfound.clear()
        self._to_search.clear()


class PirReader:
    """Copies an op into plain data. Each call into C++ counts: a whole op takes some 60 µs."""

    def __init__(self, recorder: Recorder, timing: Timing | None) -> None:
        self._inference_of = timing.inference_of if timing else None
        self._recorder = recorder
        self._declared: set[int] = set()
        # Block → its size and number. The blocks are never read: C++ may have freed them.
        self._recent: dict[Any, tuple[int, int]] = {}
        self._forms: dict[str, Form] = {}  # by the op's text
        recorder.on_restart += [self._declared.clear, self._recent.clear, self._forms.clear]

    def block_number(self, block: Any) -> int:
        """Numbers a block by its op, negatively, to stay apart from the legacy blocks."""
        number: int = -block.parent_op.id()
        if number not in self._declared:
            self._declared.add(number)
            self._recorder.emit(records.Block(number, -block.program.global_block().parent_op.id()))
        return number

    def read(
        self, op: Any, number: int, making: Making, results: Sequence[Any] | None = None
    ) -> None:
        block = op.get_parent_block()
        size = len(block)
        last_size, block_number = self._recent.get(block, _UNKNOWN)
        if size < last_size:  # a smaller block at the same address is a new one
            block_number = self.block_number(block)
            if len(self._recent) > MAX_RECENT_BLOCKS:
                self._recent.clear()
        self._recent[block] = (size, block_number)
        results = results or op.results()
        inputs = [value.hash() for value in op.operands_source()]
        outputs = [value.hash() for value in results]
        start, spent, site, span, scope = making
        # Printing is several times quicker than asking for the attributes. Most texts recur.
        text = _large_constant(op) if spent > SLOW_OP and op.has_attr("values") else None
        printed = text or ("" if op.num_regions() else str(op))
        kind, tensors, attributes = self._forms.get(printed) or self._form(op, printed, results)
        inferring = (self._inference_of(number) or None) if self._inference_of else None
        row = records.Op(
            number, kind, start, spent, inferring, block_number, size, site, span, scope, inputs,
            outputs, tensors, attributes,
        )  # fmt: skip
        self._recorder.add_op(row, op)

    def _form(self, op: Any, printed: str, results: Sequence[Any]) -> Form:
        recorder = self._recorder
        tensors: list[int | None] = []
        for value in results:
            text = str(value.type())
            tensor = recorder.tensors.get(text)
            tensors.append(recorder.add_tensor(text, *_parse(text)) if tensor is None else tensor)
        attributes = recorder.attributes(printed.partition(" {")[2].rpartition("} :")[0])
        form = (op.name(), tensors, attributes)
        if len(self._forms) > MAX_FORMS:
            self._forms.clear()
        if 0 < len(printed) < MAX_FORM_LENGTH:
            self._forms[printed] = form
        return form


def _large_constant(op: Any) -> str | None:
    """Returns a constant's attributes as Paddle would print them, if it has too many numbers."""
    attributes = op.attrs()
    values = summary(attributes["values"])
    if not isinstance(values, str):
        return None
    return f" {{dtype:{attributes['dtype']},shape:{attributes['shape']},values:{values}}} :"


def _parse(text: str) -> tuple[list[int] | None, str | None]:
    """Returns `[4, -1]` and `float32` for `tensor<4x-1xf32>`."""
    match = _TENSOR.fullmatch(text)
    if match is None:
        return None, None
    dtype = re.sub(r"^[a-z]+(?=\d*$)", lambda kind: _DTYPES.get(kind[0], kind[0]), match[2])
    return [int(size) for size in match[1].split("x")[:-1]], dtype
