"""`gpu-arch`: a float16 or bfloat16 matrix product on a GPU that is too old for it."""

from __future__ import annotations

import collections
import sys
from typing import Any, NamedTuple

from paddle_compile_hooks.record.graphs import Op, in_both_irs, ops_of, view_of
from paddle_compile_hooks.record.hazards.reporting import Alert, Reporter, say
from paddle_compile_hooks.record.user_sites import CallSite, user_site
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.wrappers import Arguments, Keywords
from paddle_compile_hooks.shared import capabilities

RULE = "gpu-arch"

_NEEDED = {"float16": 5.3, "bfloat16": 8.0}
_PRODUCTS = in_both_irs(
    "mul matmul matmul_v2 matmul_with_flatten bmm addmm baddbmm fc linear_v2 fused_gemm_epilogue"
)
# Mixed precision on a legacy Program retypes products that were built in float32.
_REWRITES = (
    "fp16_utils:{rewrite_program,cast_model_to_fp16}",
    "bf16.amp_utils:{rewrite_program_bf16,cast_model_to_bf16}",
)


class _Gpu(NamedTuple):
    """The types that it cannot multiply, and how that is known."""

    lacks: list[str]
    description: str

    def refused_dtype(self, product: Op) -> str | None:
        is_on_cpu = product.attribute("op_device") == "cpu"  # built under `device_guard`
        operands = [] if is_on_cpu else product.data_inputs()[:1]
        return next((var.dtype for var in operands if var.dtype in self.lacks), None)


def _gpu_of(capability: float, source: str) -> _Gpu:
    lacks = [dtype for dtype, needed in _NEEDED.items() if capability < needed]
    return _Gpu(lacks, f"{source} {capability:.1f}")


def _ask_device(place: Any) -> _Gpu | None:
    """Asks only an executor's GPU, since asking any sooner would start CUDA before the job does."""
    paddle, core = sys.modules["paddle"], capabilities.core()
    if not isinstance(place, core.CUDAPlace) or getattr(core, "is_compiled_with_rocm", bool)():
        return None
    cuda = getattr(getattr(paddle, "device", None), "cuda", None)
    if hasattr(cuda, "get_device_capability"):
        major, minor = paddle.device.cuda.get_device_capability(place.get_device_id())
        return _gpu_of(float(f"{major}.{minor}"), "the executor's GPU has")
    if core.is_float16_supported(place):
        return None
    return _Gpu(list(_NEEDED), "Paddle says that the executor's GPU has less")


class GpuArch:
    """Reports one hazard for each type, whose count is the number of products."""

    def __init__(self, hooks: Hooks, reporter: Reporter, capability: float | None) -> None:
        self._reporter = reporter
        self._named = None if capability is None else _gpu_of(capability, "--gpu-arch is")
        self._has_noted = False
        self.op_types = _PRODUCTS if self._named and self._named.lacks else frozenset()
        for rewrite in _REWRITES if self.op_types else ():
            hooks.after(
                "paddle.{static.amp,base.contrib.mixed_precision}." + rewrite, self._recheck
            )

    def check_new_op(self, built: Any) -> None:
        """Takes a legacy `Operator` or a PIR `Operation` of `op_types` that has just been built."""
        with faults.contained("the gpu-arch check"):
            op = view_of(built)
            if self._named and self._named.refused_dtype(op):
                self._reporter.report(_describe(self._named, op, user_site()))

    def check_program(self, program: Any, place: Any = None) -> None:
        gpu = self._named or _ask_device(place)
        if gpu is None or not gpu.lacks:
            return
        products = collections.defaultdict(list)
        for op in ops_of(program, _PRODUCTS, nested=True):
            products[gpu.refused_dtype(op)].append(op)
        for dtype, ops in products.items():
            if dtype is not None:
                self._reporter.report(_describe(gpu, ops[0], ops[0].site()), count=len(ops))

    def _recheck(self, args: Arguments, kwargs: Keywords, result: Any) -> None:
        self.check_program(args[0] if args else kwargs.get("program") or kwargs.get("main_prog"))
        is_cpu_build = not capabilities.core().is_compiled_with_cuda()
        may_have_skipped = is_cpu_build and capabilities.is_since(capabilities.AMP_NEEDS_A_GPU)
        if may_have_skipped and not self._has_noted and not self._reporter.has_reported(RULE):
            self._has_noted = True
            say(
                "note: a CPU build of Paddle leaves products in float32 where it has no other "
                "kernel, so --gpu-arch cannot see what mixed precision would do to them on a GPU."
            )


def _describe(gpu: _Gpu, product: Op, culprit: CallSite | None) -> Alert:
    operand = product.data_inputs()[0]
    dtype, name = str(operand.dtype), repr(operand.name) if operand.name else "a tensor"
    other = "float32" if "float16" in gpu.lacks else "float16 or float32"
    return Alert(
        RULE,
        dtype,
        title=f"A {dtype} matrix product needs a newer GPU",
        evidence=f"{product.type} multiplies {name} of shape {list(operand.shape)} in {dtype}. "
        f"That needs compute capability {_NEEDED[dtype]}, and {gpu.description}. Old builds then "
        "fail with 'CUBLAS: arch mismatch'.",
        advice=f"Compute in {other} (check the mixed-precision settings), or use a newer GPU.",
        culprit=culprit,
    )
