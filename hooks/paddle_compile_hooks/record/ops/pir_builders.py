"""Wraps the builtins that build PIR's ops, under Paddle's names and under the script's own.

A builtin keeps one wrapper for the life of the process, so a name that was taken during one
recording serves the next as well.
"""

from __future__ import annotations

import collections
import itertools
import sys
import types
from time import monotonic_ns as clock
from typing import Any, Callable, Iterator

from paddle_compile_hooks.record import interrupts
from paddle_compile_hooks.record.ops import holders
from paddle_compile_hooks.record.ops.holders import Pairs
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.runtime.wrappers import Function, as_builtin, leave_traceback
from paddle_compile_hooks.shared import capabilities

PART = "recording ops"

# What builds ops, besides all of `pir.ops`.
CORE_BUILDERS = ("call_vjp", "call_decomp_rule", "call_decomp_vjp")
PIR_BUILDERS = (
    "build_assert_op", "build_if_op", "build_pipe_for_block", "build_pipe_for_pylayer",
    "build_pylayer_op", "build_while_op", "cf_has_elements", "cf_yield", "create_loaded_parameter",
    "append_shadow_output", "append_shadow_outputs", "append_print",
)  # fmt: skip


class Listener:
    """Where the wrappers report. Between recordings the counter stands still, so they do not."""

    def __init__(self) -> None:
        self.counter: Any = types.SimpleNamespace(value=0)
        self.on_call: Callable[..., None] = lambda *_: None
        self.eager_ops: Iterator[int] = itertools.count()


listener = Listener()
_wrappers: Pairs = {}
_own_cells: set[int] = set()  # the ids of those in which the wrappers keep their builtins


def timed(builder: Function) -> Function:
    """Not `around`: eager mode calls these too, and an op takes little time."""

    def timed_call(*args: Any, **kwargs: Any) -> Any:
        counter = listener.counter
        before = counter.value
        start = clock()
        try:
            result = builder(*args, **kwargs)
        except BaseException:
            interrupts.deliver()
            leave_traceback()
            raise
        if before is None or counter.value != before:
            try:
                listener.on_call(before, start, clock() - start, result, args)
            except Exception as fault:
                faults.report(PART, fault)
        else:
            next(listener.eager_ops)
        if interrupts.is_pending:
            interrupts.deliver()
        return result

    return timed_call


TIMED_CODE = timed(len).__code__
interrupts.must_wait[TIMED_CODE] = True


def wrap_builtins(patches: Patches) -> bool:
    """Returns whether that reached every holder. Else some builtin may be called unwrapped."""
    pairs = _pairs()
    patches.set_everywhere(pairs.values())
    # Paddle's own holders are known, which spares most jobs the search of the heap.
    holders.replace(holders.references_in(_paddles_holders(), pairs), pairs)
    back = _reversed(pairs)
    patches.add(lambda: holders.replace(holders.references_in(_paddles_holders(), back), back))
    return _wrap_early_names(patches, pairs)


def _wrap_early_names(patches: Patches, pairs: Pairs) -> bool:
    """Replaces a builtin in all its holders or in none, as the script may compare them."""
    excess = _count_outside_references(pairs)
    held = {key: pair for key, pair in pairs.items() if excess[key]}
    if not held:
        return True
    references = holders.find_references(held, _own_cells)
    found = collections.Counter(reference.function for reference in references)
    whole = {key: pair for key, pair in held.items() if found[key] >= excess[key]}
    if whole:
        back = _reversed(whole)
        patches.add(lambda: holders.replace(holders.find_references(back, ()), back))
        holders.replace((each for each in references if each.function in whole), whole)
    return len(whole) == len(held)


def _count_outside_references(pairs: Pairs) -> dict[int, int]:
    """We hold all builtins alike and no script holds all, so the least held shows our part."""
    # Those of the top module are compared apart, since Python may keep a copy of its names.
    counts = {
        key: (pair[0].__name__ in CORE_BUILDERS, sys.getrefcount(pair[0]))
        for key, pair in pairs.items()
    }
    least = dict(sorted(counts.values(), reverse=True))
    return {key: count - least[group] for key, (group, count) in counts.items()}


def _pairs() -> Pairs:
    libpaddle = capabilities.module("paddle.base.libpaddle")
    pir = libpaddle.pir
    builders = [*vars(pir.ops).values(), *(vars(pir).get(name) for name in PIR_BUILDERS)]
    builders += [vars(libpaddle).get(name) for name in CORE_BUILDERS]
    builtins = [builder for builder in builders if isinstance(builder, types.BuiltinFunctionType)]
    for builtin in builtins:
        if id(builtin) not in _wrappers:
            call = timed(builtin)
            _own_cells.update(map(id, call.__closure__ or ()))
            _wrappers[id(builtin)] = builtin, as_builtin(call, builtin)
    return {id(builtin): _wrappers[id(builtin)] for builtin in builtins}


def _reversed(pairs: Pairs) -> Pairs:
    return {id(new): (new, old) for old, new in pairs.values()}


def _paddles_holders() -> Iterator[Any]:
    """Beside its modules: the legacy `Variable`, and the closures of `Value`'s operators."""
    yield capabilities.module("paddle.base.framework").Variable
    for method in vars(capabilities.module("paddle.base.libpaddle").pir.Value).values():
        yield from getattr(method, "__closure__", None) or ()
