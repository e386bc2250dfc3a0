"""Wraps a function of Paddle's so that its callers cannot tell."""

from __future__ import annotations

import ctypes
import functools
import operator
import sys
from types import ModuleType
from typing import Any, Callable, Dict, Optional, Tuple

from paddle_compile_hooks.runtime import faults

Function = Callable[..., Any]
Arguments = Tuple[Any, ...]
Keywords = Dict[str, Any]
Enter = Callable[[Arguments, Keywords], Any]
Leave = Callable[[Any, Any, Optional[BaseException]], None]


def around(original: Function, part: str, enter: Enter, leave: Leave | None = None) -> Function:
    """Calls `enter(args, kwargs)`, the original, then `leave(state, result, error)`.

    `state` is what `enter` returned; where that is None, `leave` is skipped. An error in either
    is reported as a fault of `part` and never reaches the caller.
    """

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            state = enter(args, kwargs)
        except Exception as fault:
            faults.report(part, fault)
            state = None
        try:
            result = original(*args, **kwargs)
        except BaseException as error:
            if state is not None and leave is not None:
                with faults.contained(part):
                    leave(state, None, error)
            leave_traceback()
            raise
        if state is not None and leave is not None:
            try:  # not `faults.contained`, which would cost each training step a few microseconds
                leave(state, result, None)
            except Exception as fault:
                faults.report(part, fault)
        return result

    return wrapper


def argument(args: Arguments, kwargs: Keywords, index: int, name: str) -> Any:
    """Returns an argument however it was passed, or None."""
    return args[index] if len(args) > index else kwargs.get(name)


def leave_traceback() -> None:
    """Takes the caller's frame out of the exception that it is about to `raise` again."""
    kind, error, traceback = sys.exc_info()
    if error is None or traceback is None:
        return
    error.__traceback__ = rest = traceback.tb_next
    if sys.version_info < (3, 11):
        # Here a bare `raise` takes the traceback from the thread's state, not from the exception.
        stolen = [ctypes.py_object(item) for item in (kind, error, rest)]
        for reference in stolen:
            ctypes.pythonapi.Py_IncRef(reference)
        ctypes.pythonapi.PyErr_SetExcInfo(*stolen)


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class _Caller(ModuleType):
    """A builtin's `self`. Only with a module there does it print and pickle as a function."""

    wrapper: Function
    __call__ = property(operator.attrgetter("wrapper"))  # a method would add a frame


_TAKES_ARGS_AND_KEYWORDS = 3
_CALL_SELF = ctypes.cast(ctypes.pythonapi.PyObject_Call, ctypes.c_void_p)
_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.POINTER(_MethodDef), ctypes.py_object, ctypes.py_object
)(("PyCFunction_NewEx", ctypes.pythonapi))
_definitions: dict[str, _MethodDef] = {}  # CPython keeps only a pointer, so these live for ever


def as_builtin(wrapper: Function, original: Function) -> Function:
    """Gives a builtin's wrapper the builtin's type. SOT would trace into a Python function."""
    name = original.__name__
    if name not in _definitions:
        doc = (original.__doc__ or "").encode()
        _definitions[name] = _MethodDef(name.encode(), _CALL_SELF, _TAKES_ARGS_AND_KEYWORDS, doc)
    caller = _Caller(name)
    caller.wrapper = wrapper
    builtin: Function = _new_builtin(_definitions[name], caller, original.__module__)
    return builtin
