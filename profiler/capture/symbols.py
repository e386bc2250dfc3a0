"""The numbered frames and stacks of a capture's file."""

from __future__ import annotations

from paddle_compile_hooks import origins, records
from profiler.capture.model import Frame, Stack

CELL = "Cell In"  # how IPython names one in a traceback
COMPREHENSIONS = frozenset({"<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>"})


class SymbolTable:
    def __init__(self) -> None:
        self.cwd = ""
        self.paddle_root: str | None = None
        self._cells: dict[str, str] = {}
        self.frames: dict[int, Frame] = {}
        self.stacks: dict[int | None, Stack] = {None: ()}

    def forget_numbers(self) -> None:
        self.frames, self.stacks = {}, {None: ()}

    def add_cell(self, cell: records.Cell) -> None:
        self._cells[cell.file] = f"{CELL}[{cell.number or '?'}]"

    def located(self, file: str, line: int, function: str) -> Frame:
        place = origins.place(self._cells.get(file, file), self.cwd, self.paddle_root)
        # From Python 3.11 py-spy gives qualified names, and the hooks and probes give plain ones.
        name = function if place.origin == origins.NATIVE else function.rpartition(".")[2]
        return Frame(place.file, int(line), origins.plain_name(name), place.origin)

    def frame(self, number: int | None) -> Frame | None:
        return None if number is None else self.frames[number]

    def add_frame(self, number: int, file: str, line: int, function: str) -> None:
        self.frames[number] = self.located(file, line, function)

    def add_stack(self, number: int, caller: int | None, frame: int) -> None:
        self.stacks[number] = pushed(self.stacks[caller], self.frames[frame])


def pushed(stack: Stack, frame: Frame) -> Stack:
    """A comprehension is part of the function around it, as it is from Python 3.12."""
    if frame.file.startswith(CELL) and frame.function == "<module>":
        return (frame,)  # all above it is the kernel's
    if frame.function in COMPREHENSIONS:
        for depth in reversed(range(len(stack))):
            if stack[depth].file == frame.file:
                frame = frame._replace(function=stack[depth].function)
                return (*stack[:-1], frame) if depth == len(stack) - 1 else (*stack, frame)
    return (*stack, frame)
