"""Names the cause of a failure, or what to try where the evidence does not settle it."""

from __future__ import annotations

import re
from typing import Iterable, Iterator, NamedTuple

from paddle_compile_hooks.shared.capabilities import BRPC_DEFAULT_LIMIT_BYTES, GRPC_LIMIT_BYTES
from profiler.analysis.wording import counted, size
from profiler.failures.failure import Failure
from profiler.failures.known import (
    AFTER_ASSERTION,
    GPU_FAULT,
    KNOWN_FAILURES,
    NO_DATA,
    PREDICTOR_CALL,
    KnownFailure,
    without_pass,
)

LOOKUP = re.compile(
    r"lookup_?table|embedding|(?<!all)(?<!all_)gather|TableProjection|selectRows", re.IGNORECASE
)

_NO_HALF_KERNEL = r"(not have|no) kernel for.{0,80}float16.{0,80}CPUPlace|key \(CPU.{0,80}float16"
_BY_MESSAGE = {
    GPU_FAULT: "The error does not show the cause, and a GPU reports a fault later than the op "
    "that made it. Likely causes: short-batch, if it needs several GPUs and comes at an epoch's "
    "end (check whether 0 < samples % batch size < GPUs, and drop the last batch); id-range, if it "
    "depends on the data and comes on one GPU too (check the smallest and largest id of each "
    "feed). CUDA_LAUNCH_BLOCKING=1 makes the right op fail.",
    rf"tensor shall not be nullptr|meta data must be valid|{NO_DATA}": "The op got a tensor that "
    "holds no data, and the error does not show why. Likely causes: short-batch, if earlier steps "
    "ran (look for a feed with no rows); or, at the first step, an input that was not fed or a "
    "startup program that was not run.",
    _NO_HALF_KERNEL: "The op has no float16 kernel for the CPU. Use float32, or run it on a GPU.",
    "to parse program_desc": "This Paddle cannot read the file. Check that it is complete, that "
    "the graph's and the weights' files were not swapped, and that the same release exported it.",
    "[Oo]ut of memory": "Memory ran out. Lower the batch size, and check for other jobs.",
    "meets grpc error|Connection reset by peer": "The process at the other end has ended or "
    "cannot be reached. Read its log too.",
    "NCCL error": "Read the other workers' logs first: one may have failed earlier. Then run with "
    "NCCL_DEBUG=INFO, which prints NCCL's reason. Common ones are a small /dev/shm (`docker run "
    "--shm-size=8g`), a wrong NCCL_SOCKET_IFNAME, and an NCCL built for another CUDA.",
}
_BY_SIGNAL = {
    "SIGTERM": "Something else stopped the process. A launcher does so when another rank fails, "
    "so read the other ranks' logs; a scheduler does so at its time or memory limit.",
    "SIGILL": "This build of Paddle may use instructions, such as AVX, that this CPU lacks.",
    "SIGBUS": "Shared memory may be full: check /dev/shm, which data loaders' workers use.",
}


class Cause(NamedTuple):
    rule: str
    title: str
    evidence: str
    advice: str
    effects: str | None = None  # these two as in `KnownFailure`
    secondhand: bool = False


def settled_cause(failure: Failure) -> Cause | None:
    """Returns the cause, if it is known. Those that take no arithmetic are rows of a table."""
    return _rpc_size(failure) or _gpu_arch(failure) or _id_range(failure) or _by_wording(failure)


def negative_values(failure: Failure) -> str:
    """Returns a sentence that reads any numbers just under 2^64 as negative, or else ""."""
    numbers = failure.huge_numbers + [int(n) for n in re.findall(r"\b1844\d{16}\b", failure.text)]
    wrapped = [number for number in dict.fromkeys(numbers) if 0 < 2**64 - number <= 10**6]
    decoded = ", ".join(f"{number} is {number - 2**64}" for number in wrapped[:4])
    return decoded and f"Read as a signed 64-bit number, {decoded}."


def _captured(text: str, *patterns: str) -> str | None:
    matches = (re.search(pattern, text) for pattern in patterns)
    return next((match[1] for match in matches if match), None)


def _by_wording(failure: Failure) -> Cause | None:
    wording, trail = failure.wording, failure.trail
    for known in KNOWN_FAILURES:
        is_said = any(re.search(pattern, wording) for pattern in known.wordings)
        is_there = is_said and all(re.search(pattern, trail) for pattern in known.under)
        if is_there or any(phrase in wording for phrase in known.phrases):
            facts = _facts(known, failure)
            title = next(_filled(known.titles, facts))
            evidence = " ".join(_filled(known.evidence, facts))
            return Cause(known.rule, title, evidence, known.advice, known.effects, known.secondhand)
    return None


def _facts(known: KnownFailure, failure: Failure) -> dict[str, str]:
    facts = {"exception": failure.exception or "an error"}
    for pattern in (*known.wordings, *known.facts):
        found = re.search(pattern, failure.wording)
        if found:
            facts.update(found.groupdict())
    if "bytes" in facts:
        facts["bytes"] = size(int(facts["bytes"]))
    return facts


def _filled(sentences: Iterable[str], facts: dict[str, str]) -> Iterator[str]:
    """Yields the sentences whose facts are all known, filled in."""
    known = (each for each in sentences if facts.keys() >= set(re.findall(r"{(\w+)}", each)))
    return (sentence.format_map(facts) for sentence in known)


def _rpc_size(failure: Failure) -> Cause | None:
    text = failure.text
    grpc = _captured(text, r"vlen: ?(\d{1,20})", r"Variable \S+ length (\d{1,20}) should less than")
    brpc = _captured(text, r"body_size=(\d{1,20}) .{0,200}is too large")
    if grpc and int(grpc) >= GRPC_LIMIT_BYTES:
        nbytes, limit, whose = int(grpc), GRPC_LIMIT_BYTES, "gRPC's limit"
    elif brpc:
        nbytes, limit, whose = int(brpc), BRPC_DEFAULT_LIMIT_BYTES, "brpc's default max_body_size"
    else:
        return None
    variable = _captured(text, r"varname: ?([^\s,]+)", r"Variable (\S+) length") or "A block"
    advice = "Split the variable over more parameter servers, or make it smaller."
    if "@GRAD" in variable:
        advice = (
            "If this is a sparse gradient (is_sparse=True), it holds one row for each id fed, "
            "for a table of any size: feed fewer ids in a batch, or narrow the rows. "
            "If it is dense, make it sparse or split it over more parameter servers."
        )
    return Cause(
        "rpc-size",
        f"{variable} is {size(nbytes)}, too large for one RPC message",
        f"{nbytes:,} bytes is {nbytes / limit:.1f}× {whose} of {limit:,}.",
        advice,
    )


def _gpu_arch(failure: Failure) -> Cause | None:
    refusal = r"arch[ _]mismatch|CUBLAS error\(8\)|requires GPU compute capability >= ?(?:53|80)"
    if not re.search(refusal, failure.text, re.IGNORECASE):
        return None
    complex_type = _captured(failure.text, r"(complex\d*) gemm")
    needs = f"5.3 in {complex_type}" if complex_type else "5.3 in float16, and 8.0 in bfloat16"
    evidence = f"A matrix product needs compute capability {needs}."
    if failure.capability:
        evidence += f" The log gives {failure.capability} for this GPU."
    title = f"The GPU is too old for {failure.op or 'a matrix product'} in "
    advice = (
        "Train in float32, or on a newer GPU. A NaN loss just before this error may not be an "
        "overflow: the step in which an op fails can still return a loss."
    )
    if complex_type:
        advice = "Run that op on the CPU, or on a newer GPU."
    return Cause("gpu-arch", title + (complex_type or "half precision"), evidence, advice)


_BAD_ID = re.compile(
    r"""
      OP\((?:fluid\.layers\.)?embedding\)\ expected | Assertion\ `?ids?\b
    | \bids?(?:_data)?\[\w+\]\)?\ ?(?:<|>=) | sparse\ id\ value\ exceeds
    | element\ of\ Index\ must | The\ index\ is\ out\ of\ bounds
    """,
    re.VERBOSE,
)
_ID_VALUES = (
    r"but got (-?\d{1,20})",
    r"(?:\bids\[i\]|received id|id value|\bid): ?(-?\d{1,20})",
    r"index element which is (-?\d{1,20})",
    r"failed, (-?\d{1,20}) [<>]",
    r"\((-?\d{1,20}) vs\. ",
)
_TABLE_HEIGHTS = (
    r"and < (\d{1,20})",
    r"(?:row_number:|Height:|smaller than |axis which is )(\d{1,20})",
    r"failed, \d+ >= (\d{1,20})",
)
_ID_ADVICE = (
    "Check the smallest and largest id of each batch against the table's rows. A negative id is "
    "usually padding or an unknown word: map it to a row of its own. "
    "`paddle-compile-prof script.py` checks the fed ids on every step."
)


def _id_range(failure: Failure) -> Cause | None:
    decoded = negative_values(failure)
    names = " ".join([failure.op or "", *(failure.location or ("",))[:1], *failure.functions[:2]])
    in_lookup = LOOKUP.search(names)
    target = failure.place or "a lookup"
    if _BAD_ID.search(failure.text):
        title, evidence = _bad_id(failure.text, target)
    elif decoded and (failure.huge_numbers or in_lookup or re.search(r"\b[Ii]ds?\b", failure.text)):
        title, evidence = f"A negative id probably reached {target}", ""
    elif in_lookup and failure.signal in ("SIGSEGV", "SIGBUS"):
        title = f"An id outside the table probably crashed {target}"
        evidence = "The log shows no id, but a lookup with no check can read outside its table."
    else:
        return None
    return Cause("id-range", title, evidence, _ID_ADVICE, AFTER_ASSERTION)


def _bad_id(text: str, target: str) -> tuple[str, str]:
    value, height = _captured(text, *_ID_VALUES), _captured(text, *_TABLE_HEIGHTS)
    rows = f"the table's {counted(int(height), 'row')}" if height else "the table"
    if value is None:
        return f"An id outside {rows} reached {target}", ""
    signed = int(value) - 2**64 if 2**63 <= int(value) < 2**64 else int(value)
    garbage = "An id this large is a raw hash, or data of another type read as int64."
    return f"Id {signed}, outside {rows}, reached {target}", garbage if abs(signed) > 2**32 else ""


def what_to_try(failure: Failure) -> str:
    """Returns the advice for a failure whose cause is not settled."""
    if re.search(NO_DATA, failure.text) and re.search(PREDICTOR_CALL, failure.trail):
        return (
            "A predictor's tensor held no data. Check that each input is set before the run, that "
            "outputs are read after it, and that no other thread uses this predictor then."
        )
    for pattern, text in _BY_MESSAGE.items():
        if re.search(pattern, failure.text):
            return text
    if failure.sent_by_itself and any(name.endswith("kill") for name in failure.functions):
        return "No op failed: the process sent itself this signal. Look for a call of os.kill."
    if failure.predictor_pass and failure.signal != "SIGTERM":
        return without_pass(failure.predictor_pass)
    if failure.signal in _BY_SIGNAL:
        return _BY_SIGNAL[failure.signal]
    if not failure.message:
        return "That does not give the cause. Run with GLOG_v=3 to see the last op that ran."
    if failure.op:
        return f"Check the shapes, types and values that reach {failure.op} against the message."
    return "No known cause matches. Read the message and the C++ line that raised it."
