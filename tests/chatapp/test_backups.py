"""Backup, restore, the move to PostgreSQL and the secret key, as an operator meets them."""

import io
import json
import os
import shutil
import signal
import sqlite3
import stat
import subprocess
import threading
from contextlib import ExitStack, closing

import psycopg
import pytest
from allauth.mfa.totp.internal.auth import TOTP
from allauth.usersessions.models import UserSession
from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command

from chatapp.accounts.credentials import issue_token
from chatapp.accounts.models import User
from chatapp.audit.models import Entry
from chatapp.calls.models import ToolCall
from chatapp.catalog.models import Provider
from chatapp.common.secrets import cipher
from chatapp.conversations.models import Message
from chatapp.operations.backups import archive, restoring
from tests.support.client import Chat, Client
from tests.support.indexing import handbook, places, use
from tests.support.payments import Desk
from tests.support.peers import API_KEY, Response
from tests.support.server import Server, until
from tests.support.services import Postgres
from tests.support.site import REFUND
from tests.support.streams import answer, calls, stream, text

NEW_KEY = "a new key " * 5 + "!"


def done(installation, *words):
    result = installation.run(*words)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(installation, *words):
    result = installation.run(*words)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    return result.stderr


def back_up(path):
    call_command("backup", path, stdout=(output := io.StringIO()))
    return output.getvalue()


def with_key(folder):
    installation = Server(folder)
    shutil.copy(settings.DATA_DIR / "secret_key", folder)
    return installation


@pytest.fixture(scope="module")
def restored(database, tmp_path_factory):
    """A data folder with one user, for tests to copy."""
    installation, user = with_key(tmp_path_factory.mktemp("restored")), User.objects.create(username="early")
    back_up(installation.folder / "first.backup")
    user.delete()
    done(installation, "restore", "first.backup")
    return installation.folder


def sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def messages_in(backup):
    """Without the costs, which one database keeps as floats and the other as decimals."""
    columns = "id, parent_id, text, reasoning, created_at, has_files"
    return set(sql(backup, f"SELECT {columns} FROM conversations_message"))


def test_a_running_installation_is_restored_with_a_new_key_and_no_open_call_runs_again(
    clerk, site, model, service, tmp_path
):
    site.tool("write", "allow")
    model.script(calls(("refund", REFUND)), answer("The zebra 斑马 is refunded."), calls(("refund", REFUND)))
    finished, waiting = clerk.ask().approve().rest(), clerk.ask()
    service.script(Response([writing := threading.Event()]))
    model.script(calls(("write", REFUND)), stream(text("Half a"), threading.Event()))
    running = clerk.chat().send()
    until(lambda: len(service.requests) == 2)
    streaming = clerk.chat().send()
    until(lambda: Message.objects.filter(text="Half a").exists())
    session = SessionStore()
    session.create()
    UserSession.objects.create(user=User.objects.get(username="clerk"), session_key=session.session_key, ip="127.0.0.1")
    TOTP.activate(User.objects.get(username="admin"), "SEED")

    assert str(settings.DATA_DIR / "secret_key") in back_up(file := tmp_path / "live.backup")

    streaming.post("stop").rest()  # left to outlast their holds, these two could take the copy's scripted reply
    running.post("stop")
    writing.set()
    running.rest()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    for secret in (settings.SECRET_KEY, API_KEY, session.session_key):
        assert secret.encode() not in file.read_bytes()
    assert Entry.objects.filter(action="backup.made").count() == 1
    copy = with_key(tmp_path / "copy")
    assert "will not run again: 2" in done(copy, "restore", file)
    assert "Earlier backups need the old key" in done(copy, "rotatekey")
    assert (copy.folder / "secret_key").read_text() != settings.SECRET_KEY
    assert [path.read_text() for path in copy.folder.glob("secret_key.*")] == [settings.SECRET_KEY]
    [(stored,)] = sql(copy.folder / "countersign.sqlite3", "SELECT data FROM mfa_authenticator")
    assert cipher((copy.folder / "secret_key").read_text()).decrypt(json.loads(stored)["secret"]) == b"SEED"
    with copy:
        client = Client(copy, clerk.headers["Authorization"].split()[1])
        assert Chat(client, finished.id).snapshot() == finished.snapshot()
        assert finished.id in client.request("GET", "/conversations?q=zebra").text
        for chat in (Chat(client, waiting.id), Chat(client, running.id)):
            assert (chat.statuses, chat.state) == (["unknown"], "idle")
            assert not client.decide(chat.calls[0]).is_success
        assert Chat(client, streaming.id).last["text"] == "Half a"
        model.script(answer("Still here."))  # the model checks the provider's key
        assert Chat(client, waiting.id).send("Hello?").rest().last["text"] == "Still here."
        assert "Stop each server" in refusal(copy, "restore", "--replace", file)
    assert len(service.requests) == 2
    assert "intact" in done(copy, "audit", "verify")


def test_an_installation_moves_to_postgresql_with_its_waiting_call_and_comes_back(site, model, service, tmp_path):
    token = issue_token(User.objects.get(username="clerk"), [])
    gone = User.objects.create(username="gone").pk
    User.objects.filter(pk=gone).delete()
    shutil.rmtree(handbook(site, {"leave.md": "Everyone has 25 days of holiday."}))
    back_up(tmp_path / "first.backup")
    done(small := with_key(tmp_path / "small"), "restore", tmp_path / "first.backup")
    model.script(calls(("refund", REFUND)), answer("A zebra\t\\N 斑马."), calls(("refund", REFUND)), answer())
    with small:
        finished, waiting = (client := Client(small, token)).ask().approve().rest(), client.ask()
        before = [finished.snapshot(), waiting.snapshot()]
        model.queue.clear()
        assert places(use(client.chat(), model, "handbook_search", query="holidays")) == [("leave.md", 1)]
        model.script(answer())
    with Postgres() as postgres:
        large = Server(small.folder, DATABASE_URL=postgres.url)
        assert "intact" in done(large, "move")
        for command in (["serve"], ["audit", "verify"], ["changepassword", "clerk"]):
            assert "moved to PostgreSQL" in refusal(small, *command)
        with large:
            client.server = large
            assert [finished.snapshot(), waiting.snapshot()] == before
            assert finished.id in client.request("GET", "/conversations?q=zebra").text
            assert (waiting.approve().rest().statuses, len(service.requests)) == (["succeeded"], 2)
            assert places(use(client.chat(), model, "handbook_search", query="holidays")) == [("leave.md", 1)]
            done(large, "backup", file := tmp_path / "large.backup")
            assert "Stop each server" in refusal(large, "rotatekey")
        assert "secret key is missing" in refusal(Server(tmp_path / "node", DATABASE_URL=postgres.url), "serve")
        assert not (tmp_path / "node/secret_key").exists()
        with psycopg.connect(postgres.url) as database:
            assert database.execute("SELECT nextval('accounts_user_id_seq')").fetchone() == (gone + 1,)
        assert "intact" in done(large, "restore", "--replace", file)
    assert "add --replace" in refusal(small, "restore", file)
    assert "intact" in done(small, "restore", "--replace", file)
    assert messages_in(small.folder / "countersign.sqlite3") == messages_in(file)


@pytest.fixture(params=["sqlite", "postgresql"])
def elsewhere(request, tmp_path):
    """An empty installation with the same key."""
    folder = with_key(tmp_path / "elsewhere").folder
    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).url if request.param == "postgresql" else ""
        yield Server(folder, DATABASE_URL=url)


def back_up_during_previews_and_a_queue(desk, file):
    """Gives the two conversations. One's call is `previewing`. The other has one `running` and one `approved`."""
    site, held, answer_to = desk.site, threading.Event(), desk.site.service.answer
    site.tool("write", "allow", max_parallel=1)
    site.service.answer = lambda seen: Response([held, b"{}"])
    site.model.script(calls(("write", REFUND), ("write", REFUND | {"order_id": "A2"})))
    queued = desk.clerk.chat().send()
    until(lambda: site.service.held == 1)
    site.model.script(calls(("pay", {"order_id": "A3", "amount": 5})))
    previewing = desk.clerk.chat().send()
    until(lambda: site.service.held == 2)
    assert (previewing.statuses, queued.statuses) == (["previewing"], ["running", "approved"])
    back_up(file)
    for chat in (previewing, queued):
        chat.post("stop")
    held.set()
    for chat in (previewing, queued):
        chat.rest()
    site.service.answer = answer_to
    return previewing, queued


def test_signed_calls_are_restored_whole_and_neither_a_previewing_nor_a_queued_call_runs(
    server, site, service, elsewhere, tmp_path
):
    story, reviewer = (desk := Desk(site)).play(), site.client("reviewer")
    snapshot, ledger = story.chat.snapshot(), reviewer.ok("GET", "/review/tool-calls?kind=all")["items"]
    previewing, queued = back_up_during_previews_and_a_queue(desk, file := tmp_path / "live.backup")
    preview, requests = ToolCall.objects.get(preview_of=previewing.calls[0]["id"]), len(service.requests)

    output = done(elsewhere, "restore", file)
    assert ("will not run again: 4" in output, "Signatures with a passkey: 4." in output) == (True, True)
    with elsewhere:
        desk.clerk.server = reviewer.server = elsewhere
        rows = reviewer.ok("GET", "/review/tool-calls?kind=all")["items"]
        assert (story.chat.snapshot(), rows[4:]) == (snapshot, ledger)
        assert (previewing.statuses, previewing.state) == (["unknown"], "idle")
        assert (queued.statuses, queued.state) == (["unknown", "unknown"], "idle")
        assert (rows[0]["id"], rows[0]["status"]) == (str(preview.id), "failed")
        assert reviewer.ok("GET", "/review/attention")["unknown"]["count"] == 3
    assert len(service.requests) == requests


def test_after_a_restore_of_an_unused_installation_previews_and_queues_go_on(server, site, model, elsewhere, tmp_path):
    previewing, queued = back_up_during_previews_and_a_queue(desk := Desk(site), file := tmp_path / "live.backup")
    done(elsewhere, "restore", "--unused-since", file)
    model.script(answer())
    with elsewhere:
        desk.clerk.server = elsewhere
        assert (previewing.rest().statuses, previewing.calls[0]["preview"]["status"]) == (["pending"], "failed")
        assert queued.rest().statuses == ["unknown", "succeeded"]


def test_a_file_that_cannot_be_trusted_is_refused(site, tmp_path):
    back_up(file := tmp_path / "good.backup")
    good = file.read_bytes()
    with pytest.raises(CommandError, match="exists already"):
        back_up(file)
    with pytest.raises(CommandError, match="could not be written: No such file"):
        back_up(tmp_path / "nowhere/file")
    for bad in (b"", b"Some text", good[: len(good) // 2], good.replace(b"colleague", b"colleagve")):
        (tmp_path / "bad").write_bytes(bad)
        with pytest.raises(CommandError, match="damaged, or is not"):
            call_command("restore", tmp_path / "bad")
    with archive.opened(file) as backup:
        restoring.check(backup)
        backup.manifest.migrations.append(("audit", "9999_later"))
        with pytest.raises(CommandError, match="later version"):
            restoring.check(backup)
    assert "secret key is not the one" in refusal(Server(tmp_path / "new"), "restore", file)
    assert sql(tmp_path / "new/countersign.sqlite3", "SELECT * FROM sqlite_master") == []


def test_an_older_database_is_copied_before_its_migration_and_a_failed_restore_changes_nothing(restored, tmp_path):
    old = Server(shutil.copytree(restored, tmp_path / "old"))
    database, file = old.folder / "countersign.sqlite3", old.folder / "first.backup"
    sql(database, "DROP TABLE django_session")
    sql(database, "DELETE FROM django_migrations WHERE app = 'sessions'")
    done(old, "token", "early")
    [copy] = old.folder.glob("before-migration-*.backup")
    done(old, "restore", "--replace", copy)
    [replaced] = old.folder.glob("before-restore-*.backup")
    assert len(sql(replaced, "SELECT * FROM accounts_token")) == 1
    assert sql(database, "SELECT * FROM django_session") == sql(database, "SELECT * FROM accounts_token") == []

    sql(file, "DELETE FROM catalog_toolset")  # which tools refer to
    with closing(sqlite3.connect(file)) as bad, bad:
        [(manifest,)] = bad.execute("SELECT manifest FROM countersign_backup")
        bad.execute("UPDATE countersign_backup SET checksum = ?", [archive.checksum_of(bad, manifest)])
    before = sql(database, "SELECT * FROM audit_entry")
    assert "nothing has changed" in refusal(old, "restore", "--replace", file)
    assert sql(database, "SELECT * FROM audit_entry") == before


def test_a_rotation_that_was_cut_short_is_finished_and_a_lost_key_is_not_made_anew(restored, tmp_path):
    installation = Server(shutil.copytree(restored, tmp_path, dirs_exist_ok=True))
    old = (tmp_path / "secret_key").read_text()
    done(Server(tmp_path, COUNTERSIGN_SECRET_KEY=old, COUNTERSIGN_NEW_SECRET_KEY=NEW_KEY), "rotatekey")
    (tmp_path / "secret_key.new").write_text(NEW_KEY)  # as after a crash between the commit and the renaming
    assert "Run rotatekey again" in refusal(installation, "serve")
    done(installation, "rotatekey")
    assert (tmp_path / "secret_key").read_text() == NEW_KEY
    (tmp_path / "secret_key").unlink()
    assert "secret key is missing" in refusal(installation, "serve")
    assert not (tmp_path / "secret_key").exists()
    assert "at least 50 characters" in refusal(Server(tmp_path, COUNTERSIGN_SECRET_KEY="short"), "serve")


def test_a_node_with_an_old_key_stores_no_secret(site, monkeypatch):
    monkeypatch.setattr(settings, "SECRET_KEY", NEW_KEY)
    with pytest.raises(ImproperlyConfigured, match="secret key is not the one"):
        Provider.objects.bulk_create([Provider(name="late", api_key="a secret")])
    monkeypatch.undo()


SIGNALLED_HALFWAY = """
import os, signal
from django.core.management import call_command
from chatapp.operations.backups import archive
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
checksum_of = archive.checksum_of
archive.checksum_of = lambda *args: os.kill(os.getpid(), {number}) or checksum_of(*args)
call_command(*{words})
"""


def signalled_halfway(installation, number, *words):
    """The command gets the signal when it has copied the rows. This returns when it has ended, or stands still."""
    script = SIGNALLED_HALFWAY.format(number=int(number), words=list(map(str, words)))
    process = subprocess.Popen([*installation.program, "shell", "-v0", "-c", script], env=installation.env)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
    return process


@pytest.fixture
def backed_up(restored, tmp_path):
    """An installation, and an empty folder for its backups."""
    (folder := tmp_path / "backups").mkdir()
    return Server(shutil.copytree(restored, tmp_path / "data")), folder


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_backup_that_is_told_to_end_leaves_nothing(backed_up, number):
    installation, folder = backed_up
    assert signalled_halfway(installation, number, "backup", folder / "monday").wait() != 0
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("successor", ["a backup elsewhere", "another installation's backup", "the server"])
def test_what_a_killed_backup_leaves_is_removed_by(successor, backed_up, restored, tmp_path):
    installation, folder = backed_up
    signalled_halfway(installation, signal.SIGKILL, "backup", folder / "monday").wait()
    [partial] = folder.iterdir()
    (bystander := folder / "download.12345678.part").touch()
    if successor == "the server":
        with installation:
            until(lambda: not partial.exists())
    elif successor == "a backup elsewhere":
        done(installation, "backup", tmp_path / "tuesday")
        assert not any(path.is_symlink() for path in installation.folder.iterdir())
    else:
        done(Server(shutil.copytree(restored, tmp_path / "other")), "backup", folder / "tuesday")
    assert (partial.exists(), bystander.exists()) == (False, True)


def test_a_backup_that_is_still_being_written_is_left_alone(backed_up):
    installation, folder = backed_up
    with signalled_halfway(installation, signal.SIGSTOP, "backup", folder / "slow") as slow:
        try:
            done(installation, "backup", folder / "quick")
        finally:
            slow.send_signal(signal.SIGCONT)
    assert (slow.returncode, sorted(path.name for path in folder.iterdir())) == (0, ["quick", "slow"])


def test_the_copy_that_a_killed_move_leaves_is_removed_by_the_next(backed_up):
    installation, _ = backed_up
    before = {path.name for path in installation.folder.iterdir()}
    with Postgres() as postgres:
        moving = Server(installation.folder, DATABASE_URL=postgres.url)
        signalled_halfway(moving, signal.SIGKILL, "move").wait()
        done(moving, "move")
    assert {path.name for path in installation.folder.iterdir()} == before
