"""`gpu-arch`: a float16 or bfloat16 matrix product on a GPU that is too old for it."""

from __future__ import annotations

import collections
import functools
import itertools
import sys
from typing import Any, Callable, NamedTuple

from paddle_compile_hooks.record import user_sites
from paddle_compile_hooks.record.hazards.graphs import Graph, Op, Var, graph_of, op_of
from paddle_compile_hooks.record.hazards.reporting import Alert, Reporter, say
from paddle_compile_hooks.record.user_sites import CallSite
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.wrappers import Arguments, Keywords
from paddle_compile_hooks.shared import capabilities

RULE = "gpu-arch"

_NEEDED = {"float16": 5.3, "bfloat16": 8.0}
_PRODUCTS = frozenset(
    dialect + name
    for dialect in ("", "pd_op.")
    for name in (
        *("mul", "matmul", "matmul_v2", "matmul_with_flatten", "bmm", "addmm", "baddbmm"),
        *("fc", "linear_v2", "fused_gemm_epilogue"),
    )
)

# Mixed precision on a legacy Program retypes products that were built in float32.
_AMP = ("paddle.static.amp", "paddle.base.contrib.mixed_precision")
_REWRITES = {
    "fp16_utils": ("rewrite_program", "cast_model_to_fp16"),
    "bf16.amp_utils": ("rewrite_program_bf16", "cast_model_to_bf16"),
}


class Gpu(NamedTuple):
    """The types that it cannot multiply, and how that is known."""

    lacks: frozenset[str]
    description: str

    def refused_operands(self, product: Op) -> list[Var]:
        if product.attribute("op_device") == "cpu":  # built under `device_guard`
            return []
        return [var for var in product.data_inputs()[:1] if var.dtype in self.lacks]


def _gpu_of(capability: float, source: str) -> Gpu:
    lacks = frozenset(dtype for dtype, needed in _NEEDED.items() if capability < needed)
    return Gpu(lacks, f"{source} {capability:.1f}")


def _ask_device(place: Any) -> Gpu | None:
    """Only for an executor on a GPU: asking any sooner would start CUDA before the job does."""
    paddle, core = sys.modules["paddle"], capabilities.core()
    if not isinstance(place, core.CUDAPlace) or getattr(core, "is_compiled_with_rocm", bool)():
        return None
    cuda = getattr(getattr(paddle, "device", None), "cuda", None)
    if hasattr(cuda, "get_device_capability"):
        major, minor = paddle.device.cuda.get_device_capability(place.get_device_id())
        return _gpu_of(float(f"{major}.{minor}"), "the executor's GPU has")
    if core.is_float16_supported(place):
        return None
    return Gpu(frozenset(_NEEDED), "Paddle says that the executor's GPU has less")


class GpuArch:
    """One hazard for each type; its count is the number of products."""

    def __init__(self, reporter: Reporter, capability: float | None) -> None:
        self._reporter = reporter
        self._named = None if capability is None else _gpu_of(capability, "--gpu-arch is")
        self._has_noted = False
        self.op_types = _PRODUCTS if self._named and self._named.lacks else frozenset()

    def install(self, hooks: Hooks) -> None:
        if not self.op_types:
            return
        for module, functions in _REWRITES.items():
            for package, function in itertools.product(_AMP, functions):
                hooks.watch(
                    f"{package}.{module}:{function}", _program_argument, self._after_rewrite
                )

    def check_new_op(self, built: Any) -> None:
        if self._named is None:
            return
        op = op_of(built)
        for operand in self._named.refused_operands(op):
            describe = functools.partial(_describe, self._named, op, operand, user_sites.user_site)
            self._reporter.report(RULE, str(operand.dtype), describe)

    def check_graph(self, graph: Graph, place: Any = None) -> None:
        gpu = self._named or _ask_device(place)
        if gpu is None or not gpu.lacks:
            return
        products = collections.defaultdict(list)
        for op in graph.ops(_PRODUCTS, nested=True):
            for operand in gpu.refused_operands(op):
                products[operand.dtype].append((op, operand))
        for dtype, found in products.items():
            op, operand = found[0]
            describe = functools.partial(_describe, gpu, op, operand, op.site)
            self._reporter.report(RULE, str(dtype), describe, count=len(found))

    def _after_rewrite(self, program: Any, result: Any, error: BaseException | None) -> None:
        if error is not None:
            return
        self.check_graph(graph_of(program))
        may_have_skipped = (
            capabilities.imported().amp_needs_a_gpu
            and not capabilities.core().is_compiled_with_cuda()
        )
        if may_have_skipped and not self._has_noted and not self._reporter.has_reported(RULE):
            self._has_noted = True
            say(
                "note: a CPU build of Paddle leaves products in float32 where it has no other "
                "kernel, so --gpu-arch cannot see what mixed precision would do to them on a GPU."
            )


def _program_argument(args: Arguments, kwargs: Keywords) -> Any:
    return args[0] if args else kwargs.get("program") or kwargs.get("main_prog")


def _describe(gpu: Gpu, op: Op, operand: Var, culprit: Callable[[], CallSite | None]) -> Alert:
    dtype = str(operand.dtype)
    name = repr(operand.name) if operand.name else "a tensor"
    other = "float32" if "float16" in gpu.lacks else "float16 or float32"
    return Alert(
        title=f"A {dtype} matrix product needs a newer GPU",
        evidence=f"{op.type} multiplies {name} of shape {list(operand.shape)} in {dtype}. That "
        f"needs compute capability {_NEEDED[dtype]}, and {gpu.description}. Old builds then fail "
        "with 'CUBLAS: arch mismatch'.",
        advice=f"Compute in {other} (check the mixed-precision settings), or use a newer GPU.",
        culprit=culprit(),
    )
