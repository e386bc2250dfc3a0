"""Applies fixes whether or not they are verified here: these tests are what verifies them."""

import contextlib
import importlib
import os
import zlib  # noqa: F401  (Paddle 2.6 breaks it unless it is imported first.)

from paddle_compile_hooks import capabilities, fixes
from paddle_compile_hooks.op_stacks import hide_our_frames
from paddle_compile_hooks.patching import Patches, module_of


def on_trial():
    """The fixes that tools/verify_fixes.py is trying, or else those verified for this Paddle."""
    importlib.import_module("paddle")
    named = os.environ.get("FIXES_ON_TRIAL")
    return named.split() if named else fixes.available()


@contextlib.contextmanager
def applied(names):
    patches = Patches()
    try:
        if names:
            hide_our_frames(patches)
        for fix in map(fixes.module, names):
            for module in filter(capabilities.imported().has, map(module_of, fix.RELIES_ON)):
                importlib.import_module(module)
            fix.apply(patches)
        yield patches
    finally:
        patches.undo()
