"""The view of a legacy Program, in which ops name their operands and may overwrite them."""

from __future__ import annotations

import bisect
from typing import Any, Container, Hashable

from paddle_compile_hooks.record.hazards.graphs.model import Graph, Op, Var, dtype_name

TENSOR_KINDS = ("LOD_TENSOR", "DENSE_TENSOR", "SELECTED_ROWS")
_INPUT_OPS = ("feed", "read")
# Their outputs are declared as in one branch or one iteration of a loop, or as the user says.
_UNINFERRED_OPS = ("while", "conditional_block", "recurrent", "read_from_array", "py_func")


class LegacyBlock:
    """Reads the descs: the Python wrappers miss edits that were made in C++."""

    def __init__(self, block: Any) -> None:
        self.desc = block.desc
        self._writers: dict[str, list[int]] | None = None
        self._first_uninferred: int | None = None

    def ops(self, types: Container[str] | None = None) -> list[Op]:
        descs = enumerate(map(self.desc.op, range(self.desc.op_size())))
        return [LegacyOp(self, op, i) for i, op in descs if types is None or op.type() in types]

    def writers(self, name: str) -> list[int]:
        if self._writers is None:
            self._writers = {}
            for index in range(self.desc.op_size()):
                for output in self.desc.op(index).output_arg_names():
                    self._writers.setdefault(output, []).append(index)
        return self._writers.get(name, [])

    def last_writer(self, name: str, before: int) -> int | None:
        """The index of the op whose output the op at `before` reads under this name."""
        writers = self.writers(name)
        position = bisect.bisect_left(writers, before)
        return writers[position - 1] if position else None

    def first_uninferred(self) -> int:
        """The index of the op from which on declared shapes may be wrong."""
        if self._first_uninferred is None:
            size = self.desc.op_size()
            found = (i for i in range(size) if self.desc.op(i).type() in _UNINFERRED_OPS)
            self._first_uninferred = next(found, size)
        return self._first_uninferred


class LegacyVar(Var):
    def __init__(self, block: LegacyBlock, name: str, read_at: int) -> None:
        self._block = block
        self._name = name
        self._read_at = read_at
        self._desc = block.desc.find_var_recursive(name.encode())
        self._kind = "" if self._desc is None else str(self._desc.type())

    @property
    def key(self) -> Hashable:
        return self._name, self._block.last_writer(self._name, self._read_at)

    @property
    def name(self) -> str:
        return self._name

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._desc.shape()) if self._kind.endswith(TENSOR_KINDS) else ()

    @property
    def dtype(self) -> str | None:
        return dtype_name(self._desc.dtype()) if self._kind.endswith(TENSOR_KINDS) else None

    @property
    def is_sparse(self) -> bool:
        return self._kind.endswith("SELECTED_ROWS")

    @property
    def is_persistable(self) -> bool:
        return self._desc is not None and self._desc.persistable()

    @property
    def may_outgrow_its_shape(self) -> bool:
        """A name has one declared shape, however many ops write to it."""
        writers = self._block.writers(self._name)
        return len(writers) > 1 or any(i >= self._block.first_uninferred() for i in writers)

    def producer(self) -> Op | None:
        index = self._block.last_writer(self._name, self._read_at)
        if index is None:
            return None
        op = LegacyOp(self._block, self._block.desc.op(index), index)
        return None if op.type in _INPUT_OPS else op


class LegacyOp(Op):
    def __init__(self, block: LegacyBlock, desc: Any, index: int) -> None:
        self.type = desc.type()
        self._block = block
        self._desc = desc
        self._index = index

    def slots(self) -> list[str]:
        return list(self._desc.input_names())

    def inputs(self, slot: str) -> list[Var]:
        names = self._desc.input(slot) if slot in self._desc.input_names() else []
        return [LegacyVar(self._block, name, self._index) for name in names]

    def outputs(self) -> list[Var]:
        names = self._desc.output_arg_names()
        return [LegacyVar(self._block, name, self._index + 1) for name in names]

    def attribute(self, name: str, default: Any = None) -> Any:
        # An input such as `Axis` or `StartsTensorList` overrides the attribute of its name.
        if any(slot.lower().startswith(name) and self._desc.input(slot) for slot in self.slots()):
            return None
        return self._desc.attr(name) if self._desc.has_attr(name) else default


class LegacyGraph(Graph):
    def __init__(self, program: Any) -> None:
        self._blocks = [LegacyBlock(block) for block in program.blocks]

    def ops(self, types: Container[str] | None = None, nested: bool = False) -> list[Op]:
        return [op for block in self._blocks[: None if nested else 1] for op in block.ops(types)]

    def input(self, name: str) -> Var | None:
        var = LegacyVar(self._blocks[0], name, 0)
        return None if var.dtype is None else var
