"""The view of a PIR program, in which each value has one defining op."""

from __future__ import annotations

from typing import Any, Container, Hashable, Iterator

from paddle_compile_hooks.record.hazards.graphs.model import Graph, Op, Var, dtype_name

_INPUT_OPS = ("pd_op.data", "pd_op.feed")
_NAME_ATTRIBUTES = {"builtin.parameter": "parameter_name", **dict.fromkeys(_INPUT_OPS, "name")}
CONSTANT_OPS = ("pd_op.full", "pd_op.full_int_array")


class PirVar(Var):
    def __init__(self, value: Any) -> None:
        self._value = value
        self._op = value.get_defining_op()  # None for the argument of a loop's body

    @property
    def key(self) -> Hashable:
        return int(self._value.hash())

    @property
    def name(self) -> str | None:
        attribute = None if self._op is None else _NAME_ATTRIBUTES.get(self._op.name())
        return None if attribute is None else str(self._op.attrs()[attribute])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._value.shape) if self._value.is_dense_tensor_type() else ()

    @property
    def dtype(self) -> str | None:
        return dtype_name(self._value.dtype) if self._value.is_dense_tensor_type() else None

    @property
    def may_be_overwritten(self) -> bool:
        return any(op.name().endswith("_") for op in self._value.all_used_ops())  # in-place ops

    def producer(self) -> Op | None:
        op = self._op
        if op is None or op.name() in _NAME_ATTRIBUTES:
            return None
        return PirOp(op.operand_source(0).get_defining_op() if op.name() == "builtin.split" else op)


class PirOp(Op):
    """Sees through the `builtin.combine` and `builtin.split` ops that pack lists of tensors."""

    def __init__(self, op: Any) -> None:
        self.type = op.name()
        self._op = op

    def slots(self) -> list[str]:
        try:
            return list(self._op.get_input_names())
        except ValueError:  # control flow and builtin ops do not name their inputs
            return []

    def inputs(self, slot: str) -> list[Var]:
        slots = self.slots()
        if slot not in slots:
            return []
        value = self._op.operand_source(slots.index(slot))
        if not value.initialized():
            return []
        maker = value.get_defining_op()
        is_list = maker is not None and maker.name() == "builtin.combine"
        return [PirVar(item) for item in (maker.operands_source() if is_list else [value])]

    def outputs(self) -> list[Var]:
        values: list[Any] = []
        for result in self._op.results():
            unpackers = [op for op in result.all_used_ops() if op.name() == "builtin.split"]
            values += unpackers[0].results() if unpackers else [result]
        return [PirVar(value) for value in values]

    def attribute(self, name: str, default: Any = None) -> Any:
        slots = self.slots()
        if name not in slots:
            return self._op.attrs().get(name, default)
        maker = self._op.operand_source(slots.index(name)).get_defining_op()
        is_constant = maker is not None and maker.name() in CONSTANT_OPS
        return maker.attrs()["value"] if is_constant else None


class PirGraph(Graph):
    def __init__(self, program: Any) -> None:
        self._block = program.global_block()
        self._inputs: dict[str | None, Var] | None = None

    def ops(self, types: Container[str] | None = None, nested: bool = False) -> list[Op]:
        ops = _nested_ops(self._block) if nested else self._block.ops
        return [PirOp(op) for op in ops if types is None or op.name() in types]

    def input(self, name: str) -> Var | None:
        if self._inputs is None:
            self._inputs = {var.name: var for op in self.ops(_INPUT_OPS) for var in op.outputs()}
        return self._inputs.get(name)


def _nested_ops(block: Any) -> Iterator[Any]:
    for op in block.ops:
        yield op
        if op.num_regions():
            for inner in op.blocks():
                yield from _nested_ops(inner)
