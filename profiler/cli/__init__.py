"""One module for each command, each with `SUMMARY`, `configure(parser)` and `run(args)`."""

from __future__ import annotations

import argparse
import importlib
import os
import signal
import sys
from types import ModuleType
from typing import NoReturn, Sequence

from paddle_compile_hooks.shared.version import VERSION
from profiler.errors import ProfilerError

PROGRAM = "paddle-compile-prof"
BAD_INPUT_STATUS = 2

COMMANDS = ("run", "report", "attach", "scale", "diff", "explain", "cache")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ProfilerError(f"{message} (see {self.prog} --help)")

    def format_help(self) -> str:
        if self.prog == PROGRAM:  # only now, since it imports every command
            self.epilog = _other_commands()
        return super().format_help()


def main(arguments: Sequence[str]) -> int:
    name = arguments[0] if arguments and arguments[0] in COMMANDS else None
    command = _module(name or "run")
    parser = _Parser(
        prog=f"{PROGRAM} {name}" if name else PROGRAM,
        description=command.SUMMARY,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # an abbreviation would stop working when an option is added
    )
    command.configure(parser)
    if name is None:
        parser.add_argument("--version", action="version", version=f"{PROGRAM} {VERSION}")
    try:
        status: int = command.run(parser.parse_args(arguments[1:] if name else arguments))
    except ProfilerError as error:
        _complain(error)
        return BAD_INPUT_STATUS
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return status


def _complain(error: ProfilerError) -> None:
    from paddle_compile_hooks.runtime import faults  # too slow to import for every launch
    from profiler.reports.escaping import one_line

    faults.say(one_line(str(error)))


def _module(name: str) -> ModuleType:
    """Imported on demand: those that run a job need Linux, and the others work anywhere."""
    return importlib.import_module(f"{__name__}.{name}")


def _other_commands() -> str:
    rows = [f"  {name:<9}{_module(name).SUMMARY}" for name in COMMANDS if name != "run"]
    return "\n".join(["other commands:", *rows])
