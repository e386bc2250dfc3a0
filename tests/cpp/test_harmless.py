"""What passes through the layer comes out as it would without it."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from profiler import capture
from support import ROOT

pytestmark = pytest.mark.paddle("2.6", "3")
STRESS = Path(__file__).with_name("stress.py")


def test_exceptions_threads_and_forks(jobs):
    done = jobs.python(STRESS, jobs.folder)

    assert (done.returncode, done.stdout[-9:]) == (0, "unharmed\n"), done.stderr
    processes = sorted(capture.read(jobs.out), key=lambda process: len(process.spans))
    child, parent = ([span for span in each.spans if span.is_cpp] for each in processes)
    assert all(span.finished for span in (*child, *parent))
    assert len({span.thread for span in parent}) > 1
    assert [span.label for span in child].count("PrepareExecutor") == 1
    assert [span.label for span in parent].count("PrepareExecutor") == 3


def test_the_same_under_the_sanitizers(jobs):
    library = jobs.folder / "sanitized.so"
    flags = "-O0 -fsanitize=address,undefined -fno-sanitize-recover=all"
    build = [sys.executable, ROOT / "hatch_build.py", library]
    subprocess.run(build, check=True, env={**jobs.environment, "CXXFLAGS": flags})
    runtimes = [
        subprocess.check_output(["c++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    jobs.environment["LD_PRELOAD"] = " ".join(runtimes)
    # ASan stands between Paddle and `dlopen`, which then does not search Paddle's own folder.
    jobs.environment["LD_LIBRARY_PATH"] = str(Path(find_spec("paddle").origin).with_name("libs"))
    # Python keeps its memory to the end, and Paddle's own library is not ours to judge.
    jobs.environment["ASAN_OPTIONS"] = "detect_leaks=0:alloc_dealloc_mismatch=0"

    done = jobs.python(STRESS, jobs.folder, library)

    assert (done.returncode, done.stdout[-9:]) == (0, "unharmed\n"), done.stderr
    assert any(span.is_cpp for each in capture.read(jobs.out) for span in each.spans)
