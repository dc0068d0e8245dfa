"""Keeps a large request body on the disk, and out of memory, until its view reads it."""

import io
import os
import tempfile
from typing import IO

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from django.conf import settings


class Spool(io.RawIOBase):
    """Append to it, rewind it, and read it once.

    Its file has no name, so not even a crash leaves it in a folder. It is encrypted under a key that is only in
    memory, so a purged attachment cannot be found again in the disk's free blocks.
    """

    def __init__(self, file: IO[bytes]) -> None:
        cipher = Cipher(algorithms.AES(os.urandom(32)), modes.CTR(os.urandom(16)))
        self.file, self.encryptor, self.decryptor = file, cipher.encryptor(), cipher.decryptor()
        self.size = 0

    @classmethod
    def create(cls) -> "Spool":
        """Makes a spool in the data folder, since the system's temporary folder is often memory."""
        return cls(tempfile.TemporaryFile(dir=settings.DATA_DIR, buffering=0))

    def append(self, data: bytes) -> None:
        unwritten = self.encryptor.update(data)
        while unwritten:  # a disk that is nearly full takes a part, and then raises
            unwritten = unwritten[self.file.write(unwritten) :]
        self.size += len(data)

    def rewind(self) -> None:
        self.file.seek(0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "bytearray | memoryview") -> int:  # type: ignore[override]
        data = self.decryptor.update(self.file.read(len(buffer)))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self.file.close()
        super().close()
