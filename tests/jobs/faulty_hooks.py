"""A job in which each of the profiler's hooks raises in turn, each in a forked child.

A hook is any function of ours that one of our wrappers calls. They are found by running the work.
"""

import contextlib
import gc
import importlib
import inspect
import json
import os
import sys
import traceback

import paddle
from varied_work import work

import profiler

paddle.base.core.eval_frame_skip_file_prefix((__file__,))  # or SOT would translate the watchers


def is_ours(frame):
    return frame is not None and "/paddle_compile_hooks/" in frame.f_code.co_filename


def is_wrapper(frame):
    """It stands in for a function of Paddle's or Python's, or contains the faults of the rest."""
    code = frame.f_code
    is_plumbing = code.co_filename.endswith(("/import_callbacks.py", "/faults.py", "/wrappers.py"))
    return is_plumbing or code.co_flags & inspect.CO_VARKEYWORDS or code.co_name == "extract_stack"


def hook_in(frame, event):
    if event != "call" or not is_ours(frame) or is_wrapper(frame):
        return None
    if frame.f_code.co_flags & inspect.CO_GENERATOR:  # Python closes one as its maker returns
        return None
    callers = [each for each, _ in traceback.walk_stack(frame.f_back) if is_ours(each)]
    if is_ours(frame.f_back) and all(map(is_wrapper, callers)):
        return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_code.co_name}"
    return None


def in_a_child(watch):
    """The work's result, the child's status and what it said."""
    with open("said", "w+") as said, open("result", "w+") as result:
        if not os.fork():
            os.dup2(said.fileno(), 2)
            sys.setprofile(watch)
            json.dump([work(), sorted(seen)], result)
            result.flush()
            os._exit(0)
        status = os.wait()[1]
        said.seek(0), result.seek(0)
        return status, json.loads(result.read() or "[null, []]"), said.read()


def failing(name):
    def watch(frame, event, argument):
        if hook_in(frame, event) == name:
            raise RuntimeError(f"{name} is broken")

    return watch


seen = set()
importlib.import_module("paddle.jit.sot.opcode_translator.executor.executor_cache")
gc.freeze()  # these two spare each child a second
if sys.argv[1] == "enable":
    profiler.enable("out")
with profiler.profile("out") if sys.argv[1] == "profile" else contextlib.nullcontext():
    _, (expected, hooks), _ = in_a_child(lambda f, event, _: seen.add(hook_in(f, event) or ""))
    for hook in filter(None, hooks):
        status, (result, _), said = in_a_child(failing(hook))
        notes = [
            line for line in said.splitlines() if line.startswith("paddle-compile-prof: warning")
        ]
        print(json.dumps([hook, status, result == expected, notes]), flush=True)
    print(json.dumps(expected))
