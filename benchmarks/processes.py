"""Servers as processes, and what Linux says of a process."""

import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.server import until


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def listening(command: list[str], port: int, folder: Path, env: dict[str, str] | None = None) -> Iterator[int]:
    """Runs a server, and gives its process's id."""
    with (
        (folder / f"{port}.log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as process,  # noqa: S603
    ):
        try:
            until(lambda: is_listening(port), 180)
            yield process.pid
        finally:
            process.kill()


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
