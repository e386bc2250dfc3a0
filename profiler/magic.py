"""`%%compile_prof`, for notebooks. Only IPython loads this, so it is no dependency."""

from __future__ import annotations

import argparse
import ast
import contextlib
import importlib
import re
import shlex
from types import CodeType
from typing import Any, NoReturn

import profiler
from paddle_compile_hooks.record import interrupts, notebook

_SILENCED = re.compile(r";\s*(#.*)?\s*\Z")  # as in any cell, a semicolon hides the last value


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _refuse(f"{message}; {self.format_usage().strip()}")


def compile_prof(line: str, cell: str) -> Any:
    """Profiles this cell and shows its report. `%%compile_prof --help` lists the options."""
    parser = _Parser(prog="%%compile_prof", add_help=False, allow_abbrev=False)
    add = parser.add_argument
    add("-o", "--output", metavar="DIR", help="where the reports go; by default a new folder")
    add("--fix", action="store_true", help="remove the known stalls")
    add("--cache", metavar="DIR", help="keep optimised predictors there")
    add("--require-cache", action="store_true", help="fail at a predictor that is not a hit")
    add("--verify", action="store_true", help="compare the fixes in C++ with Paddle's own code")
    add("--no-cpp", dest="cpp", action="store_false", help="leave Paddle's C++ alone")
    add("-h", "--help", action="store_true", help="show this, and do not run the cell")
    try:
        options = vars(parser.parse_args(shlex.split(line)))
    except ValueError as error:
        parser.error(str(error))
    if options.pop("help"):
        return parser.print_help()
    return interrupts.held_back(_profile, _compiled(cell), options)


def _compiled(cell: str) -> list[CodeType]:
    """The cell's statements, and then its last expression if that gives its value."""
    shell = notebook.shell()
    source = "\n" + shell.transform_cell(cell)  # the cell's first line is the magic's
    file = shell.compile.cache(source, len(shell.history_manager.input_hist_raw) - 1)
    tree = ast.parse(source, file)
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr) or _SILENCED.search(source):
        return [compile(tree, file, "exec", dont_inherit=True)]
    tree.body.pop()
    return [
        compile(tree, file, "exec", dont_inherit=True),
        compile(ast.Expression(last.value), file, "eval", dont_inherit=True),
    ]


def _profile(codes: list[CodeType], options: dict[str, Any]) -> Any:
    shell, result = notebook.shell(), None
    try:
        with contextlib.ExitStack() as stack:
            try:
                result = stack.enter_context(profiler.profile(**options))
            except profiler.ProfilerError as error:
                _refuse(str(error))
            result._will_be_displayed = True
            for code in codes:
                value = interrupts.allowed(eval, code, shell.user_global_ns, shell.user_ns)
            return value
    finally:  # the report of a cell that hung, and was interrupted, is the one most wanted
        if result is not None:
            importlib.import_module("IPython.display").display(result)


def _refuse(message: str) -> NoReturn:
    """IPython shows this error as one line, with no traceback."""
    raise importlib.import_module("IPython.core.error").UsageError(message)
