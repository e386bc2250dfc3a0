"""One module for each command, each with `SUMMARY`, `configure(parser)` and `run(args)`."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from types import ModuleType
from typing import NoReturn, Sequence

from paddle_compile_hooks.shared.version import VERSION
from profiler.errors import ProfilerError

PROGRAM = "paddle-compile-prof"
BAD_INPUT_STATUS = 2
INTERRUPTED_STATUS, BROKEN_PIPE_STATUS = 130, 141  # as a shell reports these two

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
        args, unknown = parser.parse_known_args(arguments[1:] if name else arguments)
        if unknown:
            parser.error(f"unrecognized arguments: {without_secrets(unknown)}")
        status: int = command.run(args)
    except ProfilerError as error:
        _complain(error)
        return BAD_INPUT_STATUS
    except KeyboardInterrupt:
        return INTERRUPTED_STATUS
    except BrokenPipeError:  # as in `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE_STATUS
    return status


def without_secrets(words: Sequence[str]) -> str:
    """Returns words of a command line as an error may show them."""
    from paddle_compile_hooks.shared import masking  # too slow to import for every launch

    return " ".join(masking.masked_arguments(words))


def _complain(error: ProfilerError) -> None:
    from paddle_compile_hooks.runtime import faults  # too slow to import for every launch
    from profiler.reports.escaping import one_line

    faults.say(one_line(str(error)))


def _module(name: str) -> ModuleType:
    """Imports a command's module, so that a launch waits for no other."""
    return importlib.import_module(f"{__name__}.{name}")


def _other_commands() -> str:
    rows = [f"  {name:<9}{_module(name).SUMMARY}" for name in COMMANDS if name != "run"]
    return "\n".join(["other commands:", *rows])
