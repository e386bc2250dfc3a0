"""What a sleeping thread waits for, by the system call that it is in."""

from __future__ import annotations

import contextlib
import os
import platform
import socket
import struct
from pathlib import Path

from paddle_compile_hooks.shared import records
from profiler import procfs

# The numbers of x86-64.
_ON_A_DESCRIPTOR = {0, 1, 19, 20, 42, 44, 45, 46, 47}  # read, write, connect and the like
_ON_A_LIST = {7, 271}  # poll and ppoll
_LOCKING = {72, 73}  # fcntl and flock
_ACCEPTING = {43, 288}
_LISTENING = "0A"  # a state in /proc/net/tcp


def awaited_by(pid: int, task: int, memory: int) -> tuple[str | None, str | None]:
    """The kind of thing and its name, as far as they are known. `memory` reads the job's."""
    with contextlib.suppress(OSError, ValueError, struct.error):
        number, first, *_ = Path(f"/proc/{pid}/task/{task}/syscall").read_text().split()
        call, descriptor = int(number) if platform.machine() == "x86_64" else -1, int(first, 16)
        if call in _ACCEPTING:
            return records.A_CLIENT, None
        if call in _ON_A_LIST:
            (descriptor,) = struct.unpack("i", os.pread(memory, 4, descriptor))
        if call in _ON_A_DESCRIPTOR | _ON_A_LIST | _LOCKING:
            return _described(pid, descriptor, call in _LOCKING)
    return None, None


def is_listening(pid: int) -> bool:
    """Whether the process has a TCP port open for clients."""
    with contextlib.suppress(OSError):
        sockets = {_target(pid, descriptor) for descriptor in procfs.descriptors(pid)}
        if any(name.startswith("socket:") for name in sockets):
            return any(name in sockets for name, peer in _tcp_peers(pid).items() if peer is None)
    return False


def _described(pid: int, descriptor: int, is_locking: bool) -> tuple[str | None, str | None]:
    target = _target(pid, descriptor)
    if is_locking:
        return records.A_FILE_LOCK, target
    if descriptor == 0:
        return records.A_CLIENT, None
    if target.startswith("pipe:") or Path(target).is_fifo():
        return records.A_PIPE, None if target.startswith("pipe:") else target
    peers = _tcp_peers(pid) if target.startswith("socket:") else {}
    if target not in peers:
        return None, None
    return (records.A_HOST, peers[target]) if peers[target] else (records.A_CLIENT, None)


def _target(pid: int, descriptor: int) -> str:
    with contextlib.suppress(OSError):
        return os.readlink(f"/proc/{pid}/fd/{descriptor}")
    return ""


def _tcp_peers(pid: int) -> dict[str, str | None]:
    """The address at the other end of each socket, or None for one that listens."""
    peers = {}
    for table in "tcp", "tcp6":
        with contextlib.suppress(OSError):
            for row in map(
                str.split, Path(f"/proc/{pid}/net/{table}").read_text().splitlines()[1:]
            ):
                peers[f"socket:[{row[9]}]"] = None if row[3] == _LISTENING else _address(row[2])
    return peers


def _address(text: str) -> str:
    """The kernel prints an address as words in the machine's own byte order."""
    host, port = text.split(":")
    raw = b"".join(struct.pack("I", int(host[at : at + 8], 16)) for at in range(0, len(host), 8))
    name = socket.inet_ntop(socket.AF_INET if len(raw) == 4 else socket.AF_INET6, raw)
    return f"{name}:{int(port, 16)}" if len(raw) == 4 else f"[{name}]:{int(port, 16)}"
