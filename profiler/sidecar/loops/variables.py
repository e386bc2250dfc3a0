"""Tells from a frame's variables how long a loop is, where there is no iterator to ask."""

from __future__ import annotations

import ast

from profiler.sidecar.loops.containers import Containers
from profiler.sidecar.loops.frames import Frame, Frames
from profiler.sidecar.loops.model import UNKNOWN, Item, Progress, most_telling
from profiler.sidecar.loops.objects import Objects
from profiler.sidecar.loops.syntax import Name, Scan, While, arguments_of, name_of


class Variables:
    def __init__(self, objects: Objects, containers: Containers, frames: Frames) -> None:
        self._objects = objects
        self._containers = containers
        self._frames = frames

    def of_while(self, frame: Frame, loop: While) -> Progress:
        """The largest container or else number in the condition, and a smaller number there."""
        values = [self._frames.value(frame, name) for name in loop.names]
        numbers = sorted(n for n in map(self._integer, values) if n is not None and n >= 0)
        length, _, item, _ = self._largest(values)
        if length is None and numbers:
            length = numbers.pop()
        if item is None:
            owners = [self._nearest(frame, name) for name in loop.names]
            item = most_telling([self._containers.item(owner, depth=0) for owner in owners])
            item = None if item is None or item.builtin else item
        smaller = [number for number in numbers if number < (length or 0)]
        return Progress(length, max(smaller, default=None), item)

    def of_scans(self, frame: Frame, scans: tuple[Scan, ...]) -> Progress:
        """The largest of the containers that one line walks."""
        walked = []
        for scan in scans:
            value = self._frames.value(frame, scan.container)
            if value and (not scan.sequences_only or self._containers.is_sequence(value)):
                walked.append(value)
        return self._largest(walked)

    def item(self, frame: Frame, names: tuple[str, ...]) -> Item | None:
        """What a loop's own variables hold."""
        values = [self._frames.value(frame, (name,)) for name in names]
        return most_telling([self._containers.item(value) for value in values])

    def evaluate(self, frame: Frame, node: ast.expr) -> int | None:
        """The value of a sum or difference of numbers, names and `len(name)`."""
        if isinstance(node, ast.Constant):
            return node.value if isinstance(node.value, int) else None
        if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Sub)):
            left, right = self.evaluate(frame, node.left), self.evaluate(frame, node.right)
            if left is None or right is None:
                return None
            return left + right if isinstance(node.op, ast.Add) else left - right
        for container in filter(None, map(name_of, arguments_of(node, "len"))):
            return self._largest([self._frames.value(frame, container)]).length
        return self._integer(self._frames.value(frame, name_of(node))) if name_of(node) else None

    def _largest(self, values: list[int]) -> Progress:
        sizes = [self._containers.measure(value) for value in values if value]
        known = [size for size in sizes if size.length is not None]
        return max(known, key=lambda size: size.length or 0, default=UNKNOWN)

    def _integer(self, value: int) -> int | None:
        is_int = value and self._objects.type_of(value).builtin_name == "int"
        return self._objects.integer(value) if is_int else None

    def _nearest(self, frame: Frame, name: Name) -> int:
        """The value of `block.ops`, or `block` itself where `ops` cannot be read."""
        return (self._frames.value(frame, name) or self._nearest(frame, name[:-1])) if name else 0
