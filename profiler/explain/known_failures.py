"""The failures that their wording identifies, as plain data. The first row that fits counts.

The wordings are those of Paddle's source, from 1.x to 3.x.
"""

from __future__ import annotations

from typing import NamedTuple


class KnownFailure(NamedTuple):
    """Patterns name what they find, and a sentence is used only if all its names were found."""

    rule: str
    titles: tuple[str, ...]  # the fullest first
    advice: str
    phrases: tuple[str, ...] = ()  # plain text that tells the failure even if it is pasted alone
    wordings: tuple[str, ...] = ()  # patterns that tell it only within an error's message
    under: tuple[str, ...] = ()  # patterns that must all be in `Failure.trail`
    facts: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()
    effects: str | None = None  # a pattern for the later errors that only follow from it
    secondhand: bool = False  # it tells of another failure, whose own account is better


GPU_FAULT = r"illegal memory access|unspecified launch failure|device-side assert"
# A kernel's failed assertion breaks whichever call comes next, and may leave only a stack.
AFTER_ASSERTION = (
    rf"{GPU_FAULT}|(?i:cuda error\(7\d\d\)|cu(?:dnn|blas) error)|_EXECUTION_FAILED"
    r"|Exception encounter|^\s*$"
)
NO_DATA = r"holds no memory|holder_ should not|Tensor not initialized yet"
PREDICTOR_CALL = (
    r"copy_(?:to|from)_cpu|(?i:predictor)\w*\.run\(|zero_copy_run|ZeroCopy(?:Run|Tensor)"
)
IMPORTING_PADDLE = r"paddle/(?:fluid|base)/core\.py <module>"
CONVERTED_CODE = r"In transformed code|/dygraph_to_static/|/dy2static/|/jit/sot/"

# Flask serves each request on a thread, and cuts that thread's own frames from the traceback.
_THREAD = r"\bthreading\.py|futures/thread\.py|socketserver\.py|anyio/|start_thread|flask/app\.py"
_GENERATED_CODE = r"(?m)In transformed code|^to_static/|/tmp\w{6,8}\.py "  # 1.8 has no heading
_NO_CORE = tuple(f"Can not import {core} core while" for core in ("paddle", "avx", "noavx"))
_SIZE = r"[\d.]+ ?[kKMGT]?B"

_LIBRARY_ADVICE = (
    "Install it in the version that this build of Paddle was made for, and put its folder on "
    "LD_LIBRARY_PATH (on Windows, PATH) before Python starts."
)
_IMPORT_ADVICE = (
    "Run `ldd` on Paddle's `libpaddle.so` (before 2.4, `core_avx.so`). Install what it lists as "
    "not found, or put its folder on LD_LIBRARY_PATH. An undefined symbol or version means that "
    "Paddle was built against other libraries than these: use another build."
)
_ONEDNN_ADVICE = (
    "Turn oneDNN off and run again: call `config.disable_mkldnn()`, or on older releases leave "
    "out `config.enable_mkldnn()`. PaddleOCR takes `enable_mkldnn=False`. Each prediction may be "
    "slower, so try another release of Paddle too. If the error comes and goes, check that no two "
    "threads share the predictor."
)
_IN_ONE_PROCESS = (
    "Run with `num_workers=0` (in Paddle 1.x, `use_multiprocess=False`) to read the data in the "
    "job's own process."
)

KNOWN_FAILURES = (
    KnownFailure(
        "label-range",
        (
            "Label {label}, outside the range [0, {classes}), reached the loss",
            "A label outside the range of classes reached the loss",
        ),
        "Compare the smallest and largest label in the data with the model's number of classes. "
        "Labels count from 0, and one that means no class must equal `ignore_index`.",
        phrases=(
            "Variable value (label) of OP",
            "The value of label",
            "Label value is out of range",
        ),
        wordings=(
            r"label value should (?:>= 0|less than)",
            r"label should not be out of bounds",
            r"Assertion `label >= 0",
        ),
        facts=(
            r"(?:but got|received value is|received label value as) (?P<label>-?\d+)",
            r"(?:and < |range of \[0, |axis dimension is )(?P<classes>\d+)",
            r"or == (?P<ignored>-?\d+)",
        ),
        evidence=("The only other label allowed is {ignored}, which is ignored.",),
        effects=AFTER_ASSERTION,
    ),
    KnownFailure(
        "gpu-memory",
        ("GPU {gpu} ran out of memory", "The GPU ran out of memory"),
        "Look in `nvidia-smi` for other processes on that GPU. If there are none, lower the batch "
        "or input size. If it comes only after many steps, look for tensors that are kept from "
        "step to step, such as a list of losses.",
        phrases=("Out of memory error on GPU",),
        wordings=(r"(?i:cuda error)\(2\)", r"CU(?:BLAS|DNN)_STATUS_ALLOC_FAILED"),
        facts=(
            r"error on GPU (?P<gpu>\d+)",
            rf"Cannot allocate (?P<wanted>{_SIZE})",
            rf"(?P<held>{_SIZE}) memory has been allocated",
            rf"available memory is only (?P<free>{_SIZE})",
        ),
        evidence=("It needed {wanted}, and {free} was free.", "{held} was already in use."),
    ),
    KnownFailure(
        "gpu-wheel",
        (
            "This build of Paddle has no code for the GPU's architecture, {gpu}",
            "This build of Paddle has no code for the GPU's architecture",
        ),
        "Install a build of Paddle that has this GPU's architecture. A newer GPU usually needs "
        "the wheel for a newer CUDA.",
        phrases=(
            "Mismatched GPU Architecture",
            "The GPU architecture in your current machine",
            "The GPU compute capability in your current machine",
            "no kernel image is available",
        ),
        wordings=("Unsupported GPU architecture",),
        facts=(
            r"current (?:GPU|machine) is (?P<gpu>\w+)",
            r"(?:compiled for|with arch:) (?P<built>\d+(?: \d+)*)",
        ),
        evidence=("It was built for {built}.",),
        effects=r"Unsupported GPU architecture|no kernel image",
    ),
    KnownFailure(
        "gpu-driver",
        ("The NVIDIA driver is missing, or older than this build of Paddle needs",),
        "Run `nvidia-smi` where the job runs. If it fails, install the driver, or give the "
        "container its GPUs. If its CUDA version is below the wheel's, update the driver or "
        "install the wheel for an older CUDA.",
        phrases=("CUDA driver version is insufficient",),
    ),
    KnownFailure(
        "missing-library",
        ("Paddle could not load cuDNN",),
        _LIBRARY_ADVICE,
        phrases=("Cannot load cudnn shared library",),
        wordings=(r"dynamic library:? \(?\S*cudnn",),
    ),
    KnownFailure(
        "missing-library",
        ("Paddle could not load {library}", "Paddle could not load a library"),
        _LIBRARY_ADVICE,
        phrases=("The third-party dynamic library (", "Failed to find dynamic library"),
        facts=(r"dynamic library:? \(?(?P<library>[^\s()]+)",),
    ),
    KnownFailure(
        "import-failed",
        ("Paddle cannot be imported without {library}", "Paddle's own library would not load"),
        _IMPORT_ADVICE,
        wordings=(
            r"cannot open shared object|undefined symbol|version .{0,40} not found|DLL load",
        ),
        under=(IMPORTING_PADDLE,),
        facts=(r"(?P<library>[\w.+-]+): cannot open shared object",),
    ),
    KnownFailure(
        "import-failed",
        ("Paddle's own library would not load",),
        _IMPORT_ADVICE,
        phrases=_NO_CORE,
        secondhand=True,
    ),
    KnownFailure(
        "loader-memory",
        ("The data loader's workers likely ran out of shared memory",),
        "To confirm it, watch `df -h /dev/shm` while the job runs. Enlarge it (`docker run "
        "--shm-size=8g`), use fewer workers, or give the DataLoader `use_shared_memory=False`.",
        phrases=("Unexpected BUS error encountered in DataLoader",),
        wordings=(
            r"DataLoader process .{0,60}signal: Bus error",
            r"Memory map failed when (?:create|rebuild) shared memory",
        ),
        effects="SIGBUS",
    ),
    KnownFailure(
        "loader-memory",
        ("A data loader's worker was killed, likely for lack of memory",),
        "To confirm it, look for the out-of-memory killer in `dmesg`, or at the container's "
        "memory limit. Use fewer workers or a smaller batch.",
        wordings=(r"DataLoader process .{0,60}signal: Killed",),
    ),
    KnownFailure(
        "loader-failed",
        ("The data loader stopped because of an earlier error",),
        f"Look further up the log for the first traceback. {_IN_ONE_PROCESS}",
        phrases=("Blocking queue is killed",),
        wordings=(
            r"workers exit unexpectedly",
            r"DataLoader (?:process .{0,40}exited|worker\S+ caught)",
        ),
        secondhand=True,
    ),
    KnownFailure(
        "loader-failed",
        ("Reading the data raised {exception}",),
        f"Start from the message, and from the sample that was being read. {_IN_ONE_PROCESS}",
        wordings=(r"\A(?!StopIteration|KeyboardInterrupt)\S",),
        under=(r"paddle/\S+ (?:_thread_loop|_worker_loop|__thread_main__|_reader_\w+_loop\w*)",),
    ),
    KnownFailure(
        "program-size",
        (
            "The saved program is over protobuf's limit of 64 MB ({usual} bytes)",
            "The saved program is over protobuf's size limit",
        ),
        "The limit is on the graph's file, not on the weights. Look for what makes it so large: "
        "an array that became a constant in `forward` (make it a buffer or a parameter), or a "
        "Python loop that was unrolled. `paddle-compile-prof export.py` counts each line's ops.",
        phrases=("A protocol message was rejected because it was too big",),
        facts=(r"more than (?P<usual>67108864) bytes",),
        effects=r"to parse program_desc",
    ),
    KnownFailure(
        "model-file",
        ("The predictor could not open {path}, likely because the path is not ASCII",),
        "To confirm it, copy the model to a folder whose whole path is ASCII, and load it there.",
        wordings=(r"Cannot open file (?P<path>[A-Za-z]:[^,]*[^ -~][^,]*), please confirm",),
    ),
    KnownFailure(
        "model-file",
        ("The predictor could not open {path}",),
        "Check that this is a file, as seen from the job's working folder, and that it is the "
        "exported graph: Paddle 3 writes `.json`, and Paddle 2 `.pdmodel`.",
        wordings=(r"Cannot open file (?P<path>[^,]+), please confirm",),
    ),
    KnownFailure(
        "onednn",
        ("Paddle's oneDNN (MKL-DNN) code could not run this model",),
        _ONEDNN_ADVICE,
        phrases=(
            "could not execute a primitive",
            "could not create a primitive",
            "OneDnnContext does not have",
        ),
    ),
    KnownFailure(
        "onednn",
        ("The error came from Paddle's oneDNN (MKL-DNN) code",),
        _ONEDNN_ADVICE,
        wordings=(r"\S",),
        under=(r"raised at \S*(?:onednn|mkldnn)",),
    ),
    KnownFailure(
        "shared-predictor",
        ("One predictor was likely used by several threads at once",),
        "To confirm it, hold one lock from setting the inputs to copying the outputs: the error "
        "should go. Then keep a predictor for each thread.",
        wordings=(NO_DATA, r"Tensor's dimension is out of bound"),
        under=(PREDICTOR_CALL, _THREAD),
        evidence=("A thread or a web server made the call, and a predictor is not safe to share.",),
    ),
    KnownFailure(
        "zlib-clash",
        ("The crash is in zlib, likely because Paddle's copy of it clashed with the system's",),
        "Put `import zlib` before `import paddle`, and likewise any package whose import "
        "crashes. If the crash stays, try another release of Paddle.",
        wordings=(r"SIG(?:SEGV|ABRT)",),
        under=(r"in C\+\+ (?:inflate|deflate)",),
        evidence=("Paddle 2.6 does this when zlib is first imported after it.",),
    ),
    KnownFailure(
        "peer-unreachable",
        ("The job gave up connecting to {peer}",),
        "Explain that peer's own log. If it was running, check its address and the firewall.",
        wordings=(r"Network (?P<peer>\S+) cannot be connected",),
    ),
    KnownFailure(
        "to-static",
        ("Code that `to_static` converted raised {exception}",),
        "Call the same code without `to_static`. If it then runs, write that line with Paddle's "
        "ops or move it outside: during the conversion a tensor has no values, and NumPy cannot "
        "work on it.",
        wordings=(r"\A(?!KeyboardInterrupt)\S",),
        under=(CONVERTED_CODE, _GENERATED_CODE, "raised in Python"),
    ),
    KnownFailure(
        "rank-failed",
        (
            "The launcher stopped the job because rank {rank} exited with status {status}",
            "The launcher stopped the job because rank {rank} failed",
            "The launcher stopped the job because a rank failed",
        ),
        "Explain that rank's own log, `workerlog.N` in the launcher's log folder.",
        phrases=("ABORT!!! Out of all",),
        wordings=(r"Container rank \d+ status failed",),
        facts=(
            r"(?:rank=\[|Container rank )(?P<rank>\d+(?:, \d+)*)",
            r"\] code (?P<status>-?\d+) log (?P<log>\S+)",
            r"\] code (?P<killed>-9) ",
        ),
        evidence=(
            "Its log is {log}.",
            "Status {killed} is SIGKILL, which the system sends when memory runs out.",
        ),
        secondhand=True,
    ),
)
