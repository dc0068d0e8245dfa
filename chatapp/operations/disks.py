"""Whether the node's disk, or PostgreSQL's, is full. Writing a row would not tell, since it often fits in a page."""

import errno
import shutil
import tempfile
import time
from functools import lru_cache

from django.conf import settings
from django.db import OperationalError, connection, transaction

MIN_FREE_BYTES = 4 * 2**20  # SQLite's log grows by this much between two checkpoints
ASK_AGAIN_SECONDS = 2  # anyone may probe, as often as they like
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)  # a disk that fails is often made read-only
DISK_FULL = "53100"  # PostgreSQL's SQLSTATE


def is_any_full() -> bool:
    return is_any_full_in(int(time.monotonic() / ASK_AGAIN_SECONDS))


@lru_cache(maxsize=1)
def is_any_full_in(period: int) -> bool:
    return is_data_folder_full() or (connection.vendor == "postgresql" and is_postgresql_full())


def is_data_folder_full() -> bool:
    """Whether the data folder has run out of room.

    It also writes, since the free space says nothing of a quota, or of the number of files.
    """
    try:
        with tempfile.TemporaryFile(dir=settings.DATA_DIR) as file:
            file.write(bytes(4096))
    except OSError as error:
        return error.errno in NO_ROOM
    return shutil.disk_usage(settings.DATA_DIR).free < MIN_FREE_BYTES


def is_postgresql_full() -> bool:
    """SQL cannot ask for the free space, so this has the server write a temporary file, of about 140 KB."""
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL work_mem = '64kB'")
            cursor.execute("SELECT count(*) FROM generate_series(1, 10000)")
    except OperationalError as error:
        return getattr(error.__cause__, "sqlstate", None) == DISK_FULL
    return False
