"""The probe's entry point, and the check that it understands this interpreter."""

from __future__ import annotations

import ctypes
import platform
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache

from profiler.sidecar.loops.layouts import VERSION, VERSIONS
from profiler.sidecar.loops.memory import Memory
from profiler.sidecar.loops.model import RunningLoop, UnsupportedInterpreter
from profiler.sidecar.loops.nest import Nests

_ATTEMPTS = 3


class LoopReader:
    """Reads the running loops of a job that uses the same Python executable as this process."""

    def __init__(self, memory_fd: int) -> None:
        """`memory_fd` is the job's `/proc/self/mem`, and stays the caller's to close."""
        if not _reads_own_loops():
            python = f"{platform.python_implementation()} {platform.python_version()}"
            raise UnsupportedInterpreter(f"cannot read the running loops of this build of {python}")
        self._nests = Nests(Memory(memory_fd))

    def read(self, thread_state: int) -> list[RunningLoop] | None:
        """The loops of the thread with this `PyThreadState`, outermost first; None if torn."""
        for _ in range(_ATTEMPTS):
            # Reused memory can hold anything, so `Torn` is not the only way to fail.
            with suppress(Exception):
                return self._nests.read(thread_state)
        return None


@lru_cache(maxsize=1)
def _reads_own_loops() -> bool:
    if platform.python_implementation() != "CPython" or VERSION not in VERSIONS:
        return False
    thread_state: Future[int] = Future()
    finished = threading.Event()
    specimen = threading.Thread(target=_Specimen().wait_in_loops, args=(thread_state, finished))
    specimen.start()
    try:
        with open("/proc/self/mem", "rb", buffering=0) as memory:
            loops = Nests(Memory(memory.fileno())).read(thread_state.result(timeout=10))
    except Exception:
        return False
    finally:
        finished.set()
        specimen.join()
    found = [(loop.length, loop.position, loop.item) for loop in loops]
    return found[: len(_Specimen.LOOPS)] == _Specimen.LOOPS


class _Specimen:
    """Known loops that go through most of the table of layouts."""

    LOOPS = [(3, 1, "float"), (5, 1, "int"), (1, 1, "str"), (3, None, "float")]  # noqa: RUF012

    def __init__(self) -> None:
        self.weights = [0.1, 0.2, 0.3]

    def wait_in_loops(self, thread_state: Future[int], finished: threading.Event) -> None:
        current_state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))
        for _weight in self.weights:
            for _index in range(5):
                for _name in {"weight": 1}:
                    while self.weights and not thread_state.done():
                        thread_state.set_result(current_state())
                        finished.wait()
