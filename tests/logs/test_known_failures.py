"""Each log is made up, around a wording from Paddle's source."""

import pytest

from profiler.explain.known_failures import KNOWN_FAILURES

WARNING = "W0101 00:00:00.000001 1 place.cc:7] "
AT = " (at /paddle/paddle/phi/core/check.cc:9)\n"
PADDLE = "/env/lib/python3.9/site-packages/paddle"
THREAD = ' File "/usr/lib/python3.9/threading.py", line 9, in run\n'
NO_DATA = f"RuntimeError: (PreconditionNotMet) Tensor holds no memory.{AT}"
QUEUE = f"SystemError: (Fatal) Blocking queue is killed because the data reader raises.{AT}"
BUS = "ERROR: Unexpected BUS error encountered in DataLoader worker. This might be shm\n"
LABEL = (
    "Error: /paddle/loss.cu:3 Assertion `false` failed. The value of label expected >= 0 and < 7, "
    "or == -100, but got 31. Please check label value.\n"
)
NO_KERNEL = f"OSError: (External) CUDA error(209), no kernel image is available.{AT}"
OTHER_GPU = (
    f"{WARNING}The GPU architecture in your current machine is Ampere, which is not compatible "
    "with Paddle installation with arch: 60 70 , it is recommended to install another.\n"
)
NO_TENSORRT = f"{WARNING}The third-party dynamic library (libnvinfer.so) that Paddle depends on\n"
ABORT = "ABORT!!! Out of all 8 trainers, the trainer process with rank=[3, 5] was aborted.\n"


def raised(error, source="work()", through=""):
    own = f' File "app.py", line 12, in main\n  {source}\n'
    return f"Traceback (most recent call last):\n{own}{through}{error}\n"


def frame(file, function):
    return f' File "{PADDLE}/{file}", line 5, in {function}\n  go()\n'


def summary(error):
    return f"Error Message Summary:\n----------------------\n{error} at (/paddle/op.cc:4)\n"


def signal_in(function):
    return (
        f"C++ Traceback (most recent call last):\n0   {function}\n\nError Message Summary:\n"
        "FatalError: `Segmentation fault` is detected by the operating system.\n"
    )


BAD_SAMPLE = raised("KeyError: 'box'", through=frame("io/dataloader/iter.py", "_thread_loop"))

# ruff: noqa: E501
# fmt: off
CASES = [
    ("label-range", "Label 31, outside the range [0, 7)", LABEL),
    ("label-range", "Label 4, outside the range [0, 2)", summary("Error: Variable value (label) of OP(fluid.layers.cross_entropy) expected >= 0 and < 2, but got 4.")),
    ("label-range", "Label -1,", "Label value is out of range. Expected label value in range of [0, 6), but received value is -1."),
    ("label-range", "A label outside", "Exception: /paddle/op.h:9 Assertion `label >= 0 && label < n` failed (out of range)."),
    ("gpu-memory", "2.5GB, and 80.0MB was free", summary("ResourceExhaustedError: \n\nOut of memory error on GPU 1. Cannot allocate 2.5GB memory on GPU 1, available memory is only 80.0MB.\n\n")),
    ("gpu-memory", "GPU 2 ran", raised("MemoryError: \n\nError Message Summary:\nResourceExhaustedError: \n\nOut of memory error on GPU 2. Cannot")),
    ("gpu-memory", "The GPU ran", f"OSError: (External) CUDA error(2), out of memory.{AT}"),
    ("gpu-wheel", "no code for the GPU", summary("ExternalError: Cuda error(48), no kernel image is available for execution")),
    ("gpu-wheel", "built for 60 70.", OTHER_GPU + raised(NO_KERNEL)),
    ("gpu-wheel", "architecture, 100", "Mismatched GPU Architecture: It was compiled for 80 ,but your current GPU is 100\n" + raised("RuntimeError: Unsupported GPU architecture")),
    ("gpu-driver", "driver", summary("ExternalError: Cuda error(35), CUDA driver version is insufficient for CUDA")),
    ("missing-library", "load cuDNN", summary("Error: Cannot load cudnn shared library. Cannot invoke method cudnnCreate")),
    ("missing-library", "load cuDNN", NO_TENSORRT.replace("nvinfer", "cudnn") + raised(f"RuntimeError: (PreconditionNotMet) Cannot load cudnn shared library.{AT}")),
    ("missing-library", "load libcublas.so", summary("Error: Failed to find dynamic library: libcublas.so ( no such file )")),
    ("missing-library", "only a warning", NO_TENSORRT),
    ("import-failed", "without libssl.so.1.1", "Error: Can not import paddle core while this file exists: x.so\n" + raised("ImportError: libssl.so.1.1: cannot open shared object file", through=frame("base/core.py", "<module>"))),
    ("import-failed", "would not load", "Error: Can not import avx core while this file exists: x.so"),
    ("loader-memory", "shared memory", BUS + raised("RuntimeError: DataLoader 1 workers exit unexpectedly") + raised(QUEUE)),
    ("loader-memory", "shared memory", summary("FatalError: DataLoader process (pid 7) exited is killed by signal: Bus error.")),
    ("loader-memory", "was killed", raised(f"SystemError: (Fatal) DataLoader process (pid 7) exited is killed by signal: Killed.{AT}") + ABORT),
    ("loader-failed", "raised KeyError", BAD_SAMPLE + raised(QUEUE)),
    ("loader-failed", "earlier error", QUEUE),
    ("program-size", "64 MB", "A protocol message was rejected because it was too big (more than 67108864 bytes).\n" + summary("Error: Fail to parse program_desc from binary string.")),
    ("model-file", "not ASCII", f"RuntimeError: (NotFound) Cannot open file D:\\模型\\a.pdmodel, please confirm whether{AT}"),
    ("model-file", "open /模型/a.json Check", f"RuntimeError: (NotFound) Cannot open file /模型/a.json, please confirm whether{AT}"),
    ("onednn", "disable_mkldnn", "terminate called after throwing 'dnnl::error'\n what():  could not create a primitive"),
    ("onednn", "came from", "InvalidArgumentError: Wrong layout (at /paddle/paddle/fluid/operators/mkldnn/conv.cc:3)"),
    ("shared-predictor", "likely", raised(NO_DATA, "predictor.run()", THREAD + ' File "b.py", line 2, in f\n out.copy_to_cpu()\n')),
    ("shared-predictor", "likely", f' File "site-packages/flask/app.py", line 9, in wsgi_app\n File "b.py", line 2, in f\n predictor.run()\n{NO_DATA}'),
    ("zlib-clash", "likely", signal_in("deflateReset")),
    ("peer-unreachable", "node2:81", raised(f"ValueError: (InvalidArgument) Network node2:81 cannot be connected.{AT}")),
    ("to-static", "raised TypeError", 'TypeError: In transformed code:\n File "net.py", line 3, in forward\n  f(x)\n\n    TypeError: no len'),
    ("to-static", "raised AssertionError", 'AssertionError: In transformed code:\n File "net.py", line 3, in forward\n  assert x\n\n    AssertionError\n'),
    ("to-static", "raised TypeError", raised("TypeError: no len", through=frame("fluid/dygraph/dygraph_to_static/program_translator.py", "build") + ' File "/tmp/tmpa1b2c3d4.py", line 3, in forward\n')),
    ("rank-failed", "rank 3, 5 failed", ABORT),
    ("rank-failed", "SIGKILL", "Container rank 1 status failed cmd ['python', 'a.py'] code -9 log log/workerlog.1"),
]
# fmt: on


@pytest.mark.parametrize(("rule", "words", "log"), CASES, ids=[case[0] for case in CASES])
@pytest.mark.parametrize("prefix", ["", "[rank2]: ", "> ", "2024-01-02 03:04:05,678 "])
def test_a_wording_gives_one_finding(findings_in, rule, words, log, prefix):
    [finding] = findings_in("".join(prefix + line for line in log.splitlines(keepends=True)))
    assert finding.rule == rule
    assert words in f"{finding.title} {finding.advice} {finding.evidence}"


def test_each_row_has_a_case(findings_in):
    advice = {(f.rule, f.advice) for *_, log in CASES for f in findings_in(log)}
    assert advice == {(known.rule, known.advice) for known in KNOWN_FAILURES}


def test_the_op_in_which_a_bad_label_surfaces_is_not_blamed(findings_in):
    late = f"OSError: (External) CUBLAS error(13).{AT}"
    [finding] = findings_in(LABEL * 3 + raised(late))
    assert (finding.rule, finding.count) == ("label-range", 3)
    assert "stopped later, under app.py:12" in finding.evidence


def test_a_warning_neither_hides_nor_outranks_an_error(findings_in):
    error = raised(f"ValueError: (InvalidArgument) Shapes differ.{AT}")
    for log in (NO_TENSORRT + error, error + NO_TENSORRT):
        assert [finding.rule for finding in findings_in(log)] == ["op-failed", "missing-library"]


def test_a_cause_is_not_lost_in_the_message_before_it(findings_in):
    log = f"ValueError: (InvalidArgument) Shapes differ.{AT}retrying\n{BUS}"
    assert [finding.rule for finding in findings_in(log)] == ["loader-memory", "crash"]


@pytest.mark.parametrize(
    ("log", "rule"),
    [
        (raised(NO_DATA, "predictor.run()"), "op-failed"),
        (raised(NO_DATA, through=THREAD), "op-failed"),
        (raised(f"ValueError: (InvalidArgument) Failed to parse program_desc.{AT}"), "op-failed"),
        (raised(f"OSError: (External) CUDNN error(8).{AT}"), "op-failed"),
        (signal_in("memcpy_avx"), "crash"),
        (raised("ImportError: libGL.so.1: cannot open shared object file"), None),
        (raised("ValueError: bad spec", through=frame("jit/dy2static/spec.py", "check")), None),
    ],
)
def test_half_the_signs_accuse_nothing(findings_in, log, rule):
    assert [finding.rule for finding in findings_in(log)] == ([rule] if rule else [])


def test_a_predictor_is_not_told_of_short_batches(findings_in):
    assert "short-batch" not in findings_in(raised(NO_DATA, "predictor.run()"))[0].advice
