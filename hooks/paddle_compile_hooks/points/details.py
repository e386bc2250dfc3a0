"""What a span notes about its call, so that the analysis can say why it happened.

Each takes the call's arguments, and returns plain data. Under `after` it may put a function that
takes the call's result and returns more.
"""

from __future__ import annotations

from typing import Any, Callable, Dict

from paddle_compile_hooks.wrappers import Arguments

Detail = Dict[str, Any]
Describe = Callable[[Arguments], Detail]

MAX_TEXT = 200
MAX_CLAUSES = 200


def standalone(args: Arguments) -> Detail:
    """This executor builds its instructions during its first run."""
    return {"lazy": True}


def legacy_pass(args: Arguments) -> Detail:
    return {"subject": str(args[2])} if len(args) > 2 else {}


def distributed_pass(args: Arguments) -> Detail:
    return {"subject": str(args[0].name)}


def pass_manager(args: Arguments) -> Detail:
    return {"subject": ", ".join(args[0].passes())[:MAX_TEXT]}


def converted_function(args: Arguments) -> Detail:
    return _subject(args[1])


def traced_function(args: Arguments) -> Detail:
    cache, key = args[:2]
    inputs = [*key.input_args_with_spec, *dict(key.input_kwargs_with_spec or {}).values()]
    return {
        **_subject(key.function_spec.dygraph_function),
        "cache": id(cache),
        "cached": len(cache._caches),
        "guards": [f"argument {n} is {_input(value)}" for n, value in enumerate(inputs, 1)],
    }


def translated_frame(args: Arguments) -> Detail:
    """The clause that failed is the one in which this guard differs from the last."""

    def guards(result: Any) -> Detail:
        text = getattr(result[1], "inlined_expr", None) or getattr(result[1], "expr", "")
        clauses = text.replace("lambda frame: ", "").split(" and ")
        return {"guards": [clause[:MAX_TEXT] for clause in clauses[:MAX_CLAUSES]]}

    cache, code = args[0].cache, args[1].f_code
    # Compiling a method once for each of several objects is no recompile.
    known = {"cache": id(args[1].f_locals.get("self", code)), "cached": int(code in cache)}
    return {"subject": code.co_name, "where": _where(code), **known, "after": guards}


def _subject(function: Any) -> Detail:
    function = getattr(function, "__func__", function)
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    code = getattr(function, "__code__", None)
    name = getattr(function, "__qualname__", type(function).__name__)
    return {"subject": name, "where": code and _where(code)}


def _where(code: Any) -> str:
    return f"{code.co_filename}:{code.co_firstlineno}"


def _input(value: Any) -> str:
    """Never calls the user's `__repr__`."""
    if type(value).__name__.endswith("InputSpec"):
        return f"a {str(value.dtype).rpartition('.')[2]} tensor of shape {list(value.shape)}"
    if type(value) in (list, tuple, dict):
        items = value.values() if type(value) is dict else value
        return f"[{', '.join(map(_input, items))}]"[:MAX_TEXT]
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)[:MAX_TEXT]
    return f"the {type(value).__name__} at {id(value):#x}"
