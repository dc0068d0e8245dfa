"""What Linux says of a process."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def exact_cpu_seconds(pid: int) -> float:
    """From the process's own clock, with its children that have ended."""
    children = sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[15:17])) / os.sysconf("SC_CLK_TCK")
    return time.clock_gettime(~pid << 3 | 2) + children  # the number that clock_getcpuclockid gives


def resident_mib(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 2**20


def peak_resident_mib(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def children_mib(pid: int) -> int:
    """Their resident memory, summed. One that has yet to start its own program still shares its parent's."""
    total, program = 0, Path(f"/proc/{pid}/cmdline").read_bytes()
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):  # it has just ended
            for child in (thread / "children").read_text().split():
                if Path(f"/proc/{child}/cmdline").read_bytes() != program:
                    total += resident_mib(int(child))
    return total
