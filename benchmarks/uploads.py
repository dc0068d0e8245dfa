"""What files of 25 MB cost another user, and the server's memory. Linux only. It exits with 1 if an aim is missed."""

import io
import json
import os
import sys
import threading
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from benchmarks.installation import installation

# isort: split
import pypdf
from PIL import Image
from websockets.sync.client import ClientConnection

from benchmarks.processes import children_mib, peak_resident_mib, resident_mib
from tests.support import documents
from tests.support.client import HTTP, Chat, Client
from tests.support.peers import Response
from tests.support.site import Site
from tests.support.streams import answer, finish, text

FILE_BYTES = 25_000_000
AT_ONCE = 10
MAX_PAUSE_SECONDS, MAX_MIB = 0.2, 500


def pdf() -> bytes:
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(documents.pdf("Annual report")))
    writer.add_attachment("figures.bin", os.urandom(FILE_BYTES))
    return documents.written(writer.write)


def png() -> bytes:
    """Of noise, which does not compress."""
    edge = int((FILE_BYTES / 3) ** 0.5)
    return documents.written(Image.frombytes("RGB", (edge, edge), os.urandom(3 * edge**2)).save, "PNG")


@dataclass
class Figures:
    pause: float = 0  # the longest time between two frames of the other user's stream
    write: float = 0  # the longest that a write of theirs took
    mib: int = 0  # the server and its children


class Bystander:
    """Another user, who watches a reply of 50 deltas a second, and renames a conversation ten times a second."""

    def __init__(self, site: Site) -> None:
        self.site, self.client = site, site.client("colleague")

    def during(self, work: Callable[[], object]) -> Figures:
        self.figures, self.done, chat = Figures(), threading.Event(), self.client.chat()
        self.site.model.script(Response(self.deltas(), headers=answer().headers))
        with chat.watch() as watcher, ThreadPoolExecutor() as pool:
            chat.send()
            watcher.hear("word")
            jobs = [pool.submit(self.read, watcher.socket), pool.submit(self.rename), pool.submit(self.weigh)]
            try:
                work()
            finally:
                self.done.set()
            for job in jobs:
                job.result()
        return self.figures

    def deltas(self) -> Iterator[bytes]:
        while not self.done.wait(0.02):
            yield text("word ")
        yield text("THE-END") + finish()

    def read(self, socket: ClientConnection) -> None:
        last, words = time.monotonic(), ""
        while "THE-END" not in words:
            if words := json.loads(socket.recv(60)).get("text", ""):
                self.figures.pause, last = max(self.figures.pause, time.monotonic() - last), time.monotonic()

    def rename(self) -> None:
        chat = self.client.chat()
        while not self.done.wait(0.1):
            begun = time.monotonic()
            chat.choose(title=str(begun))
            self.figures.write = max(self.figures.write, time.monotonic() - begun)

    def weigh(self) -> None:
        pid = self.site.server.process.pid
        while not self.done.wait(0.02):
            self.figures.mib = max(self.figures.mib, resident_mib(pid) + children_mib(pid))


def upload(client: Client, data: bytes) -> str:
    files = {"file": ("large", io.BytesIO(data))}
    reply = client.request("POST", "/files", files=files, timeout=300)
    assert reply.status_code == 201, reply.text
    return reply.json()["id"]


def download(client: Client, file_id: str, size: int) -> None:
    """Slowly, at some 10 MB a second."""
    with HTTP.stream("GET", f"{client.server.url}/api/files/{file_id}", headers=client.headers) as reply:
        for chunk in reply.iter_raw(2**19):
            size -= len(chunk)
            time.sleep(0.05)
    assert size == 0


def attach(site: Site, chat: Chat, file_id: str) -> None:
    site.model.script(answer())
    chat.send(files=[file_id]).rest()


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("kind", nargs="?", choices=["pdf", "png"], default="pdf")
    data, ids = {"pdf": pdf, "png": png}[parser.parse_args().kind](), []
    with installation() as site, ThreadPoolExecutor(AT_ONCE) as pool:
        site.apply("\n".join(f"[users.user{number}]" for number in range(AT_ONCE)))
        users, bystander = [site.client(f"user{number}") for number in range(AT_ONCE)], Bystander(site)
        bystander.during(partial(upload, users[0], documents.png()))  # so that nothing is imported while it is measured
        steps = {
            "Nothing": partial(time.sleep, 3),
            "One upload": partial(upload, users[0], data),
            "Ten uploads": lambda: ids.extend(pool.map(partial(upload, data=data), users)),
            "Sending one with a message": lambda: attach(site, users[0].chat(), ids[0]),
            "Ten downloads": lambda: list(pool.map(partial(download, size=len(data)), users, ids)),
        }
        found = {}
        for name, work in steps.items():
            begun = time.monotonic()
            figures = found[name] = bystander.during(work)
            print(
                f"{name}: {time.monotonic() - begun:.1f} s; longest pause {figures.pause * 1000:.0f} ms; "
                f"longest write {figures.write * 1000:.0f} ms; at most {figures.mib} MiB with children"
            )
        print(f"The server's own process: at most {peak_resident_mib(site.server.process.pid)} MiB")
    return found["One upload"].pause >= MAX_PAUSE_SECONDS or found["Ten uploads"].mib >= MAX_MIB


if __name__ == "__main__":
    sys.exit(main())
