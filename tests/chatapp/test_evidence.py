"""Exports and receipts, checked by our verifier and by the one in docs/evidence.md."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command
from django.db import transaction

from agents.tools.arguments import digest
from chatapp.audit import checkpoints
from chatapp.audit.chain import About, erase, record
from chatapp.audit.models import Entry
from chatapp.calls.models import Approval, Assertion, ToolCall
from chatapp.review.verification import integrity
from evidence.passkeys import ENROLLED
from tests.support.pages import visitor
from tests.support.payments import IBAN, Desk, user
from tests.support.reviewing import alert, find, texts
from tests.support.server import MANAGE
from tests.support.site import REFUND
from tests.support.streams import answer, calls

ROOT = Path(__file__).parents[2]


def audit(*words):
    call_command("audit", *map(str, words), stdout=(output := io.StringIO()))
    return output.getvalue()


def ours(*words):
    try:
        return audit("verify", "--key", audit("key"), *words)
    except CommandError as error:
        return str(error)


def documented(folder, *earlier):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/evidence.md").read_text(), re.DOTALL)
    assert not re.search("chatapp|evidence|agents|django", code)
    command = [sys.executable, "-I", "-c", code, folder, audit("key").strip(), *earlier]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode == 0) == done.stdout.startswith("Intact")
    return done.stdout + done.stderr


def exported(folder):
    audit("export", folder)
    return folder


def change(path, edit):
    lines = path.read_bytes().splitlines(keepends=True)
    edit(lines)
    path.write_bytes(b"".join(lines))


@pytest.fixture
def first(database, monkeypatch):
    """The number of the first of eight new entries. The second and the seventh are erased, in different batches."""
    monkeypatch.setattr(integrity, "BATCH", 4)
    with transaction.atomic():
        numbers = [record("José", "test.happened", "thing", text=f"退款\u2028\n{n}") for n in range(8)]
        erase(Entry.objects.filter(number__in=numbers[1::5]), record("someone", "retention.purged", ""))
        yield numbers[0]
        transaction.set_rollback(True)


def test_both_verifiers_name_each_change_to_an_export(first, tmp_path):
    good, at = exported(tmp_path / "good"), first - 1
    assert (ours("--export", good), documented(good)) == (
        f"The export is intact. Entries: {first + 9}. Erased: 2.\n",
        f"Intact: {first + 9} entries\n",
    )

    def replacing(index, old, new):
        return lambda lines: lines.__setitem__(index, lines[index].replace(old, new))

    def erasing(lines):
        lines[at + 2] = b'{"erased_by": %d}\n' % (first + 8)

    both = ["leaves.jsonl", "contents.jsonl"]
    for index, (names, edit, our_words, their_words) in enumerate(
        [
            (both[1:], replacing(at, b"Jos", b"Ros"), f"Entry {first} was altered", f"Edit: entry {first}\n"),
            (both[:1], replacing(at, b"happened", b"vanished"), f"Entry {first} was altered", f"Edit: entry {first}\n"),
            (both, lambda lines: lines.pop(at), f"Entry {first} is missing", f"Deletion: entry {first}\n"),
            (both, list.pop, f"Entry {first + 9} is missing", f"Deletion: entry {first + 9}\n"),
            (both, lambda lines: lines.append(lines.pop(at)), f"{first} is out of order", f"Reordering: entry {first}"),
            (both[1:], lambda lines: lines.append(lines[-1]), f"{first + 10} was added", "a line was added"),
            (both[1:], erasing, f"{first + 2} was erased, and not by", f"{first + 2} was erased by someone else"),
            (["checkpoint"], replacing(1, b"%d" % (first + 9), b"1"), "checkpoint was altered", "Forgery"),
        ]
    ):
        folder = shutil.copytree(good, tmp_path / str(index))
        for name in names:
            change(folder / name, edit)
        assert our_words in ours("--export", folder)
        assert their_words in documented(folder)

    (good / "hashes.txt").unlink()
    assert ("is intact" in ours("--export", good), "Intact" in documented(good)) == (True, True)
    (good / "assertions.jsonl").write_text("{}\n")
    assert "that no entry cites" in ours("--export", good)
    change(good / "leaves.jsonl", replacing(at, b"happened", b"vanished"))
    assert ("An entry was altered" in ours("--export", good), "Edit: a leaf" in documented(good)) == (True, True)


def test_a_checkpoint_is_printed_in_utf_8_whatever_the_locale(database):
    variables = os.environ | {"PYTHONIOENCODING": "latin-1"}
    assert subprocess.check_output([*MANAGE, "audit", "checkpoint"], env=variables).decode() == audit("checkpoint")


def test_an_erasure_in_the_database_that_we_did_not_make_is_not_vouched_for(first, tmp_path):
    Entry.objects.filter(number=first + 2).update(actor="", subject="", content="", erased_by=first + 8)
    assert f"Entry {first + 2} was erased, and not by" in ours("--export", exported(tmp_path / "export"))


def test_an_export_extends_earlier_checkpoints_and_a_fork_is_named(first, tmp_path):
    (common := tmp_path / "common").write_text(audit("checkpoint"))
    with transaction.atomic():
        for _ in range(3):
            record("someone", "test.happened", "to be hidden")
        (lost := tmp_path / "lost").write_text(audit("checkpoint"))
        transaction.set_rollback(True)
    restore = record("someone", "backup.restored", "backup")
    shorter, longer = exported(tmp_path / "shorter"), exported(tmp_path / "longer")
    assert f"It extends the earlier checkpoint, of {first + 8}" in ours("--export", longer, "--checkpoint", common)
    assert "Intact" in documented(longer, common)
    assert "is intact" in audit("verify", "--head", common)
    assert "cut back" in ours("--export", shorter, "--head", lost)
    assert f"has forked. Entry {restore} records a restore" in ours("--export", longer, "--head", lost)
    assert [documented(folder, lost)[:5] for folder in (shorter, longer)] == ["Fork:"] * 2
    with pytest.raises(CommandError, match=f"is not the one in the exported head. Entry {restore} records a restore"):
        audit("verify", "--head", lost)


def test_verifying_an_export_takes_no_installation(first, tmp_path):
    folder, key = exported(tmp_path / "export"), audit("key").strip()
    variables = os.environ | {"COUNTERSIGN_DATA_DIR": str(tmp_path / "data"), "DATABASE_URL": "nonsense"}
    command = [*MANAGE, "audit", "verify", "--export", folder, "--key", key]
    assert "is intact" in subprocess.check_output(command, env=variables, text=True)
    assert not (tmp_path / "data").exists()


def test_bad_input_is_refused_with_its_cause(first, tmp_path):
    folder, key = exported(tmp_path / "export"), audit("key").strip()
    (old := tmp_path / "head.json").write_text(json.dumps({"number": 1, "mac": "0" * 64}))
    for words, cause in [
        (["export", folder], "is not empty"),
        (["export"], "Use one of these forms"),
        (["verify", "--key", key], "Use one of these forms"),
        (["verify", "--export", folder], "Use one of these forms"),
        (["verify", "--export", folder, "--key", "x" + key], "not a key"),
        (["verify", "--export", folder, "--key", checkpoints.signer_for("another").key], "not signed with this key"),
        (["verify", "--export", tmp_path / "absent", "--key", key], "No such file"),
        (["verify", "--export", folder, "--key", key, "--head", old], "only on the server"),
        (["verify", "--receipt", old, "--key", key], "not a receipt"),
    ]:
        with pytest.raises(CommandError, match=cause):
            audit(*words)


def enrol(name, owner):
    proof = Assertion.objects.filter(user=user(name))[0].proof
    return record(
        name, ENROLLED, f"user:{user(owner).pk} {owner}", About(user(owner).pk), public_key=proof["public_key"]
    )


def receipt_says(receipt, tmp_path):
    (path := tmp_path / "receipt.json").write_text(json.dumps(receipt))
    return ours("--receipt", path)


def test_a_receipt_proves_a_signed_call_also_after_its_tool_has_changed(server, site, tmp_path):
    story = Desk(site).play()
    enrolled = enrol("signer", "signer")
    site.apply('[tools.pay]\ndescription = "Something else."')
    receipt = site.client("reviewer").ok("GET", f"/review/tool-calls/{story.call}/receipt")
    read = Entry.objects.filter(action="review.read").get()
    assert (read.actor, read.conversation) == ("reviewer", story.chat.id)
    said, row = receipt_says(receipt, tmp_path), ToolCall.objects.get(pk=story.call)
    for words in [
        "The receipt is intact.",
        "Asked for by: clerk",
        f'Arguments shown: {{"order_id": "A1", "amount": 900, "account": "{IBAN}"}}',
        '"description": "Pays."',
        'Preview shown: {"total": 1000, "refunded": 0}',
        'Preview shown: {"total": 1000, "refunded": 40}',
        "Approved by: deputy\n    For the group: finance\n    In place of: away",
        f"good. Entry {enrolled} enrolled it for signer, at 2",
        "good. Its enrolment is not in this receipt",
        f"Result: {row.result}",
    ]:
        assert words in said
    entries, (one, other, *_rest) = receipt["entries"], receipt["assertions"]
    edited = entries[0] | {"content": entries[0]["content"].replace("900", "9")}
    for changes, fault in [
        ({"result": "Nothing was paid."}, "result is not the one"),
        ({"result": None}, "result is not the one"),
        ({"entries": [edited, *entries[1:]]}, "was altered"),
        ({"entries": [entries[0] | {"proof": entries[1]["proof"]}, *entries[1:]]}, "was altered"),
        ({"entries": entries[:-1]}, "not those that were signed"),
        ({"entries": entries[::-1]}, "not those that were signed"),
        ({"call": story.undos[0]}, "not those that were signed"),
        ({"assertions": {one: receipt["assertions"][other]}}, "signature for entry"),
        ({"assertions": receipt["assertions"] | {"0" * 64: receipt["assertions"][one]}}, "that no entry cites"),
        ({"arguments": '{"account": "forged"}'}, "arguments are not those"),
        ({"checkpoint": receipt["listing"]}, "checkpoint was altered"),
    ]:
        assert fault in receipt_says(receipt | changes, tmp_path)
    own, reviewer = Entry.objects.filter(subject=f"call:{story.call}").order_by("number"), visitor("reviewer")
    for hidden in (own.filter(action=f"call.{step}")[0] for step in ("decided", "commented", "succeeded")):
        with transaction.atomic():
            own.filter(pk=hidden.pk).update(subject="")
            assert reviewer.get(f"/api/review/tool-calls/{story.call}/receipt").status_code == 409, hidden
            transaction.set_rollback(True)
    ToolCall.objects.filter(pk=story.call).update(result="Another")
    assert site.client("reviewer").request("GET", f"/review/tool-calls/{story.call}/receipt").status_code == 409
    ToolCall.objects.filter(pk=story.call).update(result=row.result)


def test_a_transcript_and_a_lone_calls_page_say_that_a_call_disagrees_with_the_record(server, site):
    story, reviewer = (desk := Desk(site)).play(), visitor("reviewer")
    lone, rows, undo = desk.try_payment(5), ToolCall.objects.filter, story.undos[0]
    transcript, own_page = f"/review/{story.chat.id}", f"/review/tool-calls/{lone}"
    assert [alert(reviewer.get(path)) for path in (transcript, own_page)] == ["", ""]
    for path, words, call, tamper in [
        (transcript, "not as it was recorded", story.call, lambda: rows(pk=story.call).update(result="Unpaid")),
        (transcript, "not as it was recorded", undo, lambda: Approval.objects.filter(call=undo).update(approved=True)),
        (transcript, "signature is missing", story.call, lambda: Assertion.objects.update(statement="{}")),
        (transcript, "was removed", None, lambda: rows(pk=story.previews[0]).update(conversation_id=None)),
        (own_page, "not as it was recorded", lone, lambda: rows(pk=lone).update(arguments="{}")),
    ]:
        with transaction.atomic():
            tamper()
            assert alert(page := reviewer.get(path)), words
            assert words in " ".join(texts(page, "//p[@class='finding']"))
            assert not call or find(page, f"//p[@class='finding']/a[@href='#call-{call}']")
            transaction.set_rollback(True)


def test_an_export_checks_the_passkeys_signatures_even_against_whoever_has_the_secret_key(server, site, tmp_path):
    Desk(site).play()
    good = exported(tmp_path / "good")
    assert "Signatures with a passkey: 4." in ours("--export", good)
    change(good / "assertions.jsonl", list.reverse)
    assert "signature for entry" in ours("--export", good)

    signed = Entry.objects.filter(action="call.decided", actor="signer").last()
    facts = json.loads(signed.content)
    real = Assertion.objects.get(pk=facts["assertion"])
    statement = real.statement.replace(facts["digest"], "0" * 64)
    forged = Assertion(digest([statement, real.proof]), statement, real.proof, user_id=real.user_id)
    for index, (owner, changes, is_good) in enumerate(
        [
            ("signer", {}, True),
            ("away", {}, False),
            ("signer", {"digest": "0" * 64}, False),
            ("signer", {"digest": "0" * 64, "assertion": forged.pk}, False),
        ]
    ):
        with transaction.atomic():
            forged.save()
            enrol("signer", owner)
            number = record("signer", "call.decided", signed.subject, **facts | changes)
            expected = "Signatures with a passkey: 5." if is_good else f"signature for entry {number} is missing or"
            assert expected in ours("--export", exported(tmp_path / str(index)))
            transaction.set_rollback(True)


def test_a_limited_reviewers_receipt_tells_nothing_of_others_calls(server, site, model, tmp_path):
    desk = Desk(site)
    site.apply("""
        [users.colleague]
        groups = ["support", "sales"]
        [users.limited]
        reviewer = true
        review_groups = ["sales"]
    """)
    desk.approve(unseen := desk.try_payment(600))
    model.script(calls(("pay", {"order_id": "B1", "amount": 700})))
    seen = site.client("colleague").ask().approve().calls[0]["id"]
    desk.sign("signer", seen, unseen)
    limited = site.client("limited")
    assert limited.request("GET", f"/review/tool-calls/{unseen}/receipt").status_code == 404
    receipt = limited.ok("GET", f"/review/tool-calls/{seen}/receipt")
    assert unseen not in json.dumps(receipt)
    assert re.search("was not checked.*It had not ended", receipt_says(receipt, tmp_path), re.DOTALL)


def test_a_receipt_shows_an_edit_and_prints_a_models_text_as_text(site, clerk, model, tmp_path):
    model.script(calls(("refund", REFUND | {"order_id": "A\u202e\x9b1"})), answer())
    [call] = (chat := clerk.ask()).calls
    assert clerk.decide(call, arguments=REFUND).is_success
    chat.rest()
    said = receipt_says(site.client("reviewer").ok("GET", f"/review/tool-calls/{call['id']}/receipt"), tmp_path)
    assert (r"A\u202e" in said, all(map(str.isprintable, said.splitlines()))) == (True, True)
    assert f"Arguments shown: {json.dumps(REFUND)}" in said

    decided = Entry.objects.get(action="call.decided")
    facts = json.loads(decided.content)
    facts["shown"]["arguments_digest"] = digest({})
    record("clerk", "call.decided", decided.subject, **facts)
    assert site.client("reviewer").request("GET", f"/review/tool-calls/{call['id']}/receipt").status_code == 409
