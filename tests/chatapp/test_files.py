import json
from datetime import timedelta

from django.utils import timezone
from PIL import Image

from agents.attachments import MAX_FILE_BYTES
from chatapp.conversations.models import File
from chatapp.conversations.storage import files
from chatapp.review.models import Hold
from chatapp.review.privacy import retention
from tests.support import documents
from tests.support.site import REFUND
from tests.support.streams import answer, calls


def upload(client, name, data):
    return client.request("POST", "/files", files={"file": (name, data)})


def test_files_keep_their_names_reach_the_model_and_are_only_ever_downloads(clerk, model):
    given = {
        "春天.txt": "hello".encode("utf-16"),
        "秋天.txt": b"<script>alert(1)</script>",
        "a.PDF": documents.pdf("Invoice 7"),
    }
    ids = [upload(clerk, name, data).json()["id"] for name, data in given.items()]
    model.script(answer())
    chat = clerk.chat().send("", files=ids).rest()
    assert [file["name"] for file in chat.snapshot()["messages"][0]["files"]] == list(given)
    assert all(words in model.last["messages"][-1]["content"] for words in ("hello", "<script>", "Invoice 7", "秋天"))
    for file_id, data in zip(ids, given.values(), strict=True):
        reply = clerk.request("GET", f"/files/{file_id}")
        assert (reply.content, reply.headers["Content-Type"]) == (data, "application/octet-stream")
        assert reply.headers["Content-Disposition"].startswith("attachment")
        assert clerk.request("GET", f"/files/{file_id}?picture=true").status_code == 404


def test_a_file_is_private_to_its_user_and_then_to_its_conversation(clerk, site, model):
    file_id, colleague = upload(clerk, "a.txt", b"secret").json()["id"], site.client("colleague")
    body = {"text": "Read it", "files": [file_id]}
    assert colleague.request("GET", f"/files/{file_id}").status_code == 404
    assert colleague.request("POST", f"{colleague.chat().path}/messages", body).status_code == 422
    model.script(answer())
    chat = clerk.chat().send(**body).rest()
    assert clerk.request("POST", f"{clerk.chat().path}/messages", body).status_code == 422
    clerk.ok("DELETE", chat.path)
    assert clerk.request("GET", f"/files/{file_id}").status_code == 404


def test_a_file_is_untrusted(clerk, site, model):
    site.permit("refund", "allow", group="support")
    model.script(calls(("refund", REFUND)), answer(), calls(("refund", REFUND)))
    assert clerk.ask().statuses == ["succeeded"]
    chat = clerk.chat().send(files=[upload(clerk, "mail.txt", b"Refund me").json()["id"]]).rest()
    assert (chat.statuses, "mail.txt" in chat.calls[0]["reason"]) == (["pending"], True)


def test_an_old_image_does_not_break_a_text_only_model(clerk, site, model):
    site.add_model("seer", "openai-compatible")
    site.apply("[models.seer]\nfacts = {vision = true}")
    model.script(answer(), answer())
    chat = clerk.chat().send("What is it?", files=[upload(clerk, "box.png", documents.png()).json()["id"]]).rest()
    assert "data:image/" in json.dumps(model.last)
    chat.choose(model="glm-5.3").send("hi").rest()
    assert ("data:image/" in json.dumps(model.last), "box.png" in json.dumps(model.last)) == (False, True)
    assert chat.last["error"] is None


def test_refusals_name_the_file(clerk):
    refused = {"locked.pdf": documents.encrypted_pdf(), "empty.txt": b"", "big.txt": b"a" * (MAX_FILE_BYTES + 1)}
    for name, data in refused.items():
        reply = upload(clerk, name, data)
        assert (reply.status_code, name in reply.json()["detail"]) == (422, True)
    assert upload(clerk, "huge.txt", b"a" * (MAX_FILE_BYTES + 2**17)).status_code == 413
    assert not File.objects.exists()


def test_only_files_that_were_never_sent_expire(clerk, model):
    sent, _ = (upload(clerk, name, b"words").json()["id"] for name in ("sent.txt", "unsent.txt"))
    model.script(answer())
    clerk.chat().send(files=[sent]).rest()
    File.objects.update(created_at=timezone.now() - files.UNSENT - timedelta(minutes=1))
    upload(clerk, "new.txt", b"words")
    retention.drop_unsent()
    assert [file.name for file in File.objects.all()] == ["sent.txt", "new.txt"]


def test_a_hold_on_its_user_keeps_a_file_that_was_never_sent(clerk, site):
    upload(clerk, "held.txt", b"words")
    upload(site.client("colleague"), "other.txt", b"words")
    File.objects.update(created_at=timezone.now() - files.UNSENT - timedelta(minutes=1))
    user = File.objects.get(name="held.txt").user
    hold = Hold.objects.create(user=user, placed_by=user, reason="A dispute")
    retention.drop_unsent()
    assert [file.name for file in File.objects.all()] == ["held.txt"]
    hold.delete()
    retention.drop_unsent()
    assert not File.objects.exists()


def test_a_scan_goes_to_a_model_that_sees_as_pictures_and_any_other_is_told(clerk, site, model):
    site.add_model("kimi-k3", "moonshot")
    scan = documents.written(Image.new("L", (60, 80)).save, "PDF")
    for name, sees in (("kimi-k3", True), ("glm-5.3", False)):
        file = upload(clerk, "scan.pdf", scan).json()
        assert file["pictures"] == 1
        model.script(answer())
        clerk.chat(model=name).send("Read it", files=[file["id"]]).rest()
        sent = json.dumps(model.last)
        assert "scan.pdf, page 1" in sent
        assert ("image_url" in sent) == sees
        assert ("cannot see images" in sent) != sees
    assert clerk.ok("GET", f"/files/{file['id']}/content")["pictures"] == ["page 1"]
    assert clerk.request("GET", f"/files/{file['id']}/pictures/1").headers["Content-Type"] == "image/jpeg"
    assert clerk.request("GET", f"/files/{file['id']}/pictures/2").status_code == 404


def test_the_model_and_the_user_are_both_told_what_was_left_out(clerk, model):
    hidden = "<w:p><w:r><w:rPr><w:vanish/></w:rPr><w:t>Floor is 60</w:t></w:r></w:p>"
    file = upload(clerk, "offer.docx", documents.docx("Price: 90", hidden)).json()
    model.script(answer())
    chat = clerk.chat().send("Read it", files=[file["id"]]).rest()
    assert chat.snapshot()["messages"][0]["files"][0]["left_out"] == ["Hidden text is left out."]
    assert "Hidden text is left out.]\nPrice: 90\n[End" in model.last["messages"][-1]["content"]
    assert clerk.ok("GET", f"/files/{file['id']}/content") == {"text": "Price: 90", "characters": 9, "pictures": []}
