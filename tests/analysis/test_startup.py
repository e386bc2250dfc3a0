"""The parts of a job's start, and the findings in them, on a fake clock."""

import pytest

from captures import MAIN, Script, library_frame, paddle_frame
from paddle_compile_hooks.shared import records
from profiler.analysis import analyse, wording
from profiler.capture.model import Frame
from profiler.reports.summary import summary

IMPORTING = library_frame("_find_and_load", "<frozen importlib._bootstrap>")
FILL = paddle_frame("forward", 9, "paddle/nn/initializer/normal.py")
LOAD = paddle_frame("set_state_dict", 9, "paddle/nn/layer/layers.py")
CALL = paddle_frame("__call__", 9, "paddle/nn/layer/layers.py")
BATCH = paddle_frame("__next__", 9, "paddle/io/dataloader/dataloader_iter.py")
OWN = Frame("train.py", 7, "prepare")


def launched(release=(3, 3)):
    preludes = [(0, 0.1, records.PYTHON), (0.1, 1, records.IMPORT + "paddle")]
    return Script(launch=0.0, preludes=preludes, release=release)


def step(script):
    start = script.now
    script.work(0.5, CALL)
    script.process.results[records.STEP] = start, script.now
    script.work(30, CALL)


def test_every_second_has_a_name_though_no_graph_is_built():
    script = launched()
    script.work(2, IMPORTING, library_frame("<module>", "cv2/__init__.py"), IMPORTING)
    script.work(0.6, FILL)
    script.work(0.7, LOAD)
    script.sleep(0.8, BATCH._replace(line=8))
    script.work(0.2, BATCH)
    script.work(0.9, OWN)
    script.collect(0.4, OWN)
    script.sleep(0.3, OWN._replace(line=8))
    step(script)

    report = summary(analyse([script.ended()]))

    parts = {part["name"]: part["seconds"] for part in report["startup"]["parts"]}
    expected = {
        "starting Python": 0.1, "import paddle": 0.9, "import cv2": 2, "filling weights": 0.6,
        "loading weights": 0.7, "waiting": 1.1, "data": 0.2, "the script's own work": 0.9,
        "garbage collection": 0.4, "the first step": 0.5,
    }  # fmt: skip
    assert parts == pytest.approx(expected, abs=0.05)
    assert list(parts) == list(expected)
    assert sum(parts.values()) == pytest.approx(report["startup"]["seconds"])
    assert report["startup"]["seconds"] == pytest.approx(7.4)
    assert report["compile_seconds"] == 0
    assert [finding["title"] for finding in report["findings"]] == ["Importing cv2 takes long"]


def test_what_was_not_sampled_is_unnamed_and_not_guessed():
    script = launched()
    script.work(1, OWN)
    script.process.samples.clear()

    startup = script.analysed().startup

    assert (startup.parts["unnamed"], startup.has_result) == (pytest.approx(1), False)


def test_a_job_that_only_predicts_has_its_result_when_the_model_returns():
    script = launched()
    script.work(2, CALL)
    script.work(5, OWN)

    startup = script.analysed().startup

    assert (startup.seconds, startup.has_result) == (pytest.approx(3, abs=0.05), True)


def test_a_capture_of_format_1_has_no_startup():
    script = Script()
    script.ops(5)
    assert summary(analyse([script.ended()]))["startup"] is None


@pytest.mark.parametrize(
    ("stack", "sleep", "title"),
    [
        ([library_frame("wait", "subprocess.py")], {"child": "tar"}, "a child process (tar)"),
        ([library_frame("create_connection", "socket.py")], {}, "a host"),
        ([library_frame("wait", "threading.py")], {}, "a lock or another thread"),
        ([paddle_frame("init_parallel_env", 9, "paddle/distributed/parallel.py")], {}, "a peer"),
        ([], {"on_disk": True}, "a disk"),
    ],
)
def test_a_long_wait_is_named_and_is_no_compile_time(stack, sleep, title):
    script = launched()
    script.ops(100)
    script.sleep(4, OWN, *stack, **sleep)
    script.ops(100)

    build = script.analysed()

    (finding,) = build.findings
    assert (finding.kind, finding.rule, finding.user_site) == ("slow", "waiting", OWN)
    assert finding.title.endswith(f"waits for {title}") and "scale" not in finding.advice
    assert finding.seconds == pytest.approx(4, abs=0.1)
    assert build.compile_seconds < 0.2


def test_a_healthy_jobs_short_waits_are_no_finding():
    script = launched()
    for _ in range(10):
        script.sleep(0.05, OWN)
        script.ops(1000)

    assert script.analysed().findings == []


def test_waits_that_grow_with_the_graph_are_not_superlinear():
    script = launched()
    for index in range(400):
        script.sleep(index * 1e-4, OWN)
        script.op(seconds=2e-3)

    assert [(each.kind, each.rule) for each in script.analysed().findings] == [("slow", "waiting")]


def test_a_wait_after_the_first_step_is_no_finding():
    script = launched()
    step(script)
    script.sleep(60, OWN)

    assert script.analysed().findings == []


def test_the_collector_is_blamed_and_not_the_line_that_it_interrupts():
    script = launched()
    for _ in range(10):
        script.ops(20)
        script.collect(0.3, OWN)

    (finding,) = script.analysed().findings

    assert (finding.rule, finding.count) == ("garbage-collection", 10)
    assert finding.seconds == pytest.approx(3, abs=0.01)
    assert "set off by the making of many objects" in finding.title


def test_a_collection_that_is_asked_for_names_the_line_that_asks():
    script = launched()
    script.process.sources = {OWN.file: {OWN.line: "    gc.collect()"}}
    script.ops(20)
    script.collect(2, OWN)

    (finding,) = script.analysed().findings

    assert (finding.culprit, finding.rule) == (OWN, "garbage-collection")
    assert "which prepare asks for" in finding.title


@pytest.mark.parametrize(
    ("release", "loads", "advice"),
    [
        ((3, 3), True, "then call `set_state_dict`"),
        ((2, 6), True, "get_tensor"),
        ((3, 3), False, "Uniform"),
    ],
)
def test_weights_that_take_long_to_fill(release, loads, advice):
    script = launched(release)
    script.work(3, OWN, FILL)
    script.work(0.3 * loads, LOAD)
    step(script)

    (finding,) = script.analysed().findings

    assert (finding.rule, finding.culprit) == ("weight-init", OWN)
    assert ("overwritten" in finding.title) == loads and advice in finding.advice


def test_the_scripts_own_work_is_named_where_it_is_most_of_the_wait():
    script = launched()
    script.work(8, OWN)
    step(script)

    profile = analyse([script.ended()])

    assert wording.verdict(profile) == "prepare takes long before the first result: 8.0 s."


def test_small_costs_are_added_up_by_callee():
    script, operator = launched(), paddle_frame("__impl__", 579, "paddle/base/math_op_patch.py")
    for index in range(300):
        leaf = library_frame(("getmodule", "findsource")[index % 2], "inspect.py", 900)
        script.work(0.005, operator, library_frame("stack", "inspect.py"), leaf)
        script.op(seconds=0.01)

    (finding,) = script.analysed().findings

    assert finding.title.startswith("stack (inspect.py) takes little time in each call")
    assert (finding.culprit, finding.user_site) == (operator, MAIN)
    assert finding.seconds == pytest.approx(1.5, rel=0.3)


def test_time_between_cells_is_in_no_figure():
    script = launched()
    script.ops(100)
    script.process.pauses.append((script.now, script.now + 8))
    script.sleep(8, library_frame("select", "selectors.py"))
    script.ops(100)

    build = script.analysed()

    assert (build.compile_seconds, build.findings) == (pytest.approx(0.04, abs=0.01), [])
    assert build.startup.seconds == pytest.approx(1.04)


CONVERT = paddle_frame("convert_with_cache", 9, "paddle/jit/dy2static/program_translator.py")


def convert_again(script, sampled_in):
    with script.span("to_static", "convert", records.CONVERSION, where="net.py:3") as span:
        span.caller = CONVERT
        script.work(0.03, sampled_in)
    script.op(seconds=0.01)


def test_a_repeat_is_known_by_its_caller_where_the_samples_miss_its_calls():
    script = launched()
    script.process.fixes_available = ["method-reconversion"]
    for _ in range(100):
        convert_again(script, sampled_in=OWN)

    (finding,) = script.analysed().findings

    assert finding.fix == "method-reconversion" and "--fix" in finding.advice


def test_the_small_pieces_of_a_proved_stall_belong_to_its_finding():
    script = launched()
    for _ in range(100):
        convert_again(script, sampled_in=CONVERT)
        script.work(0.02, CONVERT._replace(line=10))
        script.op(seconds=0.01)

    (finding,) = script.analysed().findings

    assert (finding.kind, finding.rule) == ("repeated-work", "method-reconversion")
    assert finding.seconds == pytest.approx(5, rel=0.25)
