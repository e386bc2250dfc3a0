"""The failures that their wording identifies, as plain data. The first row that fits counts.

The wordings are those of Paddle from 1.x to 3.x, and of PaddleX, PaddleOCR and FastDeploy.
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
    under: tuple[str, ...] = ()  # for a wording, these must all be in `Failure.trail` too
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
BAD_TARGET = r"Target (?P<label>-?\d{1,20}) is out of (?:upper|lower) bound"
RANK_FAILED = "rank-failed"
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
_IN_ONE_PROCESS = (
    "Run with `num_workers=0` (in Paddle 1.x, `use_multiprocess=False`) to read the data in the "
    "job's own process."
)
MEMORY_ADVICE = (
    "Use a smaller input or batch. For images, limit the longer side: PaddleOCR takes "
    "`text_det_limit_type='max'` with `text_det_limit_side_len=960`. Also check the "
    "container's memory limit, and other jobs on the machine."
)


def without_pass(name: str) -> str:
    """Returns the advice for a predictor's pass that crashes."""
    return (
        f'Leave that pass out: call `config.delete_pass("{name}")` before `create_predictor`, or '
        "use another release of Paddle. Predictions may then be slower."
    )


KNOWN_FAILURES = (
    KnownFailure(
        "short-batch",
        ("A batch of size {samples} cannot fill {devices} devices", "A batch left a device empty"),
        "It is usually an epoch's last batch: drop it (drop_last=True) or pad it. "
        "If it is the first, raise the batch size or use fewer devices.",
        wordings=(r"of samples.{0,200} less than the count|places_\.size\(\) == lod_tensors",),
        facts=(
            r"(?:number\(|\(\d+ vs |lod_tensors\.size\(\):)(?P<samples>\d+)",
            r"(?:count\(|\((?=\d+ vs )|places_\.size\(\):)(?P<devices>\d+)",
        ),
        evidence=("Data-parallel training gives each device a part of a batch, and one got none.",),
    ),
    KnownFailure(
        "label-range",
        (
            "Label {label}, outside the range [0, {classes}), reached the loss",
            "Label {label}, outside the range of classes, reached the loss",
            "A label outside the range of classes reached the loss",
        ),
        "Compare the smallest and largest label in the data with the model's number of classes. "
        "Labels start at 0. A label to skip must equal `ignore_index`.",
        phrases=("Variable value (label) of", "The value of label", "Label value is out of range"),
        wordings=(
            r"label (value should (>= 0|less than)|should not be out of bounds)|`label >= 0",
            BAD_TARGET,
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
        "impossible-size",
        (
            "A wrong size likely made Paddle ask for {wanted} of memory",
            "A wrong size likely made Paddle ask for {number} bytes of memory",
        ),
        "No machine has that much. Print the shapes that reach the op, and look for a dimension "
        "that is negative or huge. If they are right, check that the wheel fits your CUDA and GPU.",
        wordings=(
            r"Cannot allocate (?P<wanted>[\d.]+ ?[PE]B|\d{3,}\.\d+TB|\d{6,}\.\d+GB)",
            r"Fail to alloc memory of (?P<number>-\d+|\d{15,}) size",
        ),
    ),
    KnownFailure(
        "cpu-memory",
        ("The CPU's memory ran out when Paddle asked for {bytes}", "The CPU's memory ran out"),
        MEMORY_ADVICE,
        phrases=("Fail to alloc memory of",),
        wordings=("std::bad_alloc",),
        facts=(r"memory of (?P<bytes>\d+) size",),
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
        "cuda-fork",
        ("CUDA could not start, likely because it was used before this process was forked",),
        "Start workers with `multiprocessing.get_context('spawn')`, or import Paddle and create "
        "the model inside each worker (gunicorn: no `--preload`; Celery: `--pool=solo`). In a "
        "Dataset, use NumPy and no GPU tensor. If the job does not fork, check `nvidia-smi`.",
        wordings=(r"(?i:cuda error) ?\(3\)|cudaErrorInitializationError",),
    ),
    KnownFailure(
        "torch-clash",
        ("Paddle's GPU libraries likely clash with those of PyTorch",),
        "Install the CPU build of torch, or keep torch and Paddle in separate environments. "
        "PaddleX imports torch, through modelscope, if it is installed. If both need the GPU, "
        "install builds for the same CUDA version, and try importing them in the other order.",
        phrases=('"_gpuDeviceProperties" is already registered',),
        wordings=(
            r"libtorch_cuda\.so: undefined symbol: nccl",
            r"WinError 127\].*Error loading .*\W(?:torch\W+lib|paddle\W+nvidia)\W",
        ),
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
        wordings=("cannot open shared object|undefined symbol|version .{0,40} not found|DLL load",),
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
        "import-failed",
        ("PaddleX was imported again, likely after its first import failed",),
        "Restart Python or the notebook's kernel, and read the error of the first import.",
        phrases=("PDX has already been initialized",),
        secondhand=True,
    ),
    KnownFailure(
        "missing-package",
        ("PaddleX needs packages that are not installed",),
        "Install the extra that the message names, such as `pip install 'paddlex[ocr]'`. In a "
        "PyInstaller build, also give `--copy-metadata` for each of those packages.",
        wordings=("` requires additional dependencies", "dependency error occurred during"),
        effects="dependency error occurred",
    ),
    KnownFailure(
        "version-mismatch",
        ("This release of Paddle likely does not match the toolkit or the model",),
        "Compare `pip list | grep -i paddle` with the toolkit's installation guide. Usually, "
        "upgrade Paddle: PaddleOCR 3 needs Paddle 3, and a model needs the release that exported "
        "it, or a newer one. But if `fluid` is missing, the code is too old: 2.6 removed it.",
        phrases=(
            "has no attribute 'set_optimization_level'",
            "Type of attribute: strides is not right",
            "No module named 'paddle.fluid",
        ),
        wordings=(
            r"\A(?:module |type object )?'paddle(?:\.[\w.]+)?' (?:object )?has no attribute",
            r"\A(?:No module named 'paddle\.|cannot import name '\w+' from 'paddle['.])",
            r"\APaddlePredictorOption\.__init__",
        ),
        under=(r"\A\S*\b(?:paddle(?:x|ocr|nlp|formers|speech|seg|clas|hub)|ppdet|fastdeploy)/",),
    ),
    KnownFailure(
        "model-host",
        ("A model or file is not on this machine, and could not be downloaded",),
        "Check the network and the proxy. To work offline, download the models on another machine "
        "and give a local folder for every model (`model_dir`, or PaddleOCR's `..._model_dir`). "
        "Optional stages have models too, unless you turn them off (`use_doc_unwarping=False`).",
        phrases=("No available model hosting platforms", "No model source is available"),
        wordings=(r"Max retries exceeded|urlopen error|Download(?:ing)? from \S+ failed",),
        under=(r"(?:paddle|pp)\w*/\S*(?:download\w*|official_models|network)\.py",),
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
        wordings=(r"workers exit unexpected|DataLoader (process .{0,40}exited|worker\S+ caught)",),
        secondhand=True,
    ),
    KnownFailure(
        "loader-failed",
        ("Reading the data raised {exception}",),
        f"Check the sample that was being read. {_IN_ONE_PROCESS}",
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
        "model-file",
        ("The model's folder does not hold the exported model that was asked for",),
        "It needs `inference.json` (or `.pdmodel`), `inference.pdiparams` and `inference.yml`, and "
        "`model_name` must be the name in that last file. If the model was downloaded, delete its "
        "folder under `~/.paddlex/official_models` and run again.",
        phrases=("No valid PaddlePaddle model found",),
        wordings=(r"\AModel name mismatch",),
    ),
    KnownFailure(
        "onednn",
        ("The error came from Paddle's oneDNN (MKL-DNN) code",),
        "Turn oneDNN off and run again: call `config.disable_mkldnn()`, or on older releases leave "
        "out `config.enable_mkldnn()`. PaddleOCR takes `enable_mkldnn=False`. Each prediction may "
        "be slower, so try another release of Paddle too. If the error is not in every run, check "
        "that no two threads share the predictor.",
        phrases=(
            "could not execute a primitive",
            "could not create a primitive",
            "OneDnnContext does not have",
        ),
        wordings=(r"\S",),
        under=(r"raised at \S*(?:onednn|mkldnn)",),
    ),
    KnownFailure(
        "shared-predictor",
        ("One predictor was likely used by several threads at once",),
        "To confirm it, hold one lock from setting the inputs to copying the outputs: the error "
        "should stop. Then keep a predictor for each thread.",
        wordings=(NO_DATA, r"Tensor's dimension is out of bound"),
        under=(PREDICTOR_CALL, _THREAD),
        evidence=("A thread or a web server made the call, and a predictor is not safe to share.",),
    ),
    KnownFailure(
        "crash",
        ("The process got SIGILL in self_attention_fuse_pass",),
        without_pass("self_attention_fuse_pass"),
        wordings=("SIGILL",),
        under=("SelfAttentionFusePass|self_attention_fuse_pass",),
        evidence=("Paddle 2.6 does this on a CPU without AVX-512.",),
    ),
    KnownFailure(
        "zlib-clash",
        ("The crash is in zlib, likely because Paddle's copy of it clashed with the system's",),
        "Put `import zlib` before `import paddle`, and also any other package whose import "
        "crashes. If the crash stays, try another release of Paddle.",
        wordings=(r"SIG(?:SEGV|ABRT)",),
        under=(r"in C\+\+ (?:inflate|deflate)",),
        evidence=("Paddle 2.6 does this when zlib is first imported after it.",),
    ),
    KnownFailure(
        "peer-unreachable",
        ("The job gave up connecting to {peer}",),
        "Run `explain` on that peer's own log. If it ran, check its address and the firewall.",
        wordings=(r"Network (?P<peer>\S+) cannot be connected",),
    ),
    KnownFailure(
        "port-in-use",
        ("A port that the job needs is already in use",),
        "Find its owner with `ss -ltnp`: often a worker of an earlier run. Or use another port.",
        wordings=(r"Address already in use|port`?:\S+ is already in use",),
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
        RANK_FAILED,
        (
            "The launcher stopped the job because rank {rank} exited with status {status}",
            "The launcher stopped the job because rank {rank} failed",
            "The launcher stopped the job because a worker failed",
        ),
        "Run `explain` on that worker's own log: `workerlog.N`, where N is its rank, in the "
        "launcher's log folder (`log/` by default). With no rank, start with `workerlog.0`.",
        phrases=("ABORT!!! Out of all", "Failed to launch worker processes"),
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
