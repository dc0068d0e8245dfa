"""Real PostgreSQL, Redis and nginx, each a child process with a folder and a port of its own."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.server import ROOT, free_port, until

# PostgreSQL refuses to run as root.
ACCOUNT = {"user": "nobody"} if os.geteuid() == 0 else {}


def program(name):
    """Debian keeps PostgreSQL's programs, and nginx, off the path."""
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1])]
    found = shutil.which(name, path=os.pathsep.join(folders))
    assert found, f"{name} is not installed"
    return found


class SmallDisk:
    def __init__(self, folder):
        self.folder = folder

    @contextmanager
    def full(self):
        (filler := self.folder / "filler").write_bytes(bytes(shutil.disk_usage(self.folder).free))
        yield
        filler.unlink()


@contextmanager
def small_disk(mib):
    """A file system in memory, which a test can fill. Mounting it takes root, on Linux."""
    with tempfile.TemporaryDirectory(prefix="countersign-test-") as folder:
        command = ["mount", "-t", "tmpfs", "-o", f"size={mib}m", "tmpfs", folder]
        if (mounted := subprocess.run(command, capture_output=True, text=True)).returncode:
            pytest.skip(mounted.stderr)
        try:
            yield SmallDisk(Path(folder))
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


class Daemon:
    ending = signal.SIGTERM

    def __init__(self, parent=None):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="countersign-test-", dir=parent)), free_port()
        if ACCOUNT:
            shutil.chown(self.folder, ACCOUNT["user"])

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command(), cwd=self.folder, stdout=log, stderr=log, **ACCOUNT)
        until(lambda: self.is_running() and self.is_up())
        return self

    def is_running(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return True

    def is_up(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def stop(self):
        self.process.send_signal(self.ending)
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *args):
        self.stop()
        shutil.rmtree(self.folder)


class Postgres(Daemon):
    ending = signal.SIGQUIT  # at once, so that the next start recovers as from a crash

    def __init__(self, parent=None, *, durable=True):
        super().__init__(parent)
        self.options = [] if durable else ["-c", "fsync=off", "-c", "full_page_writes=off"]
        command = [
            program("initdb"),
            "--no-sync",
            "-U",
            "countersign",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--locale=C",
            "data",
        ]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **ACCOUNT)
        self.url = f"postgresql://countersign@127.0.0.1:{self.port}/postgres"

    def command(self):
        return [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", *self.options]

    def is_up(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True

    def deadlocks(self):
        """Each as the server's log tells it, with the statements that waited."""
        return re.findall(r"ERROR:  deadlock detected.*?(?=HINT:)", (self.folder / "log").read_text(), re.S)


class Redis(Daemon):
    ending = signal.SIGKILL

    def command(self):
        self.url = f"redis://127.0.0.1:{self.port}"
        return [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]


class Nginx(Daemon):
    """Runs deploy/nginx.conf, with this machine's ports and a certificate of its own, and any other changes."""

    def __init__(self):
        super().__init__()
        self.url, self.certificate = f"https://localhost:{self.port}", self.folder / "fullchain.pem"
        subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
        command = [
            "openssl",
            "req",
            "-x509",
            "-nodes",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            *subject,
        ]
        files = ["-keyout", "privkey.pem", "-out", "fullchain.pem"]
        subprocess.run([*command, *files], cwd=self.folder, check=True, capture_output=True, **ACCOUNT)

    def serve(self, ports, changes=()):
        sample = (ROOT / "deploy/nginx.conf").read_text()
        for old, new in [
            ("listen 443", f"listen 127.0.0.1:{self.port}"),
            ("listen 80", f"listen 127.0.0.1:{free_port()}"),
            ("/etc/ssl/countersign", str(self.folder)),
            *((f"127.0.0.1:800{number}", f"127.0.0.1:{port}") for number, port in enumerate(ports, 1)),
            *changes,
        ]:
            assert old in sample
            sample = sample.replace(old, new)
        paths = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        main = f"daemon off; pid pid; error_log stderr; events {{}} http {{ access_log off; {paths}\n{sample} }}"
        (self.folder / "nginx.conf").write_text(main)
        return self

    def command(self):
        return [program("nginx"), "-p", self.folder, "-e", "stderr", "-c", "nginx.conf"]
