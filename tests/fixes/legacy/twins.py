"""Makes the same build with the fixes and without, and compares everything that it leaves."""

import contextlib
import re
import traceback
from unittest import mock

import paddle
from hypothesis import HealthCheck, settings

from fixes.legacy.vocabulary import FLUID, base
from fixes.trial import applied, on_trial

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


FIXES = on_trial()


def fixed(chosen=FIXES):
    return applied(chosen)


@contextlib.contextmanager
def new_programs():
    """Default programs, names, name scopes and a scope that nothing has used."""
    programs = base.Program(), base.Program()
    for program in programs:
        program.random_seed = 3
    with contextlib.ExitStack() as stack:
        if not FLUID and paddle.in_dynamic_mode():
            paddle.enable_static()
            stack.callback(paddle.disable_static)
        for guard in (
            base.program_guard(*programs),
            base.unique_name.guard(),
            base.scope_guard(base.core.Scope()),
            mock.patch.object(base.framework, "_name_scope", base.framework.NameScope()),
            # Each op stores this many frames. The rest are pytest's, and slow.
            mock.patch("sys.tracebacklimit", 16, create=True),
        ):
            stack.enter_context(guard)
        yield programs


def _op(desc):
    def attribute(name):
        kind = desc.attr_type(name)
        if kind == base.core.AttrType.BLOCK:
            return desc._block_attr_id(name)
        return str(kind), str(desc.attr(name))

    return (
        desc.type(),
        {slot: desc.input(slot) for slot in desc.input_names()},
        {slot: desc.output(slot) for slot in desc.output_names()},
        {name: attribute(name) for name in desc.attr_names()},
    )


def _block(block):
    """Both sides: C++'s ops and variables, and what Python believes of them."""
    descs = [block.desc.op(index) for index in range(block.desc.op_size())]
    place = {desc: index for index, desc in enumerate(descs)}
    python_place = {op: index for index, op in enumerate(block.ops)}
    return {
        "ops": [_op(desc) for desc in descs],
        "variables": sorted(var.serialize_to_string() for var in block.desc.all_vars()),
        "python ops": [place.get(op.desc) for op in block.ops],
        "python variables": [
            (name, type(var), python_place.get(var.op)) for name, var in block.vars.items()
        ],
    }


def describe(program):
    return [_block(block) for block in program.blocks]


def _outcome(build, chosen):
    result = error = None
    with fixed(chosen), new_programs() as programs:
        try:
            result = build()
        except Exception as raised:
            frames = [frame[:3] for frame in traceback.extract_tb(raised.__traceback__, 1000)]
            error = type(raised), re.sub(r"0x[0-9a-f]+", "", str(raised)), frames
        return error, result, [describe(program) for program in programs]


def same_with_fixes(build, names=FIXES):
    """Asserts that the fixes change nothing. Returns the error's type, and the result."""
    plain, with_fixes = [_outcome(build, chosen) for chosen in ((), names)]
    assert with_fixes == plain
    error, result, _ = plain
    return error and error[0], result
