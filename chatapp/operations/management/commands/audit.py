import sys
from argparse import ArgumentParser
from contextlib import nullcontext
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import connection
from django.utils.translation import gettext as _

from chatapp.audit import checkpoints
from chatapp.audit.chain import record
from chatapp.audit.changes import COMMAND_LINE
from chatapp.audit.models import Entry
from chatapp.common.errors import Refusal
from chatapp.common.phrases import say
from chatapp.operations import database
from chatapp.operations.backups import tables
from chatapp.review.verification import integrity, proofs
from evidence import export, receipts
from evidence.errors import Unproven
from evidence.heads import KnownHead, read_head
from evidence.notes import MAX_NOTE_BYTES, VerifierKey

USAGE = """
  audit verify [--head FILE]
  audit verify --export FOLDER --key KEY [--head FILE]
  audit verify --receipt FILE --key KEY
  audit export FOLDER
  audit key | checkpoint | head"""


class Command(BaseCommand):
    help = _("Verifies the audit record, an export of it or a receipt. Exports it, or prints its key or checkpoint.")
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["verify", "export", "key", "checkpoint", "head"])
        parser.add_argument("folder", nargs="?", type=Path, help=_("For export: a new or empty folder."))
        earlier = _("An earlier checkpoint or head, which the record must extend.")
        parser.add_argument("--head", "--checkpoint", type=Path, metavar="FILE", help=earlier)
        given = parser.add_mutually_exclusive_group()
        given.add_argument("--export", type=Path, metavar="FOLDER", help=_("Verifies this, and opens no database."))
        given.add_argument("--receipt", type=Path, metavar="FILE", help=_("Verifies this, and opens no database."))
        parser.add_argument("--key", help=_("The public key, as “audit key” prints it."))

    def handle(self, *args: Any, **options: Any) -> None:
        check_usage(options)
        try:
            known = options["head"] and head_in(options["head"])
            if options["export"]:
                self.verify_export(options["export"], key_in(options["key"]), known)
            elif options["receipt"]:
                self.verify_receipt(options["receipt"], key_in(options["key"]))
            else:
                open_record()
                self.use_record(options["action"], options["folder"], known)
        except integrity.Broken as fault:
            raise CommandError(_("The audit record is not intact. %(fault)s") % {"fault": fault}) from None
        except Refusal as refusal:
            raise CommandError(str(refusal)) from None
        except OSError as error:
            raise CommandError(f"{error.filename or options['folder']}: {error.strerror}") from None

    def use_record(self, action: str, folder: Path, known: KnownHead | None) -> None:
        if action == "verify":
            self.verify(known)
            return
        integrity.key_of(integrity.stored_head())
        if action == "export":
            self.export(folder)
        elif action == "key":
            self.stdout.write(str(checkpoints.signer().key))
        else:
            if isinstance(sys.stdout, TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8")  # a signed note is UTF-8, in any locale
            self.stdout.write(integrity.export_head() if action == "head" else checkpoints.current().note)

    def verify(self, known: KnownHead | None) -> None:
        tenths = 0
        for progress in integrity.verify(known):
            if tenths < (tenths := int(progress.share * 10)) and progress.entries >= integrity.BATCH:
                self.stderr.write(f"{tenths * 10}%", str)
        self.stdout.write(integrity.intact(progress))

    def export(self, folder: Path) -> None:
        checkpoints.current()  # if it refuses, nothing has been made
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise CommandError(_("%(folder)s is not empty. Choose a new or empty folder.") % {"folder": folder})
        record(COMMAND_LINE, "audit.exported", "record", folder=folder.resolve())
        with nullcontext() if connection.in_atomic_block else tables.snapshot(connection):
            size = proofs.write_export(folder)
        self.stdout.write(_("The export is in %(folder)s. Entries: %(size)s.") % {"folder": folder, "size": size})

    def verify_export(self, folder: Path, key: VerifierKey, known: KnownHead | None) -> None:
        if known and not known.checkpoint:
            raise CommandError(_("A head of release 0.1.0 can be verified only on the server, without --export."))
        try:
            counts = export.verify(folder, key, known.checkpoint if known else None)
        except Unproven as fault:
            raise CommandError(_("The export is not intact. %(fault)s") % {"fault": say(fault.phrase)}) from None
        self.stdout.write(_("The export is intact. Entries: %(entries)s. Erased: %(erased)s.") % vars(counts))
        if counts.signatures:
            self.stdout.write(_("Signatures with a passkey: %(signatures)s.") % vars(counts))
        if counts.unenrolled:
            self.stdout.write(_("Of those, without the passkey's enrolment: %(unenrolled)s.") % vars(counts))
        if known:
            self.stdout.write(_("It extends the earlier checkpoint, of %(size)s entries.") % {"size": known.number})

    def verify_receipt(self, path: Path, key: VerifierKey) -> None:
        try:
            story = receipts.verify(first_bytes(path, receipts.MAX_RECEIPT_BYTES), key)
        except Unproven as fault:
            raise CommandError(_("The receipt is not intact. %(fault)s") % {"fault": say(fault.phrase)}) from None
        self.stdout.write("\n".join([_("The receipt is intact."), *(say(line) or "" for line in story)]))


def check_usage(options: dict[str, Any]) -> None:
    """Refuses options that do not go together.

    An option that was ignored would leave someone believing that it had been checked.
    """
    given = {name for name in ("folder", "head", "export", "receipt", "key") if options[name] is not None}
    forms: dict[str, list[set[str]]] = {
        "verify": [set(), {"head"}, {"export", "key"}, {"export", "key", "head"}, {"receipt", "key"}],
        "export": [{"folder"}],
    }
    if given not in forms.get(options["action"], [set()]):
        raise CommandError(_("Use one of these forms:") + USAGE)


def open_record() -> None:
    database.connect(connection)
    database.require_unmoved()  # the copy that was left behind stays intact, whatever befalls the real one
    # Before any migration, which would give a mistyped data folder an empty record, which is intact.
    if Entry._meta.db_table not in connection.introspection.table_names():
        raise CommandError(_("This database has no audit record. Is the data folder the right one?"))
    if database.is_behind():
        database.prepare()


def key_in(text: str) -> VerifierKey:
    try:
        return VerifierKey.parse(text.strip())
    except Unproven as error:
        raise CommandError(f"--key: {say(error.phrase)}") from None


def head_in(path: Path) -> KnownHead:
    try:
        return read_head(first_bytes(path, MAX_NOTE_BYTES))
    except Unproven as error:
        raise CommandError(f"{path}: {say(error.phrase)}") from None


def first_bytes(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)
