"""The private file in which a backup is written. However its process ends, it does not stay for good.

Its process removes it, also when told to end. If that is killed, or the power fails, the next backup removes it, and
so does a server, each hour. A lock on the draft shows whether its process is still at work.
"""

import fcntl
import os
import secrets
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from django.conf import settings

SUFFIX = ".countersign-draft"
LINK_SUFFIX = ".countersign-draft-link"  # in the data folder, so that a draft in any other folder is found again


@contextmanager
def new_draft(folder: Path) -> Iterator[Path]:
    """Gives an empty file of mode 0600, which is removed afterwards. Raises OSError."""
    remove_abandoned(folder)
    with exit_on_signals(), ExitStack() as stack:
        path, descriptor = create_locked(folder.resolve())
        link = settings.DATA_DIR / f"{path.stem}{LINK_SUFFIX}"
        stack.callback(os.close, descriptor)
        stack.callback(link.unlink, missing_ok=True)
        stack.callback(path.unlink, missing_ok=True)
        with suppress(OSError):  # an installation whose disk is full must still be backed up, to another
            link.symlink_to(path)
        yield path


def create_locked(folder: Path) -> tuple[Path, int]:
    while True:
        path = folder / f"{secrets.token_hex(8)}{SUFFIX}"
        descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if path.exists():  # until it was locked, another process could take it for abandoned
            return path, descriptor
        os.close(descriptor)


def remove_abandoned(folder: Path) -> None:
    """Those in the folder, and those that this installation began anywhere. One that is out of reach is left."""
    links = list(settings.DATA_DIR.glob(f"*{LINK_SUFFIX}"))
    for draft in [*folder.glob(f"*{SUFFIX}"), *(link.resolve() for link in links)]:
        with suppress(OSError), draft.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if draft.suffix == SUFFIX:
                draft.unlink()
    for link in links:
        with suppress(OSError):
            if not link.exists():
                link.unlink()


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Has SIGTERM and SIGHUP allow a clean-up, where by default they end Python at once.

    One that is ignored, as under nohup, stays so.
    """
    numbers = (signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    with ExitStack() as stack:
        for number in numbers:
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda number, _frame: sys.exit(128 + number))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield
