"""Makes what an outsider can verify: an export of the whole record, and the receipt of one call."""

import json
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from chatapp.audit import chain, checkpoints
from chatapp.audit.models import Entry, Head
from chatapp.calls.models import OPEN, Assertion, ToolCall
from chatapp.common.errors import Conflict
from chatapp.db.transactions import writing
from chatapp.db.unreadable import UNREADABLE
from chatapp.review.access import Viewer
from chatapp.review.verification import integrity
from evidence import export, receipts
from evidence.entries import content_of, leaf_of
from evidence.errors import Unproven
from evidence.notes import Checkpoint
from evidence.passkeys import DECIDED, ENROLLED


def write_export(folder: Path) -> int:
    """Gives the number of entries. Call it in a snapshot, or a purge meanwhile would look like tampering.

    It writes the entries as they are stored, and leaves it to the verifier to find fault. Raises Broken for one that
    cannot be read. The checkpoint comes last, so an export that was cut short has none.
    """
    size, note = checkpoints.current()
    checkpoint, key, cited = checkpoints.signer().key.checkpoint(note), chain.key_of(Head.objects.get()), None
    with ExitStack() as stack:
        names = (export.LEAVES, export.CONTENTS, export.ASSERTIONS, export.HASHES)
        leaves, contents, assertions, hashes = (stack.enter_context((folder / name).open("xb")) for name in names)
        for batch in integrity.batches(size):
            if timeless := next((each for each in batch if not each.at), None):
                raise integrity.altered(timeless.number)
            leaves.writelines(leaf_of(each) + b"\n" for each in batch)
            hashes.writelines(each.nodes[: 2 * chain.HASH_BYTES].encode() + b"\n" for each in batch)
            contents.writelines(line + b"\n" for line in content_lines(batch, checkpoint, key))
            for digest in filter(None, map(assertion_in, batch)):
                if cited != (cited := digest):
                    assertions.write(json.dumps(stored_assertion(digest)).encode() + b"\n")
    (folder / export.CHECKPOINT).write_bytes(note.encode())
    return size


def content_lines(batch: list[Entry], checkpoint: Checkpoint, key: str) -> Iterator[bytes]:
    """The first that is erased has a signed note of those in the batch that Countersign has erased."""
    own = [f"{each.number} {each.erased_by}" for each in batch if each.erased_by and chain.is_whole(each, key)]
    note = {"erasures": checkpoints.signer_for(key).attest("erasures", checkpoint, own)} if own else {}
    for entry in batch:
        if entry.erased_by is None:
            yield content_of(entry)
        else:
            yield json.dumps({"erased_by": entry.erased_by} | note).encode()
            note = {}


def assertion_in(entry: Entry) -> str | None:
    """The digest of the one that it cites."""
    if entry.action == DECIDED:
        with suppress(*UNREADABLE):
            return str(json.loads(entry.content)["assertion"])
    return None


def stored_assertion(digest: str) -> Any:
    return Assertion.objects.filter(pk=digest).values("statement", "proof").first()


def receipt(viewer: Viewer, call_id: UUID) -> bytes:
    """Records the read. A receipt that would not verify, or would leave out an entry, is refused."""
    call = viewer.read_call(call_id, receipt=True)
    refusal = Conflict(_("This call does not agree with the audit record. Verify the record to find the fault."))
    try:
        if not is_told_in_full(call):
            with writing():
                chain.lock()  # the call may have moved on between two readings, and now it cannot
                if not is_told_in_full(call):
                    raise refusal
        data = json.dumps(gather(viewer, call), ensure_ascii=False, indent=1).encode()
        receipts.verify(data, checkpoints.signer().key)
    except (Unproven, *UNREADABLE):
        raise refusal from None
    return data


def is_told_in_full(call: ToolCall) -> bool:
    """A receipt's listing is signed, so it must not vouch for entries of which someone has hidden one.

    The last entry vouches for the call's row, and that says which decisions, comments, edit and end there must be.
    """
    row = ToolCall.objects.only("arguments", "raw_arguments", "comment_count", "status").filter(pk=call.pk)[0]
    told = list(Entry.objects.filter(subject=str(call)).order_by("number").values_list("action", "content"))
    actions, facts = Counter(action for action, _content in told), [json.loads(content) for _action, content in told]
    return (
        not integrity.disagreement([call.pk])
        and actions[DECIDED] >= row.approvals.count()
        and actions["call.commented"] >= row.comment_count
        and (row.status in OPEN or any("result_digest" in each for each in facts))
        and receipts.last_arguments(facts) == (row.arguments or row.raw_arguments)
    )


def gather(viewer: Viewer, call: ToolCall) -> dict[str, Any]:
    size, note = checkpoints.current()
    signer, recorded = checkpoints.signer(), Entry.objects.filter(number__lte=size).order_by("number")
    steps = [each for each in recorded.filter(subject=str(call)) if each.action.startswith("call.")]
    facts = [json.loads(each.content) for each in steps]
    result = ToolCall.objects.filter(pk=call.pk).values_list("result", flat=True)[0]  # no older than those entries
    assertions = [
        each
        for each in Assertion.objects.filter(pk__in=set(filter(None, map(assertion_in, steps))))
        if not ToolCall.objects.filter(approvals__assertion=each).exclude(user__in=viewer.users).exists()
    ]
    keys = {each.proof["public_key"] for each in assertions}
    signers = viewer.users.filter(pk__in={each.user_id for each in assertions}).values_list("pk", flat=True)
    enrolments = recorded.filter(action=ENROLLED, owner__in=list(signers), erased_by=None)
    passkeys = [each for each in enrolments if json.loads(each.content)["public_key"] in keys]
    proofs = checkpoints.inclusion_proofs([each.number for each in (*steps, *passkeys)], size)

    def with_proof(entry: Entry) -> dict[str, Any]:
        proof = [b64encode(each).decode() for each in proofs[entry.number]]
        return {"leaf": leaf_of(entry).decode(), "content": content_of(entry).decode(), "proof": proof}

    return {
        "call": str(call.pk),
        "checkpoint": note,
        "listing": signer.attest("receipt", signer.key.checkpoint(note), [call, *(each.number for each in steps)]),
        "entries": list(map(with_proof, steps)),
        "passkeys": list(map(with_proof, passkeys)),
        "assertions": {each.pk: {"statement": each.statement, "proof": each.proof} for each in assertions},
        "arguments": receipts.last_arguments(facts),
        "result": result if any("result_digest" in each for each in facts) else None,
    }
