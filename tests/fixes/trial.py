"""Applies fixes whether or not they are verified here: these tests are what verifies them."""

import contextlib
import importlib
import os
import zlib  # noqa: F401  (Paddle 2.6 breaks it unless it is imported first.)
from pathlib import Path
from types import CodeType

from paddle_compile_hooks.accelerate import comparisons, fixes
from paddle_compile_hooks.runtime.op_stacks import hide_from_sot
from paddle_compile_hooks.runtime.patches import Patches, module_of
from paddle_compile_hooks.runtime.wrappers import around
from paddle_compile_hooks.shared import capabilities

_exercised = set()


def on_trial():
    """The fixes that tools/verify_fixes.py is trying, or else those verified for this Paddle."""
    importlib.import_module("paddle")
    named = os.environ.get("FIXES_ON_TRIAL")
    return fixes.available() if named is None else named.split()


@contextlib.contextmanager
def applied(names):
    patches = _Logged() if "FIXES_EXERCISED" in os.environ else Patches()
    try:
        hide_from_sot()
        for name in names:
            fix = fixes.load(name)
            for module in filter(capabilities.imported().has, map(module_of, fix.relies_on)):
                importlib.import_module(module)
            if isinstance(patches, _Logged):
                patches.apply(name, fix)
            else:
                fix.apply(patches)
        yield patches
    finally:
        patches.undo()


class _Logged(Patches):
    """Tells tools/verify_fixes.py which fixes the tests have exercised.

    That is when Paddle calls what a fix has put in. For one in C++, its own count tells.
    """

    _name = None

    def apply(self, name, fix):
        self._name = name
        fix.apply(self)
        self._name = None
        if name in comparisons.BY_FIX:
            self.add(lambda: comparisons.BY_FIX[name].calls and exercised(name))

    def wrap(self, target, wrap):
        super().wrap(target, lambda original: self._noting(wrap(original)))

    def set(self, owner, name, replacement):
        for helpers in set(_helpers_in(replacement)) if name == "__code__" else ():
            for key, helper in list(vars(helpers).items()):
                if callable(helper):
                    setattr(helpers, key, self._noting(helper))
        super().set(owner, name, replacement)

    def _noting(self, function):
        """The product's wrapper shows in no stack."""
        name = self._name
        if name is None:
            return function
        return around(function, name, lambda args, kwargs: exercised(name))


def exercised(name):
    """A test calls this itself once it has seen the effect of a fix that `_Logged` cannot."""
    if name not in _exercised and "FIXES_EXERCISED" in os.environ:
        _exercised.add(name)
        Path(os.environ["FIXES_EXERCISED"], name).touch()


def _helpers_in(code):
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _helpers_in(constant)
        elif isinstance(constant, type):
            yield constant
