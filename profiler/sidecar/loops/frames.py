"""Reads a thread's frames: their code, their instruction and their variables."""

from __future__ import annotations

import inspect
from typing import NamedTuple

from profiler.sidecar.loops import layouts
from profiler.sidecar.loops.dicts import Dicts
from profiler.sidecar.loops.layouts import BODY, VERSION, WORD
from profiler.sidecar.loops.memory import Torn, int_at, require, word_at
from profiler.sidecar.loops.objects import Objects
from profiler.sidecar.loops.sources import Function, Place, Signature, find_function
from profiler.sidecar.loops.syntax import Name

_DEEPEST = 2000
_MOST_CODES = 10_000
_FRAME_HEADER = layouts.FRAME_INSTRUCTION + 2 * WORD
_CODE_HEADER = layouts.CODE_LINE_TABLE + WORD
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Code(NamedTuple):
    """A code object of the job."""

    address: int
    file: str
    signature: Signature
    resumable: bool
    function: Function | None  # None without its source


class Call(NamedTuple):
    """A frame on the stack, as it was when the stack was walked."""

    address: int
    code: Code
    offset: int


class Frame(NamedTuple):
    """A frame's instruction, variables and value stack, all from one read."""

    function: Function
    place: Place
    data: bytes

    def slot(self, index: int) -> int:
        return word_at(self.data, layouts.FRAME_SLOTS + index * WORD)

    def stacked(self, index: int) -> int:
        require(0 <= index < self.function.code.co_stacksize)
        return self.slot(self.function.stack_start + index)


class Frames:
    def __init__(self, objects: Objects, dicts: Dicts) -> None:
        self._objects = objects
        self._memory = objects.memory
        self._dicts = dicts
        self._codes: dict[tuple[int, bytes], Code] = {}

    def stack(self, thread_state: int) -> list[Call]:
        """A thread's calls, innermost first."""
        headers = self._headers(thread_state)
        calls = [self._call(address, header) for address, header in headers]
        # A frame that yields or returns during the walk may lose the link to its caller.
        if calls:
            require(not calls[-1].code.resumable)
            require(VERSION >= (3, 11) or word_at(headers[-1][1], 0) > 0)
        return calls

    def of_generator(self, generator: int) -> Call:
        address = generator + layouts.GENERATOR_FRAME
        if VERSION < (3, 11):
            address = self._memory.word(address)
        return self._call(address, self._memory.read(address, _FRAME_HEADER))

    def confirm(self, code: Code) -> None:
        """Makes sure that another code object has not taken the place of a remembered one."""
        header = self._memory.read(code.address, _CODE_HEADER)
        if self._identify(header) != (code.file, code.signature):
            self._codes.clear()
            raise Torn

    def read(self, call: Call) -> Frame:
        """The frame as it is now. Its code must have a source."""
        function = call.code.function
        if function is None:
            raise Torn
        slots = function.stack_start + function.code.co_stacksize
        data = self._memory.read(call.address, layouts.FRAME_SLOTS + slots * WORD)
        require(word_at(data, layouts.FRAME_CODE) == call.code.address)
        return Frame(function, function.place(_offset(data, call.code.address)), data)

    def value(self, frame: Frame, name: Name) -> int:
        """The object that a dotted name stands for, or 0."""
        value = self._variable(frame, name[0])
        for attribute in name[1:]:
            value = value and self._dicts.attribute(value, attribute)
        return value

    def _variable(self, frame: Frame, name: str) -> int:
        function = frame.function
        value = frame.slot(function.slots[name]) if name in function.slots else 0
        if value and name in function.cells and self._objects.type_of(value).builtin_name == "cell":
            return self._memory.word(value + BODY)
        if not function.code.co_flags & inspect.CO_OPTIMIZED:  # a module or a class body
            return value or self._dicts.lookup(word_at(frame.data, layouts.FRAME_NAMESPACE), name)
        if name in function.slots:
            return value
        return self._dicts.lookup(word_at(frame.data, layouts.FRAME_GLOBALS), name)

    def _headers(self, thread_state: int) -> list[tuple[int, bytes]]:
        """Does nothing but follow the links, so that the stack has little time to change."""
        holder = thread_state
        if layouts.THREAD_CFRAME:
            holder = self._memory.word(thread_state + layouts.THREAD_CFRAME)
        address = self._memory.word(holder + layouts.CURRENT_FRAME)
        headers = []
        for _ in range(_DEEPEST):
            if not address:
                break
            header = self._memory.read(address, _FRAME_HEADER)
            if not layouts.FRAME_OWNER or header[layouts.FRAME_OWNER] != layouts.OWNED_BY_C_STACK:
                headers.append((address, header))
            address = word_at(header, layouts.FRAME_CALLER)
        require(not address)
        return headers

    def _call(self, address: int, frame_header: bytes) -> Call:
        code_address = word_at(frame_header, layouts.FRAME_CODE)
        header = self._memory.read(code_address, _CODE_HEADER)
        key = code_address, header[WORD:]  # all but the reference count
        code = self._codes.get(key)
        if code is None:
            if len(self._codes) > _MOST_CODES:
                self._codes.clear()
            code = self._codes[key] = self._read_code(code_address, header)
        return Call(address, code, _offset(frame_header, code_address))

    def _read_code(self, address: int, header: bytes) -> Code:
        require(self._objects.type_of(address).builtin_name == "code")
        file, signature = self._identify(header)
        resumable = bool(int_at(header, layouts.CODE_FLAGS) & _RESUMABLE)
        return Code(address, file, signature, resumable, find_function(file, signature))

    def _identify(self, header: bytes) -> tuple[str, Signature]:
        objects = self._objects
        return objects.text(word_at(header, layouts.CODE_FILE)), Signature(
            objects.text(word_at(header, layouts.CODE_NAME)),
            int_at(header, layouts.CODE_FIRST_LINE),
            objects.data(word_at(header, layouts.CODE_LINE_TABLE)),
            objects.data(word_at(header, layouts.CODE_BYTES))
            if layouts.CODE_BYTES
            else 2 * word_at(header, BODY),
        )


def _offset(frame_header: bytes, code: int) -> int:
    """The running instruction, in bytes from the first."""
    if layouts.INSTRUCTION_UNIT:
        return int_at(frame_header, layouts.FRAME_INSTRUCTION) * layouts.INSTRUCTION_UNIT
    return word_at(frame_header, layouts.FRAME_INSTRUCTION) - code - layouts.CODE_INSTRUCTIONS
