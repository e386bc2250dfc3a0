"""`nox` runs the tests on each release of Paddle that is supported in full, and the linters."""

from __future__ import annotations

import nox

nox.options.sessions = ["lint", "tests"]
nox.options.error_on_missing_interpreters = True
nox.options.default_venv_backend = "venv"  # virtualenv no longer serves Python 3.7

# The 1.x wheels ask for versions that no longer install, so their dependencies are named here.
FLUID_NEEDS = (
    "protobuf<3.21 numpy six decorator requests pillow scipy nltk prettytable funcsigs objgraph "
    "graphviz pyyaml rarfile opencv-python-headless<4.6 matplotlib gast==0.3.3 astor"
)


def install(session: nox.Session, release: str) -> None:
    session.install("--upgrade", "pip")
    if release == "1.7.1":
        session.install("--no-deps", "paddlepaddle-gpu==1.7.1.post107")  # it runs on a CPU too
        session.install(*FLUID_NEEDS.split(), ".[test]")
    else:
        session.install(f"paddlepaddle=={release}", "setuptools", ".[test]")


@nox.session
@nox.parametrize(
    ("python", "release", "selection"),
    [
        nox.param("3.7", "1.7.1", "not browser", id="1.7"),
        nox.param("3.11", "2.6.2", "paddle", id="2.6"),
        nox.param("3.12", "3.3.1", "paddle or browser", id="3.3"),
    ],
)
def tests(session: nox.Session, release: str, selection: str) -> None:
    """Against the installed wheel. Tests that need no Paddle run here on the oldest Python."""
    install(session, release)
    session.run("pytest", "-m", selection, *session.posargs, env={"EXPECT_PADDLE": release})


@nox.session
def lint(session: nox.Session) -> None:
    session.install("ruff", "mypy", "nox", "numpy", "pytest", "types-networkx", ".")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
