"""When this process began. The command asks before it starts the job, so this imports little."""

from __future__ import annotations

import os
import time


def process_age() -> float:
    """The seconds since this process began. The kernel has that in ticks since the boot."""
    with open("/proc/self/stat", "rb") as file:
        ticks = int(file.read().rpartition(b")")[2].split()[19])
    return max(time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK"), 0)


def process_start() -> int:
    return time.monotonic_ns() - int(process_age() * 1e9)
