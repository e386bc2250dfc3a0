"""The slow work that a job announces in a line of its log, as plain data."""

from __future__ import annotations

from typing import NamedTuple


class KnownWait(NamedTuple):
    rule: str
    activity: str
    phrases: tuple[str, ...]
    advice: str
    is_always_slow: bool = False  # so the line is a finding even with no time


ENGINE_SAVED = "is serialized to local file"  # so the next start loads it

ENGINE = KnownWait(
    "tensorrt-build",
    "building a TensorRT engine",
    ("Start to building TensorRT Engine",),
    "That can take many minutes, so cache the engine: set FastDeploy's "
    "`option.trt_option.serialize_file`. Set the range of input shapes with `set_shape` too, "
    "since a shape outside it builds the engine again.",
    is_always_slow=True,
)
KNOWN_WAITS = (
    KnownWait(
        "download",
        "downloading a file",
        ("Downloading ", "download http", "automatically downloaded", "B/s]"),
        "Download the files once, and keep their folder between runs (such as `~/.paddlex` or "
        "`~/.paddlenlp`): in a container, mount it. Or give a local model folder.",
    ),
    ENGINE,
    KnownWait(
        "npu-compile",
        "compiling ops for the NPU",
        ("tiling offset out of range",),
        "Set `FLAGS_npu_jit_compile=0` in the environment, to use kernels that are already built. "
        "Each new input shape can compile again, so pad the inputs to a few fixed sizes.",
        is_always_slow=True,
    ),
    KnownWait(
        "model-host",
        "checking the model hosts",
        ("Checking connectivity to the model hosters",),
        "If the models are on this machine, set `PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK=True`.",
    ),
    KnownWait(
        "waiting",
        "waiting for its workers",
        ("Waiting worker processes", "Waiting for worker processes"),
        "The workers load the model. To see what they did, run `explain` on `log/workerlog.0`.",
    ),
)
