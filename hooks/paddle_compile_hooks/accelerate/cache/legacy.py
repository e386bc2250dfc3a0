"""A predictor that runs a legacy program, as the cache sees it: that of Paddle 2."""

from __future__ import annotations

from typing import IO, Any

from paddle_compile_hooks.accelerate.cache import Declined
from paddle_compile_hooks.accelerate.cache.native import Start, borrowed
from paddle_compile_hooks.accelerate.wiring import STRING
from paddle_compile_hooks.shared import capabilities

REPLACES = {
    "create_variables": (
        "_ZN6paddle9framework13NaiveExecutor15CreateVariablesERKNS0_11ProgramDescEibPNS0_5ScopeE"
    ),
    "create_op": "_ZN6paddle9framework10OpRegistry8CreateOpERKNS0_6OpDescE",
    "apply_passes": (
        "_ZN6paddle9inference8analysis13IRPassManager5ApplyESt10unique_ptrINS_9framework2ir5GraphE"
        "St14default_deleteIS6_EE"
    ),
    "load_model": f"_ZN6paddle9inference4LoadEPNS_9framework8ExecutorEPNS1_5ScopeERK{STRING}SD_b",
}


def check(config: Any) -> None:
    """Raises `Declined` for a `Config` whose program is not the passes' result."""
    if (
        not capabilities.imported().has_pir
        and capabilities.core().globals()["FLAGS_enable_pir_in_executor"]
    ):
        raise Declined("FLAGS_enable_pir_in_executor is set")
    if not config.ir_optim():
        raise Declined("it has no passes to run (Config.switch_ir_optim)")
    if "graph_viz_pass" in config.pass_builder().all_passes():
        raise Declined("it has Paddle write files of its own (graph_viz_pass)")


def program_of(start: Start, saved: IO[bytes]) -> bytes:
    with borrowed(capabilities.core().ProgramDesc, start.program) as program:
        return bytes(program.serialize_to_string())


def description_of(start: Start) -> Any:
    """Returns what must be equal in a program and in the same program loaded back."""
    return [
        (
            [_with_sorted_attributes(block.op(index)) for index in range(block.op_size())],
            sorted(variable.serialize_to_string() for variable in block.all_vars()),
        )
        for block in _blocks(start)
    ]


def weight_names(start: Start, program: bytes) -> set[str]:
    kinds = capabilities.core().VarDesc.VarType
    return {
        variable.name()
        for block in _blocks(start)
        for variable in block.all_vars()
        if variable.persistable()
        and variable.type() not in (kinds.FEED_MINIBATCH, kinds.FETCH_LIST)
    }


def _with_sorted_attributes(op: Any) -> bytes:
    messages = capabilities.module("paddle.base.proto.framework_pb2")
    copy = capabilities.core().OpDesc()
    copy.copy_from(op)  # the op itself would give what was read, without the defaults that it has
    message = messages.OpDesc.FromString(copy.serialize_to_string())
    message.attrs.sort(key=lambda attribute: attribute.name)
    return bytes(message.SerializeToString())


def _blocks(start: Start) -> list[Any]:
    with borrowed(capabilities.core().ProgramDesc, start.program) as program:
        return [program.block(index) for index in range(program.num_blocks())]
