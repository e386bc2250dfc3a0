"""Finds our own copy of a code object of the job: its full name, and the loops at each place."""

from __future__ import annotations

import ast
import bisect
import collections
import dis
import inspect
import io
import linecache
import os
import sys
import warnings
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from types import CodeType
from typing import Iterable, Iterator, NamedTuple, Tuple

from paddle_compile_hooks.shared.records import Namesake
from profiler.capture.symbols import COMPREHENSIONS
from profiler.sidecar.loops.bytecode import ForIter, Step, steps_of
from profiler.sidecar.loops.layouts import VERSION
from profiler.sidecar.loops.syntax import (
    SCANNING_OPERATIONS,
    SCOPES,
    For,
    Outline,
    Scan,
    While,
    outline_of,
)

Nesting = Tuple[CodeType, ...]  # a code object, after those that hold it

_BAD_SOURCE = (OSError, ImportError, EOFError, SyntaxError, ValueError, RecursionError)


class Signature(NamedTuple):
    """Tells a code object from its neighbours, and from what an edited file compiles to."""

    name: str
    first_line: int
    line_table: bytes
    instructions: bytes | int  # only their size from 3.11, which rewrites them as they run

    @classmethod
    def of(cls, code: CodeType) -> Signature:
        table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
        instructions = len(code.co_code) if VERSION >= (3, 11) else code.co_code
        return cls(code.co_name, code.co_firstlineno, table, instructions)


class Iteration(NamedTuple):
    """A `for` loop, in the source and on the value stack."""

    line: int
    last_line: int
    slot: int
    syntax: For


class Place(NamedTuple):
    """What is going on at one instruction."""

    line: int
    loops: tuple[Iteration | While, ...]  # outermost first
    scans: tuple[Scan, ...]


class Function:
    """A code object whose source is known. It is taken apart only as far as is asked."""

    def __init__(self, nesting: Nesting, lines: list[str]) -> None:
        code = self.code = nesting[-1]
        names = [each.co_name for each in nesting if each.co_name not in COMPREHENSIONS]
        self.name = names[-1]
        self.cells = frozenset(code.co_cellvars + code.co_freevars)
        cells = [c for c in code.co_cellvars if VERSION < (3, 11) or c not in code.co_varnames]
        variables = [*code.co_varnames, *cells, *code.co_freevars]
        self.slots = {name: slot for slot, name in enumerate(variables)}
        self.stack_start = len(variables)
        statements = [each for each in nesting[1:] if not each.co_name.startswith("<")]
        self._statement = statements[-1] if statements else None  # its `def` or `class`
        self._is_expression = len(nesting) > 1 and code is not self._statement
        self._lines = lines
        self._size = len(code.co_code)
        self._steps = steps_of(code)
        self._offsets = [step.offset for step in self._steps]
        self._has_loops = any(step.loops or step.jumps_back for step in self._steps)
        self._outline: Outline | None = None
        self._places: dict[tuple[int, bool], Place] = {}

    def place(self, offset: int, innermost: bool = False) -> Place:
        """Returns what goes on at an instruction. Only the innermost frame can be in a scan."""
        if not 0 <= offset < self._size:  # the frame is only just being set up
            return Place(self.code.co_firstlineno, (), ())
        key = offset, innermost
        if key not in self._places:
            step = self._steps[bisect.bisect(self._offsets, offset) - 1]
            scanning = innermost and step.operation.startswith(SCANNING_OPERATIONS)
            loops = self._loops(step) if self._has_loops else ()
            self._places[key] = Place(step.line, loops, self._scans(step) if scanning else ())
        return self._places[key]

    def _loops(self, step: Step) -> tuple[Iteration | While, ...]:
        whiles = [] if self._is_expression else self._parsed().whiles
        loops: list[Iteration | While] = [w for w in whiles if w.line <= step.line <= w.last_line]
        loops += map(self._iteration, step.loops)
        return tuple(sorted(loops, key=lambda loop: loop.line))

    def _iteration(self, head: ForIter) -> Iteration:
        matches = [
            each
            for each in self._parsed().fors
            if each.line <= head.line <= each.header_end and head.variable in each.variables[:1]
        ]
        syntax = matches[-1] if matches else For(head.line, head.line, head.line, (), None)
        if len(matches) > 1:
            syntax = syntax._replace(range_start=None)
        return Iteration(syntax.line, syntax.last_line, head.slot, syntax)

    def _scans(self, step: Step) -> tuple[Scan, ...]:
        return tuple(
            scan
            for scan in self._parsed().scans
            if scan.line <= step.line <= scan.last_line
            and step.operation.startswith(scan.operations)
        )

    def _parsed(self) -> Outline:
        if self._outline is None:
            try:
                self._outline = outline_of(_parse_body(self._statement, self._lines))
            except _BAD_SOURCE:
                self._outline = outline_of([])
        return self._outline


def find_function(file: str, signature: Signature) -> Function | None:
    """Finds a function of the job, unless its source is missing or is not what the job runs."""
    lines, nestings = _current(file)
    for nesting in nestings.get(signature.first_line, ()):
        if Signature.of(nesting[-1]) == signature:
            return Function(nesting, lines)
    return None


def namesakes_in(path: str, file: str) -> list[Namesake]:
    """Tells apart the functions of a file that share a name, such as two classes' `apply`.

    `file` is how the job names the file at `path`.
    """
    _, by_line = _current(path)
    by_name: dict[str, list[Nesting]] = collections.defaultdict(list)
    for line in sorted(by_line):
        for nesting in by_line[line]:
            by_name[nesting[-1].co_name].append(nesting)
    found = []
    seen: collections.Counter[str] = collections.Counter()
    for name, nestings in by_name.items():
        for nesting in nestings if len(nestings) > 1 and name not in COMPREHENSIONS else ():
            code, qualified = nesting[-1], _qualified_name(nesting)
            seen[qualified] += 1
            if seen[qualified] > 1:  # a property's setter, or one of several lambdas
                qualified += f" ({seen[qualified]})"
            found.append(Namesake(file, name, qualified, code.co_firstlineno, _last_line(code)))
    return found


def _qualified_name(nesting: Nesting) -> str:
    return ".".join(code.co_name for code in nesting[1:] if code.co_name not in COMPREHENSIONS)


def _last_line(code: CodeType) -> int:
    inner = [_last_line(each) for each in code.co_consts if isinstance(each, CodeType)]
    return max([code.co_firstlineno, *inner, *(line or 0 for _, line in dis.findlinestarts(code))])


def _current(file: str) -> tuple[list[str], dict[int, list[Nesting]]]:
    """Loads a file or a cell. It is empty where the source is missing or does not compile."""
    with suppress(*_BAD_SOURCE):
        if os.path.isfile(file):
            status = os.stat(file)
            return _load(file, (status.st_mtime_ns, status.st_size))
        if file in linecache.cache:
            return _load_cell(file, "".join(linecache.getlines(file)))
    return [], {}


class _ReadOnlyLoader(SourceFileLoader):
    """Uses cached bytecode, and leaves none in the user's folders."""

    def set_data(self, *arguments: object, **options: object) -> None:
        pass


@lru_cache(maxsize=256)
def _load(file: str, _revision: object) -> tuple[list[str], dict[int, list[Nesting]]]:
    """Returns a file's lines, and its code objects by their first line."""
    loader = _ReadOnlyLoader("job", file)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module = loader.get_code("job")
    return _indexed(decode_source(loader.get_data(file)), filter(None, [module]))


@lru_cache(maxsize=256)
def _load_cell(file: str, text: str) -> tuple[list[str], dict[int, list[Nesting]]]:
    """Compiles a cell one statement at a time, as IPython does, and whole, as our magic does."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(text)
        bodies = [tree.body, *([statement] for statement in tree.body)]
        modules = []
        for body in bodies:
            tree.body = body
            modules.append(compile(tree, file, "exec", dont_inherit=True))
    return _indexed(text, modules)


def _indexed(text: str, modules: Iterable[CodeType]) -> tuple[list[str], dict[int, list[Nesting]]]:
    nestings: dict[int, list[Nesting]] = {}
    for module in modules:
        for nesting in _nestings((module,)):
            nestings.setdefault(nesting[-1].co_firstlineno, []).append(nesting)
    return io.StringIO(text).readlines(), nestings


def _nestings(nesting: Nesting) -> Iterator[Nesting]:
    yield nesting
    for constant in nesting[-1].co_consts:
        if isinstance(constant, CodeType):
            yield from _nestings((*nesting, constant))


def _parse_body(statement: CodeType | None, lines: list[str]) -> list[ast.stmt]:
    """Parses one `def` or `class` alone, as all of a large file takes a tenth of a second."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if statement is None:
            return ast.parse("".join(lines)).body
        before = statement.co_firstlineno - 1
        block = "".join(inspect.getblock(lines[before:]))
        opening = "if True:" if block[:1].isspace() else ""
        tree = ast.parse(opening + "\n" * before + block)
    return next((node.body for node in ast.walk(tree) if isinstance(node, SCOPES)), [])
