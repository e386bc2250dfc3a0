"""What the user asked for. The command hands it to the job through the environment."""

from __future__ import annotations

import json
import os
import sys
from typing import NamedTuple, Sequence

ENVIRONMENT_VARIABLE = "PADDLE_COMPILE_PROF_OPTIONS"
# Timing imports begins with Python itself, before anything can read the options.
IMPORTS_VARIABLE = "PADDLE_COMPILE_PROF_TIMES_IMPORTS"
PATH_VARIABLES = ("PYTHONPATH", "PYTHONHOME")
SIDECAR_MODULE = "paddle_compile_hooks.bootstrap.entry"
SAMPLERS = ("py-spy", "pyinstrument")
STOP_POINTS = ("build", "first-step")


class Choice(NamedTuple):
    """The fixes that the user selected. `all` asks for each whose stall the job's Paddle has."""

    all: bool = False
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    verify: bool = False  # compares each answer of a fix in C++ with Paddle's own
    cache: str | None = None  # the folder of optimised predictors
    require_cache: bool = False  # a predictor that is not a hit is an error

    def has(self, name: str) -> bool:
        return (self.all or name in self.only) and name not in self.skip


class Options(NamedTuple):
    directory: str  # empty under --no-profile
    python: str  # the interpreter that has the profiler's dependencies
    python_paths: Sequence[tuple[str, str]] = ()  # the name and value of its `PATH_VARIABLES`
    fixes: Choice = Choice()
    stop_after: str | None = None
    sampler: str = "py-spy"
    native: bool = False
    cpp: bool = True
    gpu_arch: float | None = None
    quiet: bool = False
    command_pid: int | None = None  # the process that writes the reports, unless the job does
    command_launch: int | None = None
    job_launch: int | None = None  # when the command started its `job_program`
    job_program: str = ""

    def dumps(self) -> str:
        return json.dumps(self._asdict())

    def variables(self) -> dict[str, str]:
        """Returns what the command sets in the job's environment."""
        return {ENVIRONMENT_VARIABLE: self.dumps(), IMPORTS_VARIABLE: "1" if self.directory else ""}

    @classmethod
    def loads(cls, text: str) -> Options:
        options = cls(**json.loads(text))
        return options._replace(fixes=Choice(*options.fixes))


def of_profiling_command() -> Options | None:
    """Returns the options of the command, if one is profiling this process."""
    if ENVIRONMENT_VARIABLE not in os.environ:
        return None
    options = Options.loads(os.environ[ENVIRONMENT_VARIABLE])
    return options if options.directory else None


def rank() -> int | None:
    """Returns this process's rank, where a launcher has started several."""
    given = os.environ.get("PADDLE_TRAINER_ID", "")
    return int(given) if given.isdigit() else None


def is_worker() -> bool:
    """Tells whether `multiprocessing` has started this process."""
    process = sys.modules.get("multiprocessing.process")
    return process is not None and process.current_process().name != "MainProcess"


def parent_of_worker() -> int | None:
    """Returns the pid of the process that has asked for this worker, as through a fork server."""
    process = sys.modules.get("multiprocessing.process")
    return process.current_process()._parent_pid if process else None
