"""Mends JSON in which a server has cut a character in two, as JavaScript can. The SDK would refuse all of it."""

import re

ESCAPE = re.compile(rb"\\\\|\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|(?P<half>\\ud[89a-f][\da-f]{2})", re.IGNORECASE)
IN_ESCAPES = b"\\u0123456789abcdefABCDEF"


class Mender:
    """Replaces each half of a surrogate pair that stands alone, wherever the stream's pieces are cut."""

    def __init__(self) -> None:
        self.held = bytearray()

    def feed(self, piece: bytes) -> bytes:
        """Replaces escapes of lone surrogates in a piece of JSON.

        It holds back what may be the start of an escape. A whole message never ends in that.
        """
        if not (end := len(piece.rstrip(IN_ESCAPES))):
            self.held += piece
            return b""
        ready, self.held = bytes(self.held) + piece[:end], bytearray(piece[end:])
        if rb"\ud" not in ready and rb"\uD" not in ready:
            return ready
        return ESCAPE.sub(lambda found: rb"\ufffd" if found["half"] else found[0], ready)
