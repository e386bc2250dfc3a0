"""Reads the native stack of one thread of another process, on x86-64.

A running thread is paused only while its registers and the top of its stack are copied, and a
sleeping one not at all. py-spy would pause every thread, break their system calls, and look up
symbols meanwhile. No signal is sent, and the kernel lets the thread go on if we die.
"""

from __future__ import annotations

import bisect
import contextlib
import ctypes
import errno
import functools
import os
import re
import resource
import struct
import time
from typing import TYPE_CHECKING, Callable, Iterator, List, NamedTuple, Tuple

from paddle_compile_hooks.runtime.system import clock
from profiler.system.linux.elf import CALLERS_SP, Elf, Rule

if TYPE_CHECKING:
    from profiler.system.linux.process import Process

STACK_BYTES = 1 << 17
SEARCHED_BYTES = 1 << 12  # for a return address, above a frame that has no rule
RED_ZONE = 128  # below the stack pointer, and still in use
LOOKS, LOOK_SECONDS = 12, 0.003
MAPS_AGE = 3 * 10**8  # nanoseconds; while they are read, the job can map no memory

_POKEUSER, _GETREGS, _DETACH, _SEIZE, _INTERRUPT = 6, 12, 17, 0x4206, 0x4207
_TRACEEXIT, _ANY_THREAD = 0x40, 0x40000000
_ERESTARTNOHAND, _CLOSE = 514, 3
_PAGE_FAULTS, _USER_TICKS = 7, 11  # in `stat`, counted from the state

_SP, _PC = 7, 16
_REGISTERS = {15: 0, 14: 1, 13: 2, 12: 3, 6: 4, 3: 5, _PC: 16, _SP: 19}  # DWARF's → the kernel's
_RESULT, _SYSTEM_CALL = 10, 15

_DIRECT_CALL = b"\xe8"
_INTERPRETER = "_PyEval_EvalFrame"
_CODE_MAP = re.compile(rb"^(\w+)-(\w+) ..x. (\w+) \S+ \d+ +(/.*)", re.MULTILINE)
_SLEEPS = re.compile(rb"\nvoluntary_ctxt_switches:\s*(\d+)")
_LIBC = ctypes.CDLL(None, use_errno=True)
_BAD_FILE = OSError, ValueError, LookupError, TypeError, struct.error


# Each one's library and function, from the innermost frame of Python's interpreter down.
Frames = List[Tuple[str, str]]


class Code(NamedTuple):
    """What is known of an address."""

    library: str  # its file's name; empty for code that was generated
    function: str
    rule: Rule | None


class NativeStacks:
    """Raises `OSError` where the process may not be paused."""

    def __init__(self, process: Process) -> None:
        if os.uname().machine != "x86_64":
            raise OSError("that needs an x86-64 CPU")
        _check_for_a_deadly_ban()
        self.paused = 0  # nanoseconds, in all
        self._process = process
        self._demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
        self._demangle.restype = ctypes.c_void_p
        self._file = functools.lru_cache(maxsize=None)(Elf)
        self._maps = [(0, 0, 0, "")]  # of code: the start, the end, the offset and the file
        self._maps_read_at = 0
        self._codes: dict[int, Code] = {}

    def of_sleeping(self, task: int) -> Frames | None:
        """Returns the thread's stack, or None if it does not sleep."""
        words = self._read(task, "syscall").split()
        if len(words) < 3:  # it says "running"
            return None
        registers = {_SP: int(words[-2], 16), _PC: int(words[-1], 16)}
        memory = self._copy(registers[_SP] - RED_ZONE, STACK_BYTES)
        is_whole = self._read(task, "syscall").split() == words
        return self._frames(registers, memory) if is_whole else None

    def is_computing(self, task: int) -> bool:
        """Waits a moment to see the thread run code of its own, and not the kernel's.

        Only then is a pause harmless: it would cut a long `write` short. The kernel only guesses at
        the ticks of a thread that sleeps often, so it may have slept only for page faults.
        """
        ticks, faults, sleeps = set(), set(), self._sleeps_so_far(task)
        for _ in range(LOOKS):
            fields = self._read(task, "stat").rpartition(b")")[2].split()
            if fields[:1] != [b"R"]:
                break
            ticks.add(fields[_USER_TICKS])
            faults.add(fields[_PAGE_FAULTS])
            if len(ticks) > 1:
                return len(faults) > 1 or self._sleeps_so_far(task) == sleeps
            time.sleep(LOOK_SECONDS)
        return False

    def of_running(self, task: int) -> Frames | None:
        """Pauses the thread, and returns its stack, or None if it has ended."""
        try:
            with self._pause(task) as words:
                registers = {name: words[at] for name, at in _REGISTERS.items()}
                memory = self._copy(registers[_SP] - RED_ZONE, STACK_BYTES)
        except (ProcessLookupError, ChildProcessError):
            return None
        return self._frames(registers, memory)

    @contextlib.contextmanager
    def _pause(self, task: int) -> Iterator[ctypes.Array[ctypes.c_long]]:
        """Holds the thread, and gives its registers."""
        words, number = (ctypes.c_long * 27)(), 0
        waited = self._waited_for_a_core(task)
        _ptrace(_SEIZE, task, 0, _TRACEEXIT)
        since = clock()
        try:
            _ptrace(_INTERRUPT, task)
            status = os.waitpid(task, _ANY_THREAD)[1]
            # It stops only once it has a core, and until then it has lost nothing by us.
            since = min(clock(), since + self._waited_for_a_core(task) - waited)
            if os.WIFSTOPPED(status) and not status >> 16:  # a signal for the job came first
                number = os.WSTOPSIG(status)
            _ptrace(_GETREGS, task, 0, ctypes.addressof(words))
            if words[_RESULT] == -errno.EINTR and words[_SYSTEM_CALL] not in (-1, _CLOSE):
                # It was just entering a call such as `epoll_wait`. The kernel now makes it again.
                _ptrace(_POKEUSER, task, 8 * _RESULT, -_ERESTARTNOHAND)
            yield words
        finally:
            self.paused += clock() - since
            try:
                _ptrace(_DETACH, task, 0, number)
            except ProcessLookupError:  # it was killed, and its parent learns of that after us
                if os.WIFSTOPPED(os.waitpid(task, _ANY_THREAD)[1]):
                    _ptrace(_DETACH, task)

    def _sleeps_so_far(self, task: int) -> list[bytes]:
        return _SLEEPS.findall(self._read(task, "status"))

    def _waited_for_a_core(self, task: int) -> int:
        return sum(map(int, self._read(task, "schedstat").split()[1:2]))

    def _copy(self, address: int, size: int) -> bytes:
        with contextlib.suppress(OSError, OverflowError):
            return self._process.read_memory(address, size)
        return b""

    def _frames(self, registers: dict[int, int], memory: bytes) -> Frames:
        """Follows the rules. Past code that has none, it seeks a caller whose stack is whole."""
        if clock() - self._maps_read_at > MAPS_AGE:
            self._read_maps()
        bottom = registers[_SP] - RED_ZONE

        def word(address: int) -> int:
            at = address - bottom
            return int.from_bytes(memory[at : at + 8], "little") if at >= 0 else 0

        codes, stuck = self._follow(registers, word)
        for at in range(stuck[_SP], stuck[_SP] + SEARCHED_BYTES, 8) if stuck else ():
            callers, lost = self._follow({**stuck, _PC: word(at) - 1, _SP: at + 8}, word)
            if not lost and len(callers) > 1 and not self._is_stale(word(at)):
                codes += callers
                break
        return [code[:2] for code in reversed(codes)]

    def _is_stale(self, returns_to: int) -> bool:
        """Whether the address is left from a call of code with rules, which we would have seen."""
        call = self._copy(returns_to - 5, 5)
        target = returns_to + int.from_bytes(call[1:], "little", signed=True)
        return call[:1] == _DIRECT_CALL and self._code_at(target).rule is not None

    def _follow(
        self, registers: dict[int, int], word: Callable[[int], int]
    ) -> tuple[list[Code], dict[int, int]]:
        """Returns the frames, innermost first, and the registers of the last if it has a caller."""
        codes = []
        while True:
            codes.append(self._code_at(registers[_PC]))
            _, function, rule = codes[-1]
            if function.startswith(_INTERPRETER) or (rule and rule.saved.get(_PC, 0) is None):
                return codes, {}
            if rule is None or rule.base not in registers:
                return codes, registers
            top = registers[rule.base] + rule.offset
            top = word(top) if rule.is_indirect else top
            bases = {**registers, CALLERS_SP: top}
            saved = {n: word(bases.get(at[0], 0) + at[1]) for n, at in rule.saved.items() if at}
            if top <= registers[_SP] or not saved.get(_PC):
                return codes, registers
            # A call may be its function's last instruction, so we look just before the return.
            registers = {**registers, **saved, _SP: top, _PC: saved[_PC] - 1}

    def _code_at(self, address: int) -> Code:
        start, end, offset, path = self._maps[bisect.bisect(self._maps, (address + 1,)) - 1]
        if not start <= address < end:
            return Code("", "", None)
        if address not in self._codes:
            symbol, rule = "", None
            with contextlib.suppress(*_BAD_FILE):
                symbol, rule = self._file(path).describe(address - start + offset)
            self._codes[address] = Code(os.path.basename(path), self._demangled(symbol), rule)
        return self._codes[address]

    def _read_maps(self) -> None:
        rows = _CODE_MAP.findall(self._read(self._process.pid, "maps"))
        maps = [(int(a, 16), int(b, 16), int(at, 16), os.fsdecode(p)) for a, b, at, p in rows]
        self._maps_read_at = clock()
        if maps and maps != self._maps:
            self._maps, self._codes = maps, {}

    def _read(self, task: int, name: str) -> bytes:
        with contextlib.suppress(OSError), open(f"/proc/{task}/task/{task}/{name}", "rb") as file:
            return file.read()
        return b""

    def _demangled(self, symbol: str) -> str:
        text = self._demangle(symbol.encode(), None, None, None) if symbol[:2] == "_Z" else None
        if not text:
            return symbol
        symbol = ctypes.string_at(text).decode()
        _LIBC.free(ctypes.c_void_p(text))
        return symbol


def _ptrace(*arguments: int) -> None:
    if _LIBC.ptrace(*map(ctypes.c_long, (*arguments, 0, 0))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _check_for_a_deadly_ban() -> None:
    """Lets a child try `ptrace`, since a filter such as systemd's kills whoever calls it."""
    child = os.fork()
    if not child:
        with contextlib.suppress(OSError):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            _ptrace(_DETACH, 0)
        os._exit(0)
    if os.waitpid(child, 0)[1]:
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))
