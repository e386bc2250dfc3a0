"""Run by Python at start-up, since the command puts this folder first on PYTHONPATH.

So the script runs in real Python with no frame of ours beneath it, and the processes that it
starts are followed too. Any Python may come to run this file, so even Python 2 can read it.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.dirname(os.path.dirname(_HERE))

sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]

if "PADDLE_COMPILE_PROF_OPTIONS" in os.environ and sys.version_info >= (3, 7):
    if "paddle_compile_hooks" not in sys.modules:
        # The hooks need only the standard library, so this Python need not have them installed.
        _hooks = sys.modules["paddle_compile_hooks"] = type(sys)("paddle_compile_hooks")
        _hooks.__path__ = [_PACKAGE]
    __import__("paddle_compile_hooks.bootstrap.autostart")

# Runs any other sitecustomize. The import that runs this file returns what is in `sys.modules`.
_ours = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    sys.modules["sitecustomize"] = _ours
    if "sitecustomize" not in str(_error):
        raise
