"""What psutil tells of a process, on any system.

psutil is imported by the first question, so neither a job nor its launch pays for it.
"""

from __future__ import annotations

import enum
import os
from typing import TYPE_CHECKING, Callable, NamedTuple, TypeVar

if TYPE_CHECKING:
    import psutil

_Answer = TypeVar("_Answer")


class Sleep(enum.Enum):
    """The ways in which a thread can be asleep."""

    ORDINARY = enum.auto()
    ON_A_DISK = enum.auto()


class Process(NamedTuple):
    """A process, seen from outside. One that has ended, or is hidden, gives empty answers."""

    pid: int
    memory: int = -1  # a descriptor that reads its memory, where it has handed one over

    @staticmethod
    def started_with(*arguments: str) -> list[int]:
        """Returns the pids of the processes whose command line has all these arguments."""
        import psutil

        return [pid for pid in psutil.pids() if {*arguments} <= {*Process(pid).command_line()}]

    def is_alive(self) -> bool:
        return self._ask(lambda process: process.status(), "dead") not in ("zombie", "dead")

    def name(self) -> str | None:
        return self._ask(lambda process: process.name(), None)

    def command_line(self) -> list[str]:
        return self._ask(lambda process: process.cmdline(), [])

    def cwd(self) -> str | None:
        return self._ask(lambda process: process.cwd(), None)

    def cpu_seconds(self) -> float:
        return self._ask(lambda process: sum(process.cpu_times()[:2]), 0.0)

    def resident_bytes(self) -> int:
        return self._ask(lambda process: process.memory_info().rss, 0)

    def is_python_worker(self) -> bool:
        """Whether it runs Python, and is not the tracker that `multiprocessing` starts."""
        program = os.path.basename(self._ask(lambda process: process.exe(), ""))
        return program.startswith("python") and "_tracker import" not in str(self.command_line())

    def listening_sockets(self) -> set[int]:
        """Returns the descriptors of the TCP ports that it has open for clients."""
        return {socket for socket, peer in self.tcp_peers().items() if peer is None}

    def tcp_peers(self) -> dict[int, str | None]:
        """Returns the address at the far end of each TCP socket, or None for one that listens."""
        peers: dict[int, str | None] = {}
        for connection in self._ask(lambda process: process.net_connections("tcp"), None) or ():
            if connection.status == "LISTEN":
                peers[connection.fd] = None
            elif connection.raddr:
                host, port = connection.raddr
                peers[connection.fd] = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        return peers

    def kill(self) -> None:
        self._ask(lambda process: process.kill(), None)

    def _ask(self, question: Callable[[psutil.Process], _Answer], otherwise: _Answer) -> _Answer:
        import psutil

        try:
            return question(psutil.Process(self.pid))
        except (psutil.Error, OSError, ValueError):  # a negative pid gives the last of these
            return otherwise
