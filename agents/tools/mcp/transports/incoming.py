"""What a server's bytes pass on their way to the SDK, over every transport."""

from agents.tools.mcp import stand_ins
from agents.tools.mcp.transports.surrogates import Mender

LONG_BYTES = 2**22  # a message of this size costs the SDK some 50 MiB and 40 ms
EVENT_DATA = b"data:"


class Incoming:
    """Mends each message, holds it until it is whole, and sets aside the bulk of a long one.

    A message is a line, as in a command's output or an event stream, or else all of the bytes.
    """

    def __init__(self, *, in_lines: bool) -> None:
        self.in_lines, self.mender, self.message = in_lines, Mender(), bytearray()

    def feed(self, piece: bytes) -> bytes:
        ready = []
        for line in self.mender.feed(piece).splitlines(keepends=True):
            words = line.rstrip(b"\r\n") if self.in_lines else line
            self.message += words
            if line_end := line[len(words) :]:
                ready += [self.flush(), line_end]
        return b"".join(ready)

    def flush(self) -> bytes:
        """Ends the message that is held."""
        message, self.message = self.message, bytearray()
        if len(message) < LONG_BYTES:
            return bytes(message)
        field = EVENT_DATA if message.startswith(EVENT_DATA) else b""
        return field + stand_ins.with_stand_ins(memoryview(message)[len(field) :])
