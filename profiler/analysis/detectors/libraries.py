"""What native stacks add to any finding: the function that holds its time, and whose that is."""

from __future__ import annotations

import dataclasses
import re
from typing import NamedTuple

from profiler.analysis import wording
from profiler.analysis.detectors.advice import UNKNOWN_ADVICE, with_known_stall
from profiler.analysis.detectors.startup import INPUT_ADVICE, ONLY_ONE_ADVICE
from profiler.analysis.findings import HAZARD, Finding
from profiler.analysis.paddle_facts import KERNEL, MATH_LIBRARY, PADDLES_LIBRARY
from profiler.analysis.stacks.native import NAMELESS, NativeCalls
from profiler.analysis.time.intervals import seconds_in
from profiler.capture.model import CPP, Frame, Process, Stack

MOST = 0.5
NOTABLE = 0.25
LAST_CALLS = 3
COVERED_FOR_TITLE = 1 / 3  # of a finding; less may be only one of its parts

_OF_FIRST_RUNS = "first-step", "first-run"


class Library(NamedTuple):
    """A library that prepares code while the job waits. docs/findings.md gives each source."""

    frames: str  # a pattern for a native frame's `library:function`
    work: str
    cure: str


# One may call another, so the first row that fits counts.
LIBRARIES = (
    Library(
        r"^libnvidia-ptxjitcompiler",
        "the GPU driver's compiling of PTX",
        "This Paddle, or a library of it, has no machine code for this GPU: install a build for a"
        " newer CUDA. Until then `export CUDA_CACHE_MAXSIZE=4294967296`, and in a container keep "
        "`~/.nv/ComputeCache` on a volume, so that only one launch compiles.",
    ),
    Library(
        r"^libnvinfer",
        "TensorRT, which is slow to build an engine",
        "Build the engine once and keep it: give `config.enable_tensorrt_engine` the argument "
        "`use_static=True`. With `paddle.tensorrt.convert`, set `save_model_dir` and load that "
        "model.",
    ),
    Library(
        r"^libcinn|:cinn::(?!runtime)",
        "CINN's compiling of kernels",
        "Pass `backend=None` to `to_static`, or leave out `config.enable_cinn()`; check what that"
        " does to the speed of each step.",
    ),
    Library(
        r":cudnnFind\w+Algorithm",
        "cuDNN's search for the fastest algorithm",
        "It searches again for each new shape. Keep the shapes fixed, or `export "
        "FLAGS_cudnn_exhaustive_search=0`; check what that does to the speed of each step.",
    ),
    Library(
        r"^libacl_op_compiler",
        "the Ascend NPU's compiling of ops",
        "`export FLAGS_npu_jit_compile=0` turns that off.",
    ),
    Library(
        r"^lib(nvrtc|nvJitLink)",
        "NVIDIA's compiling of kernels at run time",
        "Have the code that asks for it keep the compiled kernels in a file, and load that.",
    ),
    Library(
        r":dnnl_primitive_create",
        "oneDNN's generating of code",
        "It does so for each new shape, and keeps the code only in memory. Keep the shapes few "
        "and the process running.",
    ),
)

OTHERS_ADVICE = "The time goes in {}, not in Paddle. See its documents, or report it to its makers."


def with_native_calls(finding: Finding, process: Process) -> Finding:
    """Adds the chain of native calls. The advice then follows from where that ends."""
    calls = NativeCalls(finding.slices)
    holders = calls.holders()
    if not holders or finding.kind == HAZARD:
        return finding
    (chain, share), *others = holders.items()
    stage = finding.culprit if finding.culprit and finding.culprit.file == CPP else None
    parts = [f"{share:.0%} of them are in {_chain_in_words(chain, stage)}"]
    parts += [f"{part:.0%} in {_short(other[-1])}" for other, part in others]
    facts = [f"Native stacks cover {wording.duration(calls.seconds)}: {wording.listed(parts)}."]
    holder, advice = chain[-1], finding.advice
    mostly = _short(holder) if share >= MOST else None

    shares = ((library, calls.share(library.frames)) for library in LIBRARIES)
    library, its_share = next((each for each in shares if each[1] >= NOTABLE), (None, 0.0))
    is_paddles = re.match(PADDLES_LIBRARY, holder.file)
    blames_paddle = stage or finding.rule in _OF_FIRST_RUNS
    if library is not None:
        facts.append(f"{its_share:.0%} are in {library.work}.")
        mostly = library.work if its_share >= MOST else mostly
        is_all = its_share >= MOST and not finding.fix
        advice = library.cure if is_all else f"{advice} {library.cure}"
    elif calls.share(KERNEL) >= MOST and (is_paddles or re.match(MATH_LIBRARY, holder.file)):
        if finding.rule in _OF_FIRST_RUNS:
            mostly = "kernels"
            facts.append("Most are in kernels, so this is computing, not compiling.")
            is_settled = finding.rule == "first-step" and advice != ONLY_ONE_ADVICE
            advice = advice if is_settled else INPUT_ADVICE
    elif blames_paddle and not is_paddles and not finding.fix:
        advice = OTHERS_ADVICE.format(holder.file)
    elif finding.rule == "first-step":
        advice = UNKNOWN_ADVICE

    is_covered = calls.seconds >= COVERED_FOR_TITLE * seconds_in(finding.slices)
    finding = dataclasses.replace(
        finding,
        title=f"{finding.title}, mostly in {mostly}" if mostly and is_covered else finding.title,
        evidence=" ".join([finding.evidence, *facts]).strip(),
        advice=advice,
    )
    # With no C++ layer, a traced model's compiling is a part of its first step.
    is_open = finding.rule == "first-step"
    return with_known_stall(finding, process, is_proved=False) if is_open else finding


def _chain_in_words(chain: Stack, stage: Frame | None) -> str:
    """Returns the stage, the kernel, the last calls, and the last function in each library."""
    words = [stage.function] if stage else []
    for depth, (frame, callee) in enumerate(zip(chain, (*chain[1:], None))):
        if (callee is None or callee.file != frame.file) and frame.function != NAMELESS:
            words.append(f"{_short(frame)} ({frame.file})")
        elif depth >= len(chain) - LAST_CALLS or frame.function.endswith("Kernel"):
            words.append(_short(frame))
        elif words[-1:] != ["…"]:
            words.append("…")
    return " → ".join(words)


def _short(frame: Frame) -> str:
    """Returns a function's name with its class or last namespace, or else its library's name."""
    return frame.file if frame.function == NAMELESS else "::".join(frame.function.split("::")[-2:])
