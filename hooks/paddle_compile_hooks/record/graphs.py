"""One read-only view of the ops of a legacy Program and of a PIR one.

A view holds Paddle's own objects, which are unsafe once the program changes or dies. So it lives
for one check, and only plain data is kept from it.
"""

from __future__ import annotations

import bisect
from abc import ABC, abstractmethod
from typing import Any, Container, Hashable, Iterable, Iterator

from paddle_compile_hooks.record import user_sites
from paddle_compile_hooks.record.user_sites import CallSite

TENSOR_KINDS = ("LOD_TENSOR", "DENSE_TENSOR", "SELECTED_ROWS")
CONSTANT_OPS = ("pd_op.full", "pd_op.full_int_array")

_DTYPES = {"FP16": "float16", "BF16": "bfloat16", "FP32": "float32", "FP64": "float64"}
_INPUT_OPS = ("feed", "read", "pd_op.data", "pd_op.feed")
_NAME_ATTRIBUTES = {"builtin.parameter": "parameter_name", **dict.fromkeys(_INPUT_OPS, "name")}
# Their outputs are declared as in one branch or one iteration of a loop, or as the user says.
_UNINFERRED_OPS = ("while", "conditional_block", "recurrent", "read_from_array", "py_func")


class Var(ABC):
    """An operand, as one op sees it. One that is no tensor has no shape and no dtype."""

    name: str | None  # in PIR only inputs and parameters have one
    shape: tuple[int, ...] = ()  # as declared, with -1 for a size that is not known
    dtype: str | None = None
    is_sparse = False  # it holds selected rows of its declared shape
    is_persistable = False

    @abstractmethod
    def key(self) -> Hashable:
        """Returns what is equal for two operands that hold the same value."""

    @abstractmethod
    def producer(self) -> Op | None:
        """Returns None for what comes from outside: a feed, a loader or a parameter."""

    def may_be_overwritten(self) -> bool:
        """Tells whether it may no longer hold what its producer gave it."""
        return False

    def may_outgrow_its_shape(self) -> bool:
        """Tells whether the run may give it another shape than the one that was inferred."""
        return self.may_be_overwritten()


class Op(ABC):
    """An op of either IR. In PIR its `type` has the dialect, so one table can hold both."""

    type: str

    @abstractmethod
    def slots(self) -> list[str]:
        """Returns the names of the inputs."""

    @abstractmethod
    def inputs(self, slot: str) -> list[Var]:
        """Returns nothing where the op has no such input."""

    @abstractmethod
    def outputs(self) -> list[Var]: ...

    @abstractmethod
    def attribute(self, name: str, default: Any = None) -> Any:
        """Returns None where a tensor gives the value at run time."""

    def all_inputs(self) -> list[Var]:
        return [var for slot in self.slots() for var in self.inputs(slot)]

    def data_inputs(self) -> list[Var]:
        return [var for slot in ("X", "Input", "x", "input") for var in self.inputs(slot)]

    def stack(self) -> list[CallSite]:
        return user_sites.stored_stack("\n".join(self.attribute("op_callstack") or ()))

    def site(self) -> CallSite | None:
        """Returns the user's line that built the op."""
        return user_sites.user_site_in(self.stack())


def ops_of(program: Any, types: Container[str] | None = None, nested: bool = False) -> list[Op]:
    """Returns the ops of the global block or, with `nested`, also those under control flow."""
    if hasattr(program, "desc"):
        blocks = map(_LegacyBlock, program.blocks[: None if nested else 1])
        return [op for block in blocks for op in block.ops(types)]
    ops = _nested_ops(program.global_block()) if nested else program.global_block().ops
    return [_PirOp(op) for op in ops if types is None or op.name() in types]


def inputs_of(program: Any, names: Iterable[str]) -> list[Var]:
    """Returns the variables that feeds of these names fill."""
    if hasattr(program, "desc"):
        return [_LegacyVar(_LegacyBlock(program.blocks[0]), str(name), 0) for name in names]
    inputs = {var.name: var for op in ops_of(program, _INPUT_OPS) for var in op.outputs()}
    return [inputs[name] for name in names if name in inputs]


def view_of(op: Any) -> Op:
    """Returns a view of the op that was built last."""
    if hasattr(op, "desc"):
        return _LegacyOp(_LegacyBlock(op.block), op.desc, len(op.block.ops))
    return _PirOp(op)


def size_of(program: Any, nested: bool = False) -> int:
    """Returns how many ops the global block has or, with `nested`, all blocks."""
    if hasattr(program, "desc"):
        blocks = program.blocks  # each step asks, so the usual case makes no generator
        return sum(len(block.ops) for block in blocks) if nested else len(blocks[0].ops)
    if nested and hasattr(program, "num_ops"):
        return int(program.num_ops())
    block = program.global_block()
    # PIR builds `ops` anew for each reader, but its early releases have nothing better.
    return len(block if hasattr(block, "__len__") else block.ops)


def dtype_name(dtype: Any) -> str:
    """Returns the usual name of a `VarType` or a `DataType`."""
    name = getattr(dtype, "name", None) or str(dtype).rpartition(".")[2]
    return _DTYPES.get(name, name.lower())


def in_both_irs(names: str) -> frozenset[str]:
    """Returns the types of these ops, with the `2` of a legacy op that replaced an older one."""
    forms = ("{}", "{}2", "pd_op.{}")
    return frozenset(form.format(name) for name in names.split() for form in forms)


# A legacy Program, in which ops name their operands and may overwrite them


class _LegacyBlock:
    """Reads the descs, since the Python wrappers miss edits that were made in C++."""

    def __init__(self, block: Any) -> None:
        self.desc = block.desc
        self._writers: dict[str, list[int]] | None = None
        self._first_uninferred: int | None = None

    def ops(self, types: Container[str] | None) -> list[_LegacyOp]:
        descs = enumerate(map(self.desc.op, range(self.desc.op_size())))
        return [_LegacyOp(self, op, i) for i, op in descs if types is None or op.type() in types]

    def writers(self, name: str) -> list[int]:
        if self._writers is None:
            self._writers = {}
            for index in range(self.desc.op_size()):
                for output in self.desc.op(index).output_arg_names():
                    self._writers.setdefault(output, []).append(index)
        return self._writers.get(name, [])

    def first_uninferred(self) -> int:
        """Returns the index of the op from which on declared shapes may be wrong."""
        if self._first_uninferred is None:
            indices = (op.index for op in self.ops(_UNINFERRED_OPS))
            self._first_uninferred = next(indices, self.desc.op_size())
        return self._first_uninferred


class _LegacyVar(Var):
    name: str

    def __init__(self, block: _LegacyBlock, name: str, read_at: int) -> None:
        self.name, self._block, self._read_at = name, block, read_at
        desc = block.desc.find_var_recursive(name.encode())
        kind = "" if desc is None else str(desc.type())
        if kind.endswith(TENSOR_KINDS):
            self.shape, self.dtype = tuple(desc.shape()), dtype_name(desc.dtype())
            self.is_sparse, self.is_persistable = kind.endswith("SELECTED_ROWS"), desc.persistable()

    def key(self) -> Hashable:
        return self.name, self._last_writer()

    def producer(self) -> Op | None:
        index = self._last_writer()
        if index is None:
            return None
        op = _LegacyOp(self._block, self._block.desc.op(index), index)
        return None if op.type in _INPUT_OPS else op

    def may_outgrow_its_shape(self) -> bool:
        writers = self._block.writers(self.name)  # a name has one shape, however many there are
        return len(writers) > 1 or any(i >= self._block.first_uninferred() for i in writers)

    def _last_writer(self) -> int | None:
        writers = self._block.writers(self.name)
        position = bisect.bisect_left(writers, self._read_at)
        return writers[position - 1] if position else None


class _LegacyOp(Op):
    def __init__(self, block: _LegacyBlock, desc: Any, index: int) -> None:
        self.type, self.index = desc.type(), index
        self._block, self._desc = block, desc

    def slots(self) -> list[str]:
        return list(self._desc.input_names())

    def inputs(self, slot: str) -> list[Var]:
        names = self._desc.input(slot) if slot in self._desc.input_names() else []
        return [_LegacyVar(self._block, name, self.index) for name in names]

    def outputs(self) -> list[Var]:
        names = self._desc.output_arg_names()
        return [_LegacyVar(self._block, name, self.index + 1) for name in names]

    def attribute(self, name: str, default: Any = None) -> Any:
        # An input such as `Axis` or `StartsTensorList` overrides the attribute of its name.
        if any(slot.lower().startswith(name) and self._desc.input(slot) for slot in self.slots()):
            return None
        return self._desc.attr(name) if self._desc.has_attr(name) else default


# PIR, in which each value has one defining op


class _PirVar(Var):
    def __init__(self, value: Any) -> None:
        self._value = value
        self._op = value.get_defining_op()  # None for the argument of a loop's body
        attribute = None if self._op is None else _NAME_ATTRIBUTES.get(self._op.name())
        self.name = attribute and str(self._op.attrs()[attribute])
        if value.is_dense_tensor_type():
            self.shape, self.dtype = tuple(value.shape), dtype_name(value.dtype)

    def key(self) -> Hashable:
        return int(self._value.hash())

    def producer(self) -> Op | None:
        op = self._op
        if op is None or self.name is not None:
            return None
        is_unpacked = op.name() == "builtin.split"
        return _PirOp(op.operand_source(0).get_defining_op() if is_unpacked else op)

    def may_be_overwritten(self) -> bool:
        return any(op.name().endswith("_") for op in self._value.all_used_ops())  # in-place ops


class _PirOp(Op):
    """Sees through the `builtin.combine` and `builtin.split` ops that pack lists of tensors."""

    def __init__(self, op: Any) -> None:
        self.type, self._op = op.name(), op

    def slots(self) -> list[str]:
        try:
            return list(self._op.get_input_names())
        except ValueError:  # control flow and builtin ops do not name their inputs
            return []

    def inputs(self, slot: str) -> list[Var]:
        slots = self.slots()
        value = self._op.operand_source(slots.index(slot)) if slot in slots else None
        if value is None or not value.initialized():
            return []
        maker = value.get_defining_op()
        is_list = maker is not None and maker.name() == "builtin.combine"
        return [_PirVar(item) for item in (maker.operands_source() if is_list else [value])]

    def outputs(self) -> list[Var]:
        values: list[Any] = []
        for result in self._op.results():
            unpackers = [op for op in result.all_used_ops() if op.name() == "builtin.split"]
            values += unpackers[0].results() if unpackers else [result]
        return [_PirVar(value) for value in values]

    def attribute(self, name: str, default: Any = None) -> Any:
        slots = self.slots()
        if name not in slots:
            return self._op.attrs().get(name, default)
        maker = self._op.operand_source(slots.index(name)).get_defining_op()
        is_constant = maker is not None and maker.name() in CONSTANT_OPS
        return maker.attrs()["value"] if is_constant else None


def _nested_ops(block: Any) -> Iterator[Any]:
    for op in block.ops:
        yield op
        if op.num_regions():
            for inner in op.blocks():
                yield from _nested_ops(inner)
