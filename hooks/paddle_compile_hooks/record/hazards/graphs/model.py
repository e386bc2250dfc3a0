"""What the checks ask of a program, whichever its IR."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Container, Hashable

from paddle_compile_hooks.record import user_sites
from paddle_compile_hooks.record.user_sites import CallSite

_DTYPES = {"FP16": "float16", "BF16": "bfloat16", "FP32": "float32", "FP64": "float64"}


def dtype_name(dtype: Any) -> str:
    """The usual name of a `VarType` or a `DataType`."""
    name = getattr(dtype, "name", None) or str(dtype).rpartition(".")[2]
    return _DTYPES.get(name, name.lower())


class Var(ABC):
    """An operand, as one op sees it."""

    @property
    @abstractmethod
    def key(self) -> Hashable:
        """Equal for two operands that hold the same value."""

    @property
    @abstractmethod
    def name(self) -> str | None:
        """Its name. In PIR only inputs and parameters have one."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Its declared shape, with -1 for a size that is not known. Empty for a non-tensor."""

    @property
    @abstractmethod
    def dtype(self) -> str | None:
        """None for what is no tensor."""

    @property
    def is_sparse(self) -> bool:
        """Whether it holds selected rows of its declared shape."""
        return False

    @property
    def is_persistable(self) -> bool:
        return False

    @property
    def may_be_overwritten(self) -> bool:
        """Whether it may no longer hold what its producer gave it."""
        return False

    @property
    def may_outgrow_its_shape(self) -> bool:
        """Whether the run may give it another shape than the one that was inferred for it."""
        return self.may_be_overwritten

    @abstractmethod
    def producer(self) -> Op | None:
        """None for what comes from outside: a feed, a loader or a parameter."""


class Op(ABC):
    """An op of either IR. In PIR its `type` has the dialect, so one table can hold both."""

    type: str

    @abstractmethod
    def slots(self) -> list[str]:
        """The names of the inputs."""

    @abstractmethod
    def inputs(self, slot: str) -> list[Var]:
        """Empty where the op has no such input."""

    @abstractmethod
    def outputs(self) -> list[Var]: ...

    @abstractmethod
    def attribute(self, name: str, default: Any = None) -> Any:
        """None where a tensor gives the value at run time."""

    def all_inputs(self) -> list[Var]:
        return [var for slot in self.slots() for var in self.inputs(slot)]

    def data_inputs(self) -> list[Var]:
        return [var for slot in ("X", "Input", "x", "input") for var in self.inputs(slot)]

    def stack(self) -> list[CallSite]:
        return user_sites.stored_stack("\n".join(self.attribute("op_callstack") or ()))

    def site(self) -> CallSite | None:
        """The user's line that built the op."""
        return user_sites.user_site_in(self.stack())


class Graph(ABC):
    @abstractmethod
    def ops(self, types: Container[str] | None = None, nested: bool = False) -> list[Op]:
        """The ops of the global block or, with `nested`, also those under control flow."""

    @abstractmethod
    def input(self, name: str) -> Var | None:
        """The variable that a feed of this name fills."""
