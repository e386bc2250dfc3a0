"""Stack samples as a tree of calls, with the phases at its root."""

from __future__ import annotations

from functools import lru_cache
from typing import Iterator, NamedTuple

from paddle_compile_hooks.shared.origins import CONVERTED, LIBRARY, PADDLE, USER
from profiler.analysis.findings import Finding
from profiler.analysis.model import Build
from profiler.analysis.paddle_facts import DECORATOR
from profiler.analysis.stacks.samples import function_of
from profiler.capture.model import Frame, Stack

PHASE = "phase"  # the origin of the frame that stands for a phase
GROUP = "group"  # and of one above the phases: a process, or everything
NO_SAMPLES = Frame("", 0, "no samples", LIBRARY)


class Call:
    """A node of the tree. Its seconds include its children's."""

    __slots__ = ("children", "finding", "frame", "parent", "seconds")

    def __init__(self, frame: Frame, parent: Call | None = None, finding: int = 0) -> None:
        self.frame = frame
        self.parent = parent
        self.finding = finding  # the number of the one that claims all of its time, or 0
        self.seconds = 0.0
        self.children: dict[tuple[Frame, int], Call] = {}

    def walk(self) -> Iterator[Call]:
        """This call and all below it, parents first. Stacks may be too deep for recursion."""
        pending = [self]
        while pending:
            call = pending.pop()
            yield call
            pending.extend(reversed(list(call.children.values())))


class CallTree(NamedTuple):
    root: Call
    leaves: list[Call]  # where each slice of compile time ends


def stacks_of(build: Build) -> list[Stack]:
    """The stack of each slice of compile time: its phase, and its frames without decorators."""
    keys = [(each.phase_name, id(each.stack)) for each in build.ledger.compiling]
    shown = {
        key: (Frame("", 0, key[0], PHASE), *without_decorators(each.stack))
        for key, each in dict(zip(keys, build.ledger.compiling)).items()
    }
    return [shown[key] for key in keys]


def call_tree(build: Build, name: str = "compile time") -> CallTree:
    """Merges the stacks.

    The user's code gets a node for each line, and other code one for each function. A finding's
    slices part from the rest at its culprit, so that the nodes which are marked hold just its time.
    """
    claims = {each.start: number for number, f in build.numbered.items() for each in f.slices}
    root, leaves = Call(Frame("", 0, name, GROUP)), []
    for frame in (Frame("", 0, phase, PHASE) for phase in build.phases):  # in their usual order
        root.children[frame, 0] = Call(frame, root)
    known: dict[tuple[int, int], Call] = {}
    for each, stack in zip(build.ledger.compiling, stacks_of(build)):
        number = claims.get(each.start, 0)
        if (id(stack), number) not in known:
            call = root
            for key in _path(stack, number, build.numbered.get(number)):
                call = call.children.get(key) or call.children.setdefault(
                    key, Call(key[0], call, key[1])
                )
            known[id(stack), number] = call
        leaves.append(known[id(stack), number])
        leaves[-1].seconds += each.seconds
    for call in reversed(list(root.walk())):
        if call.parent:
            call.parent.seconds += call.seconds
    return CallTree(root, leaves)


def _path(stack: Stack, number: int, finding: Finding | None) -> list[tuple[Frame, int]]:
    """The nodes of a stack, with a mark on the culprit of the finding that claims it.

    A culprit that the hooks have timed may be on no sampled stack: `to_static` runs a converted
    copy of the user's function. It is then put in above that copy, or else below the user's line.
    """
    path = [(_merged(frame), 0) for frame in stack]
    if finding is None:
        return path
    culprit = finding.culprit
    if len(stack) == 1:
        site = finding.user_site
        path += [(site, 0)] if site and site != culprit else []
        path += [(culprit, number), (NO_SAMPLES, 0)] if culprit else [(NO_SAMPLES, number)]
        return path
    depth = 1 + max((d for d, frame in enumerate(stack) if frame.origin == USER), default=0)
    if culprit is None:
        depth = min(depth, len(stack) - 1)
        path[depth] = path[depth][0], number
        return path
    depths = [d for d, frame in enumerate(stack) if function_of(frame) == function_of(culprit)]
    if not depths:
        namesakes = (d for d, frame in enumerate(stack) if frame.function == culprit.function)
        depth = next((d for d in namesakes if stack[d].file.startswith(CONVERTED)), depth)
        return [*path[:depth], (culprit, number), *path[depth:]]
    path[max(depths, key=lambda d: (stack[d] == culprit, d))] = culprit, number
    return path


@lru_cache(maxsize=1 << 16)
def _merged(frame: Frame) -> Frame:
    return frame if frame.origin == USER else frame._replace(line=0)


def without_decorators(stack: Stack) -> Stack:
    return tuple(filter(_is_shown, stack))


def label(frame: Frame) -> str:
    """A frame's name in a flame graph."""
    if not frame.file:
        return frame.function
    line = f":{frame.line}" if frame.line else ""
    return f"{frame.function} ({frame.file}{line})"


@lru_cache(maxsize=1 << 16)
def _is_shown(frame: Frame) -> bool:
    """False for what only passes a call on: up to four such frames precede a Paddle function."""
    if frame.origin == PADDLE:
        return not DECORATOR.search(f"{frame.file}:{frame.function}")
    if frame.origin == LIBRARY:
        return not frame.file.startswith(("<decorator-gen-", "decorator.py", "decorator/"))
    return True
