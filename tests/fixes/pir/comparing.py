"""Builds a program with the fixes and without, and records all that might differ."""

import contextlib
import re
import sys
import traceback
from unittest import mock

import hypothesis
import paddle
from paddle.amp.auto_cast import amp_global_state
from paddle.base import framework

from fixes.trial import applied, on_trial


def examples(count):
    return hypothesis.settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )


FIXES = on_trial()


def installed(chosen=FIXES):
    return applied(chosen)


@contextlib.contextmanager
def fresh_start():
    """Empty default programs, and Paddle's names and seeds as in a new process."""
    main, startup = paddle.static.Program(), paddle.static.Program()
    amp_state = amp_global_state()
    with contextlib.ExitStack() as stack:
        stack.callback(paddle.disable_static)
        paddle.enable_static()
        stack.enter_context(mock.patch.dict(vars(amp_state)))
        stack.enter_context(mock.patch.object(framework, "_name_struct", framework.NameStruct()))
        stack.enter_context(paddle.utils.unique_name.guard())
        stack.enter_context(paddle.static.scope_guard(paddle.static.Scope()))
        stack.enter_context(paddle.static.program_guard(main, startup))
        # Paddle stores a stack for each op, and pytest's frames would double the time.
        stack.enter_context(mock.patch.object(sys, "tracebacklimit", 12, create=True))
        paddle.seed(7)
        yield main, startup


def text_of(program):
    """Ops, operands, types and attributes, less the numbers that rise through the process."""
    return re.sub(r'(function_id:|"var_|"preserved_index_)\d+', r"\1", str(program)).splitlines()


def describe(program):
    stacks = [op.callstack for op in program.global_block().ops if op.has_attr("op_callstack")]
    return text_of(program), stacks


def outcome(build, chosen):
    with installed(chosen), fresh_start() as programs:
        result = error = None
        try:
            result = build()
        except Exception as raised:
            frames = [frame[:3] for frame in traceback.extract_tb(raised.__traceback__, 100)]
            error = type(raised), str(raised), frames
        # This op shows where the builder was left.
        paddle.full([1], 42)
        return {"error": error, "result": result, "programs": [describe(p) for p in programs]}


def assert_unchanged(build, raises=None, names=FIXES):
    """Returns what `build` returned."""
    bare, fixed = (outcome(build, chosen) for chosen in ((), names))
    assert (bare["error"] and bare["error"][0]) is raises, bare["error"]
    assert fixed == bare
    return fixed["result"]
