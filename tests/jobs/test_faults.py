"""However the job ends, its stall is on record; whatever fails in us, the job goes on."""

import os
import signal
from pathlib import Path

import pytest

from profiler import system
from profiler.capture import process_folders
from support import wait_until

pytestmark = pytest.mark.paddle("3.3")

DEATHS = {
    "exception": ("1 / 0", 1),
    "sigterm": ("os.kill(os.getpid(), signal.SIGTERM)", -signal.SIGTERM),
    "exit": ("os._exit(5)", 5),
    "segfault": ("__import__('ctypes').string_at(0)", -signal.SIGSEGV),
    "group killed": ("os.killpg(0, signal.SIGKILL)", -signal.SIGKILL),
}


def processes_naming(text):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if str(text).encode() in (entry / "cmdline").read_bytes():
                found.append(int(entry.name))
        except OSError:
            continue
    return [pid for pid in found if system.Process(pid).is_alive()]


def sidecar_of(jobs):
    """A child that it has just forked has the same command line, and is younger."""
    return min(processes_naming(process_folders(jobs.out)[0]))


@pytest.mark.parametrize("death", DEATHS)
def test_the_stall_under_way_is_named(jobs, death):
    code, status = DEATHS[death]
    done = jobs.profile(jobs.script(f"build(); stall(lambda: {code}, seconds=0.9)"))

    report = jobs.report()  # where the command was killed too, the sidecar has written it
    assert done.returncode == status
    assert report["complete"] == (death in ("exception", "exit"))
    failure = {"exception": ["error"], "segfault": ["crash"]}.get(death, [])
    assert [each["rule"] for each in report["findings"] if each["kind"] == "hazard"] == failure
    stall = report["findings"][len(failure)]
    assert (stall["kind"], stall["culprit"]["function"]) == ("superlinear", "stall")
    assert stall["seconds"] > 0.5
    assert report["ops"]["total"] == 614
    assert_sidecars_end(jobs)


def assert_sidecars_end(jobs):
    wait_until(lambda: not processes_naming(jobs.out / "capture"))


def test_the_sidecar_reports_for_a_script_that_crashed(jobs):
    script = jobs.script("import profiler; profiler.enable('out'); build(); stall(os.abort)")
    done = jobs.python(script)

    assert done.returncode == -signal.SIGABRT
    assert "has ended without a report" in done.stderr
    assert jobs.culprits()[0] == "stall"
    assert_sidecars_end(jobs)


def test_a_sidecar_that_dies_costs_only_samples(jobs):
    script = jobs.script(
        """
        start = time.monotonic()
        build(); print("built", flush=True); input()
        time.sleep(1 + time.monotonic() - start)  # longer than all that was sampled
        print("done")
        """
    )
    job = jobs.start_tool("-o", jobs.out, script)
    jobs.wait_for(job.stdout, "built")
    os.kill(sidecar_of(jobs), signal.SIGKILL)
    done = jobs.finish(job, "\n")

    assert (done.returncode, done.stdout) == (0, "done\n")
    assert any("stack samples cover only" in note for note in jobs.report()["notes"])


def test_a_full_disk_costs_one_warning(jobs):
    script = jobs.script(
        """
        import resource
        build(5)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
        build(); print("done")
        """
    )
    done = jobs.profile(script)

    assert (done.returncode, done.stdout) == (0, "done\n")
    assert done.stderr.count("warning: writing the capture") == 1
    assert any("could not write the rest of its capture" in n for n in jobs.report()["notes"])


def test_pyinstrument_stands_in_where_py_spy_may_not_attach(jobs):
    # A process that is not dumpable may be read only with CAP_SYS_PTRACE, which is dropped here.
    script = jobs.script(
        """
        import ctypes, profiler
        prctl = ctypes.CDLL(None).prctl
        prctl(24, 19, 0, 0, 0)  # PR_CAPBSET_DROP, CAP_SYS_PTRACE
        prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
        profiler.enable("out")
        build(); stall(seconds=1.5, probes=0)  # nor can its loops be read
        """
    )
    done = jobs.python(script)

    assert done.stderr.count("sampling with pyinstrument") == 1
    assert jobs.report()["sampler"] == "pyinstrument"
    assert jobs.culprits()[0] == "stall"
