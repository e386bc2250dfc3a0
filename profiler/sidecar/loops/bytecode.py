"""Finds, for each instruction, the `for` loops around it and where their iterators lie.

A `yield from` counts as such a loop.

It follows the control flow with a model of the value stack. Ranges of offsets would not do, since
the compiler moves handlers out of line and threads one jump through another.
"""

from __future__ import annotations

import dis
import sys
from collections import deque
from types import CodeType
from typing import Iterator, NamedTuple, Tuple, Union


class ForIter(NamedTuple):
    """The instruction that begins each iteration of a loop."""

    slot: int  # of the iterator, from the bottom of the value stack
    line: int
    variable: str | None  # the first one that it assigns


class Step(NamedTuple):
    """An instruction."""

    operation: str
    line: int
    jumps_back: bool
    loops: tuple[ForIter, ...]  # outermost first


_VALUE, _EXCEPTION = "value", "exception"
_Stack = Tuple[Union[ForIter, str], ...]

_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_STORES = ("STORE_FAST", "STORE_DEREF", "STORE_NAME", "STORE_GLOBAL")
_EXITS = {"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE", "BREAK_LOOP", "CONTINUE_LOOP"}
_GOTOS = {"JUMP_ABSOLUTE", "JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"}
_LOOP_HEADS = {"FOR_ITER", "GET_YIELD_FROM_ITER"}
_TO_HANDLER = {"SETUP_EXCEPT", "SETUP_FINALLY", "SETUP_WITH", "SETUP_ASYNC_WITH", "CALL_FINALLY"}

# Before 3.9 `dis` gives only the worst case of these. This is their effect where nothing was
# raised: without a jump, and with one.
_OLD_EFFECTS = {
    "BEGIN_FINALLY": (1, 1),
    "END_FINALLY": (-1, -1),
    "EXTENDED_ARG": (0, 0),
    "FOR_ITER": (1, -1),
    "JUMP_IF_FALSE_OR_POP": (-1, 0),
    "JUMP_IF_TRUE_OR_POP": (-1, 0),
    "NOP": (0, 0),
    "POP_FINALLY": (-1, -1),
    "SETUP_ASYNC_WITH": (0, 5),
    "SETUP_EXCEPT": (0, 6),
    "SETUP_FINALLY": (0, 6),
    "SETUP_WITH": (1, 6),
    "WITH_CLEANUP_FINISH": (-2, -2),
    "WITH_CLEANUP_START": (1, 1),
}


def steps_of(code: CodeType) -> list[Step]:
    """Returns the instruction at every second byte. From 3.11 one may take up several places."""
    instructions = list(dis.get_instructions(code))
    starts = dict(dis.findlinestarts(code))
    lines = [code.co_firstlineno]
    for instruction in instructions:
        lines.append(starts.get(instruction.offset) or lines[-1])
    del lines[0]
    has_loops = any(instruction.opname in _LOOP_HEADS for instruction in instructions)
    stacks = _stacks(code, instructions, lines) if has_loops else {}
    steps: list[Step] = []
    for each, line in zip(instructions, lines):
        loops = tuple(entry for entry in stacks.get(each.offset, ()) if isinstance(entry, ForIter))
        jumps_back = each.opcode in _JUMPS and each.argval <= each.offset
        steps += steps[-1:] * (each.offset // 2 - len(steps))
        steps.append(Step(each.opname, line, jumps_back, loops))
    return steps + steps[-1:] * (len(code.co_code) // 2 - len(steps))


def _stacks(
    code: CodeType, instructions: list[dis.Instruction], lines: list[int]
) -> dict[int, _Stack]:
    """Models the value stack at each offset. Handlers come last, so the usual path decides."""
    indices = {instruction.offset: index for index, instruction in enumerate(instructions)}
    handlers = {
        entry.start: entry for entry in getattr(dis.Bytecode(code), "exception_entries", ())
    }
    stacks: dict[int, _Stack] = {}
    pending: deque[tuple[int, _Stack]] = deque([(0, ())])
    while pending:
        index, stack = pending.pop()
        instruction = instructions[index]
        offset, name = instruction.offset, instruction.opname
        if offset in stacks:
            continue
        if name == "FOR_ITER":
            variable = next(_assigned(instructions[index + 1 :]), None)
            stack = (*stack[:-1], ForIter(len(stack) - 1, lines[index], variable))
        stacks[offset] = () if name in _EXITS else stack
        if offset in handlers:
            handler = handlers[offset]
            unwound = stack[: handler.depth] + (_EXCEPTION,) * (1 + handler.lasti)
            pending.appendleft((indices[handler.target], unwound))
        if name in _EXITS or (name == "END_FINALLY" and stack[-1:] == (_EXCEPTION,)):
            continue
        if name == "GET_YIELD_FROM_ITER":
            stack = (*stack[:-1], ForIter(len(stack) - 1, lines[index], None))
        elif name == "YIELD_FROM":
            stack = _after_delegating(stack)
        if name in _TO_HANDLER:
            raised = _resized(stack, _effect(instruction, jump=True), _EXCEPTION)
            pending.appendleft((indices[instruction.argval], raised))
        elif instruction.opcode in _JUMPS:
            left = _after_delegating(stack) if name == "SEND" else stack
            jumped = _resized(left, _effect(instruction, jump=True))
            if name == "FOR_ITER":  # from 3.12 the spent iterator is popped a little later
                jumped = _resized(stack[:-1], len(jumped) - len(stack) + 1)
            pending.append((indices[instruction.argval], jumped))
        if name not in _GOTOS and index + 1 < len(instructions):
            pending.append((index + 1, _resized(stack, _effect(instruction, jump=False))))
    return stacks


def _after_delegating(stack: _Stack) -> _Stack:
    """Puts the result of a `yield from` in the place of its iterator, under the sent value."""
    return (*stack[:-2], _VALUE, _VALUE)


def _resized(stack: _Stack, change: int, filler: str = _VALUE) -> _Stack:
    return stack[:change] if change < 0 else stack + (filler,) * change


def _effect(instruction: dis.Instruction, jump: bool) -> int:
    if sys.version_info < (3, 9) and instruction.opname in _OLD_EFFECTS:
        return _OLD_EFFECTS[instruction.opname][jump]
    if sys.version_info < (3, 8):
        return dis.stack_effect(instruction.opcode, instruction.arg)
    return dis.stack_effect(instruction.opcode, instruction.arg, jump=jump)


def _assigned(instructions: list[dis.Instruction]) -> Iterator[str]:
    for instruction in instructions:
        if instruction.opname.startswith(_STORES):
            names = instruction.argval  # 3.13 joins two instructions into one
            yield names[0] if isinstance(names, tuple) else names
