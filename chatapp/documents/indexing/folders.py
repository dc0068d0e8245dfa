"""Makes a collection's documents those of its folder."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from agents.attachments import MAX_FILE_BYTES
from agents.wording import Phrase
from chatapp.db.transactions import writing
from chatapp.documents import originals
from chatapp.documents.models import Collection, State

HIDDEN = (".", "~$")  # how the names begin; the second is for Office's lock files
MAX_ENTRIES = 10 * originals.MAX_DOCUMENTS  # of any kind, after which a walk gives up
REMOVED_AT_ONCE = 200


class TooManyFiles(Exception):
    pass


def scan(collection: Collection, folder: Path) -> Iterator[None]:
    """Stores the files that are new or changed, and removes the documents whose files are gone. Yields between them.

    If the folder itself cannot be read, its documents stay: a disk that is not mounted must not cost the index.
    """
    try:
        root = folder.resolve()
        paths = files_in(root)
    except OSError as error:
        note(collection, Phrase("The folder could not be read: %(cause)s.", cause=error.strerror or str(error)))
        return
    except TooManyFiles:
        note(collection, Phrase("The folder has more than %(limit)s files.", limit=originals.MAX_DOCUMENTS))
        return
    known = list(originals.listed(collection).order_by("pk").values_list("pk", "name", "stamp"))
    gone, stamps = [pk for pk, name, _stamp in known if name not in paths], {name: stamp for _pk, name, stamp in known}
    for at in range(0, len(gone), REMOVED_AT_ONCE):
        with writing():
            collection.documents.filter(pk__in=gone[at : at + REMOVED_AT_ONCE]).update(state=State.REMOVED)
    for name, path in sorted(paths.items()):
        if (stamp := stamp_of(path)) != stamps.get(name):
            if isinstance(data := contents(path, root), Phrase):
                originals.note_unreadable(collection, name, data, stamp)
            else:
                originals.store(collection, name, data, stamp)
            yield
    note(collection, None)


@writing()
def note(collection: Collection, fault: Phrase | None) -> None:
    Collection.objects.filter(pk=collection.pk).update(fault=fault, scanned_at=timezone.now())


def files_in(root: Path) -> dict[str, Path]:
    """The files below a folder, by name.

    A folder that is a link, or cannot be read, counts as a file, so that it is listed with its reason.
    """
    found, folders, seen, data_folder = dict[str, Path](), [root], 0, settings.DATA_DIR.resolve()
    while folders:
        if (folder := folders.pop()) == data_folder:
            continue  # it holds the secret key and the database
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if (seen := seen + 1) > MAX_ENTRIES or len(found) > originals.MAX_DOCUMENTS:
                        raise TooManyFiles
                    if entry.name.startswith(HIDDEN):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(Path(entry))
                    else:
                        found[name_of(Path(entry), root)] = Path(entry)
        except OSError:
            if folder == root:
                raise
            found[name_of(folder, root)] = folder
    if len(found) > originals.MAX_DOCUMENTS:
        raise TooManyFiles
    return found


def name_of(path: Path, root: Path) -> str:
    return originals.safe_name(path.relative_to(root).as_posix())


def stamp_of(path: Path) -> str:
    """A text by which a change to the file is noticed.

    It changes with the file's contents and permissions, also where a copy keeps the time of modification.
    """
    try:
        status = path.stat()
    except OSError as error:
        return f"error {error.errno}"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def contents(path: Path, root: Path) -> bytes | Phrase:
    """The file's bytes, or why they cannot be had."""
    try:
        target = Path(os.path.realpath(path, strict=True))
        if not target.is_relative_to(root) or target.is_relative_to(settings.DATA_DIR.resolve()):
            return Phrase("It is a link to something outside the folder.")
        if not stat.S_ISREG((status := target.stat()).st_mode):
            return Phrase("It is neither an ordinary file, nor a folder that can be read.")
        if status.st_size > MAX_FILE_BYTES:
            return Phrase("It is larger than %(limit)s MiB.", limit=MAX_FILE_BYTES // 2**20)
        with target.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)  # it may be growing
    except OSError as error:
        return Phrase("It could not be read: %(cause)s.", cause=error.strerror or str(error))
