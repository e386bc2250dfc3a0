"""`%%compile_prof`, for notebooks. Only IPython loads this, so it is no dependency."""

from __future__ import annotations

import argparse
import importlib
import shlex
from typing import NoReturn

import profiler
from paddle_compile_hooks.recording import notebook


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise profiler.ProfilerError(f"{message}; {self.format_usage().strip()}")


def compile_prof(line: str, cell: str) -> None:
    """Profiles this cell and shows its report.

    %%compile_prof [-o DIR] [--fix] [--verify] [--no-cpp]
    """
    parser = _Parser(prog="compile_prof", add_help=False, allow_abbrev=False)
    parser.add_argument("-o", "--output", metavar="DIR")
    parser.add_argument("--fix", action="store_true")
    parser.add_argument("--verify", action="store_true")
    parser.add_argument("--no-cpp", dest="cpp", action="store_false")
    options = vars(parser.parse_args(shlex.split(line)))
    shell, result = notebook.shell(), None
    source = "\n" + shell.transform_cell(cell)  # the cell's first line is the magic's
    number = len(shell.history_manager.input_hist_raw) - 1
    code = compile(source, shell.compile.cache(source, number), "exec")
    try:
        with profiler.profile(quiet=True, **options) as result:
            exec(code, shell.user_global_ns, shell.user_ns)
    finally:  # the report of a cell that hung, and was interrupted, is the one most wanted
        if result is not None:
            importlib.import_module("IPython.display").display(result)
