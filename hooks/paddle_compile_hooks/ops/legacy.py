"""Ops of the legacy Program (Paddle 1.x and 2.x).

Every op begins as a desc that a `BlockDesc` creates, and ends wrapped in an `Operator`: at once in
the forward pass, but in backward only after it has been filled in and renamed. So the first is
where an op's time starts, and the second is where it is read. Copies never pass the first.
"""

from __future__ import annotations

import itertools
import weakref
from time import monotonic_ns as clock
from typing import Any

from paddle_compile_hooks import records
from paddle_compile_hooks.hazards import Watch
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.recorder import Context, Recorder
from paddle_compile_hooks.wrappers import Arguments, Keywords, around

PART = "recording ops"
MAX_SNAPSHOTS = 4  # of one block; a job that rewrites it on every step would fill the disk

_TENSOR_KINDS = ("LOD_TENSOR", "DENSE_TENSOR", "SELECTED_ROWS")
_DTYPES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}


class _Draft:
    """An op whose desc exists, and which no `Operator` wraps yet."""

    __slots__ = ("appended", "block_size", "context", "desc", "inferring", "spent", "start")

    def __init__(self, context: Context, appended: bool, block_size: int) -> None:
        self.context = context
        self.appended = appended
        self.block_size = block_size
        self.desc: Any = None  # held, never read: it keeps the wrapper's id from being reused
        self.spent = self.inferring = 0
        self.start = clock()


class _BlockNotes:
    def __init__(self, number: int) -> None:
        self.number = number
        self.op_numbers: dict[int, int] = {}  # by the id of the `Operator`
        self.rewired = False
        self.snapshots = 0


class LegacyOps:
    def __init__(self, recorder: Recorder, framework: Any, first_number: int) -> None:
        self.watch: Watch | None = None
        self._recorder = recorder
        self._framework = framework
        self._op_numbers = itertools.count(first_number)
        self._drafts: dict[int, _Draft] = {}
        self._blocks: weakref.WeakKeyDictionary[Any, _BlockNotes] = weakref.WeakKeyDictionary()
        kinds = framework.core.VarDesc.VarType
        self._tensor_kinds = {int(getattr(kinds, k)) for k in _TENSOR_KINDS if hasattr(kinds, k)}
        self._dtype_names = {int(kind): name.lower() for name, kind in kinds.__members__.items()}

    def install(self, patches: Patches) -> None:
        def hook(owner: Any, name: str, enter: Any, leave: Any) -> None:
            patches.set(owner, name, around(getattr(owner, name), PART, enter, leave))

        core = self._framework.core
        hook(core.BlockDesc, "append_op", self._appending, self._created)
        hook(core.BlockDesc, "_insert_op", self._inserting, self._created)
        hook(core.BlockDesc, "_prepend_op", self._inserting, self._created)
        hook(core.OpDesc, "infer_var_type", self._working_on, self._worked)
        hook(core.OpDesc, "infer_shape", self._working_on, self._inferred)
        hook(self._framework.Operator, "__init__", self._wrapping, self._wrapped)
        self._recorder.on_settle.append(self._settle)
        self._recorder.on_restart += [self._blocks.clear, self._drafts.clear]

    def block_number(self, block: Any) -> int:
        return self._notes(block).number

    def _appending(self, args: Arguments, kwargs: Keywords) -> _Draft | None:
        context = self._recorder.context()
        return None if context is None else _Draft(context, True, args[0].op_size() + 1)

    def _inserting(self, args: Arguments, kwargs: Keywords) -> _Draft | None:
        draft = self._appending(args, kwargs)
        if draft is not None:
            draft.appended = False
        return draft

    def _created(self, draft: _Draft, desc: Any, error: BaseException | None) -> None:
        if error is None:
            draft.desc, draft.spent = desc, clock() - draft.start
            self._drafts[id(desc)] = draft

    def _working_on(self, args: Arguments, kwargs: Keywords) -> tuple[_Draft, int] | None:
        draft = self._drafts.get(id(args[0]))
        return None if draft is None else (draft, clock())

    def _worked(self, state: tuple[_Draft, int], result: Any, error: object) -> None:
        draft, start = state
        draft.spent += clock() - start

    def _inferred(self, state: tuple[_Draft, int], result: Any, error: object) -> None:
        draft, start = state
        elapsed = clock() - start
        draft.spent += elapsed
        draft.inferring += elapsed

    def _wrapping(self, args: Arguments, kwargs: Keywords) -> tuple[Any, _Draft, int] | None:
        draft = self._drafts.get(id(args[2] if len(args) > 2 else kwargs.get("desc")))
        return None if draft is None else (args[0], draft, clock() - draft.spent)

    def _wrapped(self, state: tuple[Any, _Draft, int], result: Any, error: object) -> None:
        op, draft, origin = state
        build = clock() - origin
        self._drafts.pop(id(draft.desc), None)
        if error is not None:
            return
        desc, notes = op.desc, self._notes(op.block)
        number = notes.op_numbers[id(op)] = next(self._op_numbers)
        site, span = draft.context
        spans = self._recorder.thread.spans
        notes.rewired |= not draft.appended or (bool(spans) and spans[-1].phase == "rewrite")
        kind, outputs = desc.type(), desc.output_arg_names()
        scope = desc.attr("op_namescope") if desc.has_attr("op_namescope") else ""
        tensors = [self._tensor(op.block.desc, name) for name in outputs]
        self._recorder.add_op(
            (number, kind, draft.start, build, draft.inferring, notes.number, draft.block_size,
             site, span, scope, desc.input_arg_names(), outputs, tensors)
        )  # fmt: skip
        if self.watch is not None and kind in self.watch.op_types:
            self.watch.on_op(op)

    def _notes(self, block: Any) -> _BlockNotes:
        notes = self._blocks.get(block)
        if notes is None:
            notes = self._blocks[block] = _BlockNotes(self._recorder.new_number())
            program = self._notes(block.program.global_block()) if block.idx else notes
            self._recorder.emit(records.BLOCK, notes.number, program.number)
        return notes

    def _tensor(self, block_desc: Any, name: str) -> int | None:
        variable = block_desc.find_var_recursive(name.encode())
        if variable is None or int(variable.type()) not in self._tensor_kinds:
            return None
        return self._recorder.tensor((*variable.shape(), int(variable.dtype())), self._parse)

    def _parse(self, key: tuple[int, ...]) -> tuple[tuple[int, ...], str]:
        name = self._dtype_names[key[-1]]
        return key[:-1], _DTYPES.get(name, name)

    def _settle(self) -> None:
        """Reads order and operands again where a pass has inserted ops among the others."""
        self._drafts.clear()
        for block, notes in list(self._blocks.items()):
            if not notes.rewired or notes.snapshots >= MAX_SNAPSHOTS:
                continue
            notes.rewired = False
            notes.snapshots += 1
            # `block.ops` may hold descs that C++ has freed, so only the block's own are read.
            numbers = {id(op.desc): notes.op_numbers.get(id(op)) for op in block.ops}
            descs = map(block.desc.op, range(block.desc.op_size()))
            rows = [
                (numbers[id(desc)], desc.input_arg_names(), desc.output_arg_names())
                for desc in descs
                if numbers.get(id(desc)) is not None
            ]
            self._recorder.emit(records.REWIRED, notes.number, rows)
