"""What a span notes about its call, so that the analysis can say why it happened.

Each takes the call's arguments.
"""

from __future__ import annotations

import sys
from typing import Any

from paddle_compile_hooks.accelerate.cache import model_of
from paddle_compile_hooks.record.points.sot import MAX_TEXT, follows_break
from paddle_compile_hooks.runtime.wrappers import Arguments
from paddle_compile_hooks.shared import records
from paddle_compile_hooks.shared.hook_table import plain_name
from paddle_compile_hooks.shared.masking import Guards, masked
from paddle_compile_hooks.shared.records import Detail

_guards = Guards()


def standalone(args: Arguments) -> Detail:
    return Detail(records.LAZY_EXECUTOR)


def legacy_pass(args: Arguments) -> Detail:
    return Detail(subject=str(args[2]) if len(args) > 2 else None)


def applied_pass(args: Arguments) -> Detail:
    """Notes passes that Paddle runs with no call that the C++ layer could redirect."""
    return Detail(records.PASS, subject=args[2] if isinstance(args[2], str) else ", ".join(args[2]))


def distributed_pass(args: Arguments) -> Detail:
    return Detail(subject=str(args[0].name))


def pass_manager(args: Arguments) -> Detail:
    return Detail(subject=", ".join(args[0].passes())[:MAX_TEXT])


def predictor(args: Arguments) -> Detail:
    model = model_of(args[0])
    return Detail(records.PREDICTOR, subject=model and masked(model))


def converted_function(args: Arguments) -> Detail:
    return _about(records.CONVERSION, args[1])


def traced_function(args: Arguments) -> Detail:
    cache, key = args[:2]
    inputs = [*key.input_args_with_spec, *dict(key.input_kwargs_with_spec or {}).values()]
    guards = (f"argument {number} is {_input(each)}" for number, each in enumerate(inputs, 1))
    return _about(records.TRACE, key.function_spec.dygraph_function)._replace(
        cache=id(cache),
        cached=len(cache._caches),
        guards=list(map(_guards.masked, guards)),
    )


def exported(args: Arguments) -> Detail:
    model = args[0] if args else None
    name = getattr(model, "__name__", type(model).__name__)
    return Detail(records.EXPORT, subject=name, cache=None if model is None else id(model))


def peers(args: Arguments) -> Detail:
    return Detail(records.AWAITING_PEERS, subject=", ".join(map(str, args[0]))[:MAX_TEXT])


def translated_frame(args: Arguments) -> Detail:
    cache, code = args[0].cache, args[1].f_code
    # Compiling a method once for each of several objects is no recompile.
    owner = id(args[1].f_locals.get("self", code))
    detail = Detail(
        records.TRACE, subject=plain_name(code.co_name), where=_where(code), by_sot=True
    )
    follows = follows_break(sys._getframe())
    return detail._replace(cache=owner, cached=int(code in cache), follows_break=follows)


def _about(role: str, function: Any) -> Detail:
    function = getattr(function, "__func__", function)
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    code = getattr(function, "__code__", None)
    name = getattr(function, "__qualname__", type(function).__name__)
    return Detail(role, subject=name, where=code and _where(code))


def _where(code: Any) -> str:
    return f"{code.co_filename}:{code.co_firstlineno}"


def _input(value: Any) -> str:
    """Describes an argument. It never calls the user's `__repr__`."""
    if type(value).__name__.endswith("InputSpec"):
        return f"a {str(value.dtype).rpartition('.')[2]} tensor of shape {list(value.shape)}"
    if type(value) in (list, tuple, dict):
        items = value.values() if type(value) is dict else value
        return f"[{', '.join(map(_input, items))}]"[:MAX_TEXT]
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)[:MAX_TEXT]
    return f"the {type(value).__name__} at {id(value):#x}"
