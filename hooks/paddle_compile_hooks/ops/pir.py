"""Ops of PIR (Paddle 3.x), which are built in C++.

Each builtin that builds ops is wrapped. Op ids rise by one, so Paddle's id counter tells how many
ops a call made; they are found from the call's results and from the insertion point.
"""

from __future__ import annotations

import contextlib
import re
import types
from time import monotonic_ns as clock
from typing import Any, Iterator

from paddle_compile_hooks import faults, records
from paddle_compile_hooks.hazards import Watch
from paddle_compile_hooks.ops import pir_ids
from paddle_compile_hooks.ops.scopes import Scopes
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.recorder import Context, Recorder
from paddle_compile_hooks.wrappers import Function, around, as_builtin, leave_traceback

PART = "recording ops"

# What builds ops, besides all of `pir.ops`.
CORE_BUILDERS = ("call_vjp", "call_decomp_rule", "call_decomp_vjp")
PIR_BUILDERS = (
    "build_assert_op", "build_if_op", "build_pipe_for_block", "build_pipe_for_pylayer",
    "build_pylayer_op", "build_while_op", "cf_has_elements", "cf_yield", "create_loaded_parameter",
    "append_shadow_output", "append_shadow_outputs", "append_print",
)  # fmt: skip
VALUE_BUILDERS = ("detach", "_clone")
# These build a control-flow op anew, with more operands or results, and erase the old one.
REBUILDERS = (
    ("IfOp", "update_output"), ("WhileOp", "optimize_update"), ("WhileOp", "add_extra_input"),
    ("PyLayerOp", "update_output"), ("PyLayerOp", "update_input"),
)  # fmt: skip

_TENSOR = re.compile(r"[\w.]*(?:tensor|selectedrows)<((?:-?\d+x)*)(\w+)>")
_DTYPES = {"b": "bool", "f": "float", "bf": "bfloat", "i": "int", "u": "uint", "c": "complex"}


class PirOps:
    def __init__(self, recorder: Recorder, framework: Any, libpaddle: Any) -> None:
        self.watch: Watch | None = None
        self._recorder = recorder
        self._libpaddle = libpaddle
        self._pir = libpaddle.pir
        self._value_type = self._pir.Value
        self._counter = _id_counter()
        self._seen: set[int] = set()
        self._highest = 0  # of use only without the counter
        self._blocks: set[int] = set()
        self._scopes = Scopes(framework)
        self._last_block: tuple[Any, int, int] = (None, 0, 0)  # block, its size, its number
        self._unfound: dict[int, tuple[int, int, Context, str]] = {}
        self._to_search: dict[int, Any] = {}

    def install(self, patches: Patches) -> None:
        pir = self._pir
        builders = [*vars(pir.ops).values(), *(vars(pir).get(name) for name in PIR_BUILDERS)]
        builders += [vars(self._libpaddle).get(name) for name in CORE_BUILDERS]
        pairs = {
            id(builder): (builder, as_builtin(self._timed(builder), builder))
            for builder in builders
            if isinstance(builder, types.BuiltinFunctionType)
        }
        patches.set_everywhere(pairs.values())
        for method in vars(pir.Value).values():
            for cell in getattr(method, "__closure__", None) or ():
                if id(cell.cell_contents) in pairs:
                    patches.set_cell(cell, pairs[id(cell.cell_contents)][1])
        for name in VALUE_BUILDERS:
            if hasattr(pir.Value, name):
                patches.set(pir.Value, name, self._timed(getattr(pir.Value, name)))
        for owner, name in REBUILDERS:
            method = getattr(getattr(pir, owner, None), name, None)
            if method is not None:
                rebuilder = around(self._timed(method), PART, self._rebuilding, self._rebuilt)
                patches.set(getattr(pir, owner), name, rebuilder)
        patches.set(pir.Block, "remove_op", around(pir.Block.remove_op, PART, self._removing))
        self._recorder.on_settle.append(self._search_programs)
        self._recorder.on_restart.append(self._restart)

    def block_number(self, block: Any) -> int:
        """Negative, to stay apart from the legacy blocks' numbers. A block has no id of its own."""
        number: int = -block.parent_op.id()
        if number not in self._blocks:
            self._blocks.add(number)
            self._recorder.emit(records.BLOCK, number, -block.program.global_block().parent_op.id())
        return number

    def _timed(self, builder: Function) -> Function:
        """Not `around`: eager mode calls these too, and a whole op takes only 80 µs."""
        counter, record = self._counter, self._record_call

        def timed(*args: Any, **kwargs: Any) -> Any:
            before = counter.value
            start = clock()
            try:
                result = builder(*args, **kwargs)
            except BaseException:
                leave_traceback()
                raise
            if before is None or counter.value != before:
                try:
                    record(before, start, clock() - start, result, args)
                except Exception as fault:
                    faults.report(PART, fault)
            return result

        return timed

    def _record_call(
        self, before: int | None, start: int, spent: int, result: Any, args: Any
    ) -> None:
        if before is None and self._recorder.in_dygraph():
            return
        last = self._counter.value
        context = self._recorder.context()
        if context is None:
            return
        scope = self._scopes.current()
        if before is not None and last == before + 1 and type(result) is self._value_type:
            op = result.get_defining_op()
            if op is not None and op.id() == last and last not in self._seen:
                only = result if op.num_results() == 1 else None
                self._record(op, last, start, spent, context, scope, only)
                return
        found = self._new_ops(self._highest if before is None else before, (result, args[:1]))
        self._highest = max((self._highest, *found))
        expected = () if before is None else range(before + 1, last + 1)
        unfound = [n for n in expected if n not in found and n not in self._seen]
        # One call's time cannot be told apart by op, so its ops share it.
        each = spent // max(len(found) + len(unfound), 1)
        for number in sorted(found):
            self._record(found[number], number, start, each, context, scope)
        if unfound:
            self._unfound.update(dict.fromkeys(unfound, (start, each, context, scope)))
            program = self._pir.get_current_insertion_point().block().program
            self._to_search[id(program)] = program

    def _new_ops(self, floor: int, returned: Any) -> dict[int, Any]:
        pending = list(self._ops_in(returned))
        point = self._pir.get_current_insertion_point()
        if len(point.block()):
            with contextlib.suppress(RuntimeError, ValueError):  # at the start of the block
                pending.append(point.prev())
        found: dict[int, Any] = {}
        while pending:
            op = pending.pop()
            number = op.id()
            if number > floor and number not in found and number not in self._seen:
                found[number] = op
                pending += self._ops_in(op.operands_source())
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

    def _record(
        self,
        op: Any,
        number: int,
        start: int,
        spent: int,
        context: Context,
        scope: str,
        only: Any = None,
    ) -> None:
        recorder, kind, block = self._recorder, op.name(), op.get_parent_block()
        self._seen.add(number)
        size = len(block)
        last_block, last_size, block_number = self._last_block
        # A smaller block at the same address is a new one.
        if block is not last_block or size <= last_size:
            block_number = self.block_number(block)
        self._last_block = (block, size, block_number)
        inputs, outputs, tensors = [], [], []
        for value in op.operands_source():
            inputs.append(value.hash())
        for value in (only,) if only is not None else op.results():
            outputs.append(value.hash())
            text = str(value.type())
            tensor = recorder.tensors.get(text)
            tensors.append(
                recorder.add_tensor(text, *_parse_type(text)) if tensor is None else tensor
            )
        recorder.add_op(
            (number, kind, start, spent, None, block_number, size, *context, scope, inputs, outputs,
             tensors)
        )  # fmt: skip
        if self.watch is not None and kind in self.watch.op_types:
            self.watch.on_op(op)

    def _restart(self) -> None:
        self._blocks.clear()
        self._unfound.clear()
        self._last_block = (None, 0, 0)

    def _rebuilding(self, args: Any, kwargs: Any) -> tuple[Any, int]:
        return args[0], args[0].as_operation().id()

    def _rebuilt(self, state: tuple[Any, int], result: Any, error: BaseException | None) -> None:
        handle, old = state
        if error is None and handle.as_operation().id() != old:
            self._recorder.emit(records.DROPPED, old)

    def _removing(self, args: Any, kwargs: Any) -> None:
        """Backward builds ops as scaffolding, and takes them out again."""
        spans = self._recorder.thread.spans
        if spans and spans[-1].phase == "backward":
            self._recorder.emit(records.DROPPED, args[1].id())

    def _search_programs(self) -> None:
        """Finds the few ops that no result led to. It takes linear time, so it is done seldom."""
        blocks = [program.global_block() for program in self._to_search.values()]
        while blocks and self._unfound:
            for op in blocks.pop().ops:
                blocks += op.blocks()
                if op.id() in self._unfound:
                    self._record(op, op.id(), *self._unfound.pop(op.id()))
        self._unfound.clear()
        self._to_search.clear()


def _id_counter() -> Any:
    """Without the counter, the few ops that no result leads to are missed."""
    try:
        return pir_ids.last_op_id()
    except ValueError:
        return types.SimpleNamespace(value=None)


def _parse_type(text: str) -> tuple[list[int] | None, str | None]:
    """`tensor<4x-1xf32>` → `[4, -1]` and `float32`."""
    match = _TENSOR.fullmatch(text)
    if match is None:
        return None, None
    dtype = re.sub(r"^[a-z]+(?=\d*$)", lambda kind: _DTYPES.get(kind[0], kind[0]), match[2])
    return [int(size) for size in match[1].split("x")[:-1]], dtype
