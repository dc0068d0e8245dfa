"""A slow network between the browser and the servers: a SOCKS5 proxy that holds everything back, sockets included."""

import socket
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from socketserver import BaseRequestHandler, ThreadingTCPServer

ROUND_TRIP_SECONDS = 0.2
IPV4 = 1


class SlowRelay(BaseRequestHandler):
    def setup(self):
        self.server.connections.add(self)

    def finish(self):
        self.server.connections.remove(self)

    def handle(self):
        with suppress(OSError, IndexError), socket.create_connection(self.read_target()) as upstream:
            self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
            for end in (self.request, upstream):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=copy_late, args=[self.request, upstream], daemon=True).start()
            copy_late(upstream, self.request)

    def read_target(self):
        """The greeting and the request of RFC 1928. Only this computer can be reached."""
        self.read(self.read(2)[1])
        self.request.sendall(b"\x05\x00")
        is_address = self.read(4)[3] == IPV4
        host = socket.inet_ntoa(self.read(4)) if is_address else self.read(self.read(1)[0]).decode()
        if host not in ("127.0.0.1", "localhost"):
            raise ConnectionRefusedError(host)
        return "127.0.0.1", int.from_bytes(self.read(2))

    def read(self, count):
        return self.request.recv(count, socket.MSG_WAITALL)


def copy_late(source, sink):
    under_way = SimpleQueue()

    def take():
        with suppress(OSError):
            while data := source.recv(65536):
                under_way.put((time.monotonic() + ROUND_TRIP_SECONDS / 2, data))
        under_way.put(None)

    threading.Thread(target=take, daemon=True).start()
    with suppress(OSError):
        for due, data in iter(under_way.get, None):
            time.sleep(max(0, due - time.monotonic()))
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class SlowNetwork(ThreadingTCPServer):
    daemon_threads, block_on_close, request_queue_size = True, False, 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), SlowRelay)
        self.connections = set()  # each stays until the server has closed its end
        self.url = f"socks5://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *args):
        self.shutdown()
        self.server_close()
