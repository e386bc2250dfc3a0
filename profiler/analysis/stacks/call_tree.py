"""The ledger's slices as a tree of calls, under the parts of the start and the phases."""

from __future__ import annotations

from functools import lru_cache
from typing import Iterator, NamedTuple, Sequence

from paddle_compile_hooks.shared.origins import CONVERTED, LIBRARY, PADDLE, USER
from paddle_compile_hooks.shared.records import IMPORT
from profiler.analysis.findings import SUPERLINEAR, Finding
from profiler.analysis.model import Build
from profiler.analysis.paddle_facts import DECORATOR
from profiler.analysis.stacks.samples import function_of
from profiler.analysis.time.breakdowns import large_imports
from profiler.analysis.time.imports import charged
from profiler.analysis.time.slices import Activity, Slice
from profiler.capture.model import Frame, Stack

# The origins of the frames that are no code.
GROUP = "group"  # a process, or everything
PHASE = "phase"
PART = "part"  # of the start, outside compile time
PACKAGE = "package"  # its import
BREAK = "break"  # the translations that one graph break has made necessary

COMPILE_TIME = Frame("", 0, "compile time", GROUP)
WHOLE_WAIT = Frame("", 0, "the whole wait", GROUP)
NO_SAMPLES = Frame("", 0, "no samples", LIBRARY)

_PASSING_ON = "<decorator-gen-", "decorator.py", "decorator/", "<frozen importlib"


class Call:
    """A node of the tree. Its seconds include its children's."""

    __slots__ = ("children", "finding", "frame", "parent", "seconds")

    def __init__(self, frame: Frame, parent: Call | None = None, finding: int = 0) -> None:
        self.frame = frame
        self.parent = parent
        self.finding = finding  # the number of the one that claims all of its time, or 0
        self.seconds = 0.0
        self.children: dict[tuple[Frame, int], Call] = {}

    def child(self, frame: Frame, finding: int = 0) -> Call:
        if (frame, finding) not in self.children:
            self.children[frame, finding] = Call(frame, self, finding)
        return self.children[frame, finding]

    def walk(self) -> Iterator[Call]:
        """Yields this call and all below it, parents first. A stack may be too deep to recurse."""
        pending = [self]
        while pending:
            call = pending.pop()
            yield call
            pending.extend(reversed(list(call.children.values())))


class CallTree(NamedTuple):
    root: Call
    leaves: list[Call]  # where each slice ends


def stacks_of(build: Build, slices: Sequence[Slice]) -> list[Stack]:
    """Returns each slice's stack as it is shown. Each begins with its phase or part.

    What has a row in a table has a frame with the same time: a package, and a graph break.
    """
    packages, breaks = large_imports(build.ledger), build.tracing.breaks if build.tracing else ()
    break_at = {each.start: row.site for row in breaks if row.site for each in row.slices}
    resumed = {function_of(row.site) for row in breaks if row.site}
    known: dict[object, Stack] = {}
    stacks = []
    for each in slices:
        name, site = each.part_name(packages), break_at.get(each.start)
        key = name, each.is_compile_time, site, id(each.stack), id(each.imports)
        if key not in known:
            top = [Frame("", 0, name, PHASE if each.is_compile_time else PART)]
            top += [Frame(site.file, site.line, "graph break", BREAK)] if site else []
            frames = without_decorators(_through_imports(each, name))
            known[key] = (*top, *_without_resumes(frames, resumed))
        stacks.append(known[key])
    return stacks


def _through_imports(each: Slice, part: str) -> Stack:
    """Returns the stack with a frame for each timed import, in place of the calls between them."""
    stack, chain = each.stack, each.imports
    if each.activity is not Activity.IMPORTING or not chain:
        return stack
    names = (IMPORT + record.package for record in charged(chain) if record.package)
    inside = max((at for at, f in enumerate(stack) if f == chain[-1].site), default=len(stack))
    return (
        *stack[: stack.index(chain[0].site) + 1],
        *(Frame("", 0, name, PACKAGE) for name in names if name != part),
        *stack[inside + 1 :],
    )


def _without_resumes(stack: Stack, functions: set[tuple[str, str]]) -> Stack:
    """SOT goes on after a break by a call, so each break's line would hold all the later ones."""
    if not functions:
        return stack
    return tuple(
        frame
        for frame, callee in zip(stack, (*stack[1:], NO_SAMPLES))
        if not (function_of(frame) == function_of(callee) and function_of(frame) in functions)
    )


def call_tree(build: Build, slices: Sequence[Slice]) -> CallTree:
    """Merges the stacks of some slices. Among other time, the phases stand under one node.

    The user's code gets a node for each line, and other code one for each function. A finding's
    slices part from the rest at its culprit, so that the nodes which are marked hold just its time.
    """
    claims = {each.start: number for number, f in build.numbered.items() for each in f.slices}
    is_mixed = not all(each.is_compile_time for each in slices)
    root, leaves = Call(WHOLE_WAIT if is_mixed else COMPILE_TIME), []
    known: dict[tuple[int, int], Call] = {}
    for each, stack in zip(slices, stacks_of(build, slices)):
        number = claims.get(each.start, 0)
        if (id(stack), number) not in known:
            call = root.child(COMPILE_TIME) if is_mixed and each.is_compile_time else root
            if each.is_compile_time and not call.children:
                for phase in build.phases:  # in their usual order
                    call.child(Frame("", 0, phase, PHASE))
            for frame, mark in _path(stack, number, build.numbered.get(number)):
                call = call.child(frame, mark)
            known[id(stack), number] = call
        leaves.append(known[id(stack), number])
        leaves[-1].seconds += each.seconds
    for call in reversed(list(root.walk())):
        if call.parent:
            call.parent.seconds += call.seconds
    return CallTree(root, leaves)


def _path(stack: Stack, number: int, finding: Finding | None) -> list[tuple[Frame, int]]:
    """Returns the nodes of a stack, with a mark on one if a finding claims it."""
    path = [(_merged(frame), 0) for frame in stack]
    if finding is None:
        return path
    culprit = finding.culprit
    if len(stack) == 1:
        site = finding.user_site
        path += [(site, 0)] if site and site != culprit else []
        path += [(culprit, number), (NO_SAMPLES, 0)] if culprit else [(NO_SAMPLES, number)]
        return path
    depths = [d for d, f in enumerate(stack) if culprit and function_of(f) == function_of(culprit)]
    copies = (d for d, f in enumerate(stack) if culprit and _is_converted_copy(f, culprit))
    if stack[1].origin == BREAK:
        depth = 1
    elif culprit and depths:
        depth = max(depths, key=lambda d: (stack[d] == culprit, d))
        # A loop's first line stands for its body. Any other line of the user's has its own time.
        if culprit.origin != USER or finding.kind == SUPERLINEAR:
            path[depth] = culprit, 0
    else:
        depth = next(copies, 0)
        if culprit and depth:
            path.insert(depth, (culprit, 0))
        else:
            users = max((d for d, frame in enumerate(stack) if frame.origin == USER), default=0)
            depth = min(users + 1, len(stack) - 1)
    path[depth] = path[depth][0], number
    return path


def _is_converted_copy(frame: Frame, original: Frame) -> bool:
    """Returns whether `to_static` runs this in place of a function, which no sample then shows."""
    return frame.function == original.function and frame.file.startswith(CONVERTED)


@lru_cache(maxsize=1 << 16)
def _merged(frame: Frame) -> Frame:
    return frame if frame.origin in (USER, BREAK) else frame._replace(line=0)


def without_decorators(stack: Stack) -> Stack:
    return tuple(filter(_is_shown, stack))


def label(frame: Frame) -> str:
    """Returns a frame's name in a flame graph."""
    if not frame.file:
        return frame.function
    line = f":{frame.line}" if frame.line else ""
    return f"{frame.function} ({frame.file}{line})"


@lru_cache(maxsize=1 << 16)
def _is_shown(frame: Frame) -> bool:
    """Returns False for what only passes a call on, as the four before a Paddle function do."""
    if frame.origin == PADDLE:
        return not DECORATOR.search(f"{frame.file}:{frame.function}")
    if frame.origin == LIBRARY:
        return not frame.file.startswith(_PASSING_ON)
    return True
