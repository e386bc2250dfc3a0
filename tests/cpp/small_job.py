"""Has the layer time small.cpp, in Paddle's place."""

import contextlib
import ctypes
import json
import os
import time
from ctypes import c_double

from paddle_compile_hooks.record import stages
from paddle_compile_hooks.record.recorder import Recorder
from paddle_compile_hooks.record.timing import Timing
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.cpp import slots
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.import_callbacks import ImportWatcher
from paddle_compile_hooks.shared import capabilities, records

FOLDER = "out/capture/host-1-00"

small = ctypes.CDLL(os.path.abspath("small.so"))
small.scale_double.restype = small.scale_point.restype = c_double
slots.libpaddle = lambda: small
capabilities.imported = lambda: capabilities.Paddle("", "2.6.0", "")
stages.STAGES = (
    stages.Stage("small::Scale", ("long",), "Scale"),
    stages.Stage("small::Around", ("void (*)()",), "Around"),
    stages.Stage("small::Run", ("Pass const*",), "", role=records.PASS, name_at=8),
)
recorder = Recorder()


@contextlib.contextmanager
def timed():
    def note(text):
        recorder.emit(records.Note(text))

    os.makedirs(FOLDER)
    header = records.Process(records.FORMAT, "", None, "host", 1, None, [], "", time.monotonic_ns())
    recorder.emit(header)
    recorder.journal.open(f"{FOLDER}/{records.JOB_FILE}")
    faults.listeners.append(note)
    hooks = Hooks(ImportWatcher(), note)
    timing = Timing(hooks, recorder)
    timing.write_to(FOLDER)
    yield
    timing.close()
    recorder.journal.close(records.End(time.monotonic_ns(), {}))
    hooks.close()


def around(function):
    small.around(ctypes.CFUNCTYPE(None)(function))


def show(*values):
    print(json.dumps(values))


def protections():
    with open("/proc/self/maps") as maps:
        return [line.split()[:2] for line in maps if line.endswith("small.so\n")]
