"""Traces a function with the fixes and without, in one way for Paddle 2.4 to 3.3."""

import contextlib
import importlib
import re
from unittest import mock

import paddle
import pytest

from fixes.trial import applied, on_trial
from support import is_release

FIXES = on_trial()

_PACKAGE = "fluid.dygraph.dygraph_to_static" if is_release("2.4") else "jit.dy2static"


def dy2static(module):
    return importlib.import_module(f"paddle.{_PACKAGE}.{module}")


def needs(fix):
    return pytest.mark.skipif(fix not in FIXES, reason=f"{fix} does not apply to this Paddle")


def whole_graph(target, **options):
    if not is_release("2.4", "2.5"):
        options["full_graph"] = True
    return paddle.jit.to_static(target, **options)


@contextlib.contextmanager
def fresh_start(chosen=FIXES):
    """Dynamic mode, and names and seeds as in a new process."""
    with contextlib.ExitStack() as stack:
        if not paddle.in_dynamic_mode():
            paddle.disable_static()
            stack.callback(paddle.enable_static)
        stack.enter_context(applied(chosen))
        stack.enter_context(paddle.utils.unique_name.guard())
        if is_release("3"):
            framework = paddle.base.framework
            stack.enter_context(
                mock.patch.object(framework, "_name_struct", framework.NameStruct())
            )
        # Each op stores this many frames. The rest are pytest's, and slow.
        stack.enter_context(mock.patch("sys.tracebacklimit", 16, create=True))
        paddle.seed(7)
        yield


def bare_and_fixed(run):
    outcomes = []
    for chosen in ((), FIXES):
        with fresh_start(chosen):
            outcomes.append(run())
    return outcomes


def same_with_fixes(run):
    """Returns what `run` returned."""
    bare, fixed = bare_and_fixed(run)
    assert fixed == bare
    return bare


def counting(owner, name):
    """Records the calls of a function, which still runs."""
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def without_temporary_files(text):
    """Converted code is in files with random names."""
    return re.sub(r"[^\s\"]*to_static_tmp[^\s\"]*", "", str(text))


def describe(program):
    """Ops, operands and attributes, and the stack that each op stores."""
    if is_release("3"):
        ops = program.global_block().ops
        stacks = [op.callstack for op in ops if op.has_attr("op_callstack")]
    else:
        stacks = [op.attr("op_callstack") for block in program.blocks for op in block.ops]
    # Some names are numbered through the whole process.
    names = {}
    text = re.sub(
        r"\b(?:eager_tmp|tmp|var)_\d+",
        lambda name: f"name_{names.setdefault(name[0], len(names))}",
        str(program),
    )
    return text.splitlines(), [without_temporary_files(stack) for stack in stacks]
