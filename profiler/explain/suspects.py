"""What to try when the log does not settle the cause of a failure."""

from __future__ import annotations

import re

from profiler.explain.failure import Failure
from profiler.explain.known_failures import GPU_FAULT, NO_DATA, PREDICTOR_CALL

_NO_HALF_KERNEL = r"(not have|no) kernel for.{0,80}float16.{0,80}CPUPlace|key \(CPU.{0,80}float16"
_BY_MESSAGE = {
    GPU_FAULT: "The log does not show the cause, and a GPU reports a fault later than the op that "
    "made it. Likely causes: short-batch, if it needs several GPUs and comes at an epoch's end "
    "(check whether 0 < samples % batch size < GPUs, and drop the last batch); id-range, if it "
    "depends on the data and comes on one GPU too (check the smallest and largest id of each "
    "feed). CUDA_LAUNCH_BLOCKING=1 makes the right op fail.",
    rf"tensor shall not be nullptr|meta data must be valid|{NO_DATA}": "The op got a tensor that "
    "holds no data, and the log does not show why. Likely causes: short-batch, if earlier steps "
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


def advice(failure: Failure) -> str:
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
    if failure.signal in _BY_SIGNAL:
        return _BY_SIGNAL[failure.signal]
    if not failure.message:
        return "The log does not give the cause. Run with GLOG_v=3 to see the last op that ran."
    if failure.op:
        return f"Check the shapes, types and values that reach {failure.op} against the message."
    return "No known cause matches. Read the message and the C++ line that raised it."
