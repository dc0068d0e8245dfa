"""A script that runs a server's command, and ends it and its children once the process that wanted it has died.

A command has a process group of its own, and not every server ends when its input does. The arguments are that
process's id, and the command.
"""

import os
import signal
import subprocess
import sys
import threading
import time

GRACE_SECONDS = 2


def supervise(parent: int, command: list[str]) -> int:
    signal.signal(signal.SIGTERM, lambda *_: None)  # the whole group gets it, and this must last as long as the command
    try:
        child = subprocess.Popen(command)  # noqa: S603
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")
    for stream in (sys.stdin, sys.stdout):
        os.close(stream.fileno())  # or the other end would not see the command close it
    threading.Thread(target=watch, args=[parent], daemon=True).start()
    status = child.wait()
    if os.getppid() != parent:
        os.killpg(0, signal.SIGKILL)
    return status


def watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    os._exit(supervise(int(sys.argv[1]), sys.argv[2:]) & 0xFF)
