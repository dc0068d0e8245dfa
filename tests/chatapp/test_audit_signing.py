"""What verifying finds in previews, comments, undos, delegates and passkeys' assertions."""

import json
from dataclasses import replace
from functools import partial

import pytest
from allauth.mfa.models import Authenticator
from django.db import connection, transaction

from agents.tools.arguments import digest
from chatapp.audit.models import Entry
from chatapp.calls.models import Approval, Assertion, Comment, ToolCall
from chatapp.review.verification import integrity
from tests.support.payments import Desk, user


def fault_after(tamper):
    with transaction.atomic():
        tamper()
        with pytest.raises(integrity.Broken) as raised:
            list(integrity.verify())
        transaction.set_rollback(True)
    return raised.value


def test_altering_or_deleting_any_part_of_a_signed_call_is_found(server, site):
    story = Desk(site).play()
    call, undo, preview = (ToolCall.objects.filter(pk=pk) for pk in (story.call, story.undos[1], story.previews[0]))
    shown, delegated = call.get().preview, Approval.objects.exclude(on_behalf_of=None)
    assert list(integrity.verify())[-1].share == 1
    for named, tamper in [
        (story.call, partial(Comment.objects.update, text="Fine")),
        (story.call, partial(Comment.objects.update, user=user("away"))),
        (story.call, Comment.objects.filter(user=user("signer")).delete),
        (story.call, partial(call.update, comment_count=0)),
        (story.call, partial(call.update, preview=replace(shown, result=shown.result.replace("40", "41")))),
        (story.call, partial(call.update, preview=None)),
        (story.previews[0], partial(preview.update, result="{}")),
        (story.previews[0], partial(preview.update, preview_of=None)),
        (story.previews[0], preview.delete),
        (story.undos[1], partial(undo.update, undoes=story.previews[0])),
        (story.undos[1], partial(undo.update, undoes=None)),
        (story.undos[1], undo.delete),
        (story.call, partial(call.update, undo=story.undos[0])),
        (story.call, partial(call.update, undo=None)),
        (story.call, partial(call.update, undone=False)),
        (story.call, partial(call.update, outlived=False)),
        (story.call, partial(delegated.update, on_behalf_of=user("signer"))),
        (story.call, partial(delegated.update, on_behalf_of=None)),
        (story.call, partial(delegated.update, assertion=None)),
        (story.call, partial(Approval.objects.update, files=None)),
    ]:
        assert f"call:{named}" in str(fault_after(tamper)), tamper


def test_the_first_assertion_that_fails_is_named_and_removing_a_passkey_changes_nothing(server, site, monkeypatch):
    Desk(site).play()
    monkeypatch.setattr(integrity, "SIGNATURES_A_BATCH", 3)
    Authenticator.objects.all().delete()
    assert integrity.intact(list(integrity.verify())[-1]).endswith("Signatures with a passkey: 4.")
    first, *_others, last = [each.assertion for each in Approval.objects.exclude(assertion=None)]
    rows = Assertion.objects.filter(pk=last.pk)

    def delete():
        with connection.cursor() as cursor:  # its foreign key is checked only at a commit
            cursor.execute("DELETE FROM calls_assertion WHERE digest = %s", [last.pk])

    for tamper in (
        partial(rows.update, statement=first.statement, proof=first.proof),
        partial(rows.update, proof=last.proof | {"passkey_name": "Another"}),
        partial(rows.update, proof=[]),
        partial(rows.update, statement="{"),
        partial(rows.update, user=user("away")),
        delete,
    ):
        fault = fault_after(tamper)
        entry = Entry.objects.get(number=fault.entry)
        assert (last.pk in str(fault), json.loads(entry.content)["assertion"]) == (True, last.pk)
    assert first.pk in str(fault_after(partial(Assertion.objects.update, statement="{}")))


def test_an_assertion_must_have_been_signed_and_be_of_what_its_signer_saw(server, site):
    """Whoever has the secret key can make the entries agree. They cannot make a passkey's signature."""
    Desk(site).play()
    before_the_change, _other, signature, _last = Approval.objects.exclude(assertion=None)
    statement, proof = signature.assertion.statement, before_the_change.assertion.proof
    forged = Assertion.objects.create(
        digest=digest([statement, proof]), statement=statement, proof=proof, user=signature.user
    )
    for cited in (forged, before_the_change.assertion):
        Approval.objects.filter(pk=signature.pk).update(assertion=cited)
        with pytest.raises(integrity.Broken, match=cited.pk):
            list(integrity.check_assertions())
