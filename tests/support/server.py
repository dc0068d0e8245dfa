"""The product as a process of its own."""

import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
MANAGE = [sys.executable, str(ROOT / "manage.py")]


def until(probe, seconds=30):
    deadline, pause = time.monotonic() + seconds, 0.04
    while not (found := probe()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {probe}"
        time.sleep(pause := min(0.2, pause * 1.2))  # asking more often takes a core from what is awaited
    return found


def free_port():
    """Below those that the system hands out, so that nothing takes it before its server has started, or restarted."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", 12_000 + secrets.randbelow(20_000))) as probe:
            return probe.getsockname()[1]


class Server:
    start_seconds = 900  # for a command too: an upgrade takes up to 20 s of CPU, and a full run leaves it a twentieth

    def __init__(self, folder, program=MANAGE, serve=("serve",), **variables):
        self.folder, self.program, self.serve, self.port = Path(folder), program, serve, free_port()
        self.folder.mkdir(exist_ok=True)
        self.url, self.log = f"http://127.0.0.1:{self.port}", self.folder / "server.log"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("DJANGO_")}
        if str(folder) != os.environ.get("COUNTERSIGN_DATA_DIR"):
            inherited.pop("DATABASE_URL", None)  # an installation of its own
        self.env = inherited | {"COUNTERSIGN_DATA_DIR": str(folder), **variables}

    def run(self, *words):
        command = [*self.program, *map(str, words)]
        return subprocess.run(
            command, env=self.env, cwd=self.folder, capture_output=True, text=True, timeout=self.start_seconds
        )

    def start(self):
        with self.log.open("a") as log:
            command = [*self.program, *self.serve, "--port", str(self.port)]
            self.process = subprocess.Popen(
                command, env=self.env, cwd=self.folder, stdout=log, stderr=log, start_new_session=True
            )
        until(self.is_up, self.start_seconds)
        return self

    def is_up(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/healthz", trust_env=False, verify=False).is_success

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def setup_link(self):
        return re.findall(r"http\S+/setup/\S+", self.log.read_text())[-1]

    def __enter__(self):
        return self.start()

    def __exit__(self, *args):
        self.kill()
