"""A job that fails leads with its error, by the rules that `explain` has for a log."""

import json
import sys

import pytest

from support import COMMAND

newest = pytest.mark.paddle("3.3")

FAILING = """
import sys, profiler
profiler.enable("out")
class Stuck(Exception): pass
def load():
    len("hunter2-FAKE"), {failing}  # FAKE
{call}
"""


def first_finding(jobs):
    return jobs.report()["findings"][0]


@pytest.mark.parametrize(
    ("failing", "call", "said"),
    [
        ("{}[1]", "load()", "KeyError"),
        ("(_ for _ in ()).throw(Stuck('no shard'))", "load()", "Stuck"),
        ("1 / 0", "try: load()\nexcept Exception: sys.exit(1)", "ZeroDivisionError"),
    ],
)
def test_any_exception_is_named_with_its_line_and_no_string_of_the_source(
    jobs, failing, call, said
):
    done = jobs.python(jobs.script(FAILING.format(failing=failing, call=call), prelude=False))

    finding = first_finding(jobs)
    assert (finding["rule"], finding["title"]) == ("error", f"The job raised {said}")
    assert (finding["user_site"]["file"], finding["user_site"]["line"]) == ("job.py", 6)
    assert done.returncode == 1
    assert not [f for f in jobs.out.rglob("*") if f.is_file() and b"FAKE" in f.read_bytes()]


@pytest.mark.parametrize("call", ["sys.exit(4)", "raise KeyboardInterrupt", "pass"])
def test_an_exit_or_a_ctrl_c_is_no_error(jobs, call):
    jobs.python(jobs.script(FAILING.format(failing="0", call=call), prelude=False))

    assert [each for each in jobs.report()["findings"] if each["kind"] == "hazard"] == []


@pytest.mark.paddle("2.6", "3")
def test_a_capture_and_its_log_get_one_rule(jobs):
    script = """
        import paddle
        paddle.inference.create_predictor(paddle.inference.Config("gone/net.pdmodel", "gone/w"))
    """
    log = jobs.profile("--quiet", jobs.script(script)).stderr
    explained = json.loads(jobs.finish(jobs.start(COMMAND, "explain", "--json", "-"), log).stdout)

    ours, theirs = first_finding(jobs), explained["findings"][0]
    assert ours["rule"] == theirs["rule"] == "model-file"
    assert ours["advice"] == theirs["advice"]
    assert ours["title"].startswith(theirs["title"])


@newest
def test_a_crash_is_placed_at_the_line_that_was_building(jobs):
    script = """
        import ctypes, profiler
        with profiler.phase("rewriting"):
            ctypes.string_at(0)
    """
    jobs.profile(jobs.script(script))

    finding = first_finding(jobs)
    assert (finding["rule"], finding["title"]) == ("crash", "The process got SIGSEGV")
    assert finding["user_site"]["file"] == "job.py"


POOL = """
import multiprocessing, sys, time
import paddle

def load_model():
    time.sleep(0.1)
    with open("deaths", "a") as deaths:
        deaths.write("x")
    raise FileNotFoundError("no weights")

def deaths():
    with open("deaths", "a+") as file:
        return file.tell()

if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(1, load_model) as pool:
        while deaths() < 3:
            pool.apply_async(len, [[]]).wait(0.2)
"""


@pytest.mark.paddle
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_that_die_in_turn_are_one_finding_with_their_line(jobs, method):
    done = jobs.profile(jobs.script(POOL, prelude=False), method)

    finding = first_finding(jobs)
    assert done.returncode == 0
    assert finding["title"] == f"{finding['count']} workers died of FileNotFoundError"
    assert finding["user_site"] == {"file": "job.py", "line": 9, "function": "load_model"}
    assert "no weights" in finding["evidence"]


@newest
def test_one_worker_that_dies_in_a_job_that_ends_well_is_no_finding(jobs):
    script = """
        import multiprocessing
        worker = multiprocessing.Process(target=divmod, args=(1, 0))
        worker.start(); worker.join()
    """
    jobs.profile(sys.executable, jobs.script(script))

    assert [each for each in jobs.report()["findings"] if each["kind"] == "hazard"] == []
