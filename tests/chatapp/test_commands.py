"""The commands as an operator runs them, each on a data folder of its own."""

import io
import re
import shutil
import socket
import sqlite3
import stat
import subprocess
import tomllib
from contextlib import closing

import httpx
import pytest
from django.core.management import CommandError, call_command

from chatapp.accounts.models import User
from chatapp.audit.models import Entry
from tests.support.client import Client
from tests.support.server import ROOT, Server, free_port


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    ((folder := tmp_path_factory.mktemp("applied")) / "users.toml").write_text("[users.clerk]")
    assert Server(folder).run("apply", "users.toml").returncode == 0
    return folder


@pytest.fixture
def installation(applied, tmp_path):
    return Server(shutil.copytree(applied, tmp_path / "data"))


def test_the_api_works_before_there_is_an_administrator_and_a_new_start_ends_the_old_link(installation):
    token = installation.run("token", "clerk").stdout.split()[-1]
    with installation:
        assert Client(installation, token).chat().state == "idle"
        first = installation.setup_link()
        assert (httpx.get(first, timeout=30).status_code, httpx.get(first[:-1], timeout=30).status_code) == (200, 404)
    with installation:
        assert httpx.get(first, timeout=30).status_code == 404
    for name in ("secret_key", "countersign.sqlite3"):
        assert stat.S_IMODE((installation.folder / name).stat().st_mode) == 0o600
    assert token.encode() not in b"".join(path.read_bytes() for path in installation.folder.iterdir())


def test_audit_verify_exits_with_1_and_names_the_entry(installation):
    assert installation.run("audit", "verify").returncode == 0
    with closing(sqlite3.connect(installation.folder / "countersign.sqlite3")) as database, database:
        database.execute("UPDATE audit_entry SET actor = 'nobody'")
    done = installation.run("audit", "verify")
    assert (done.returncode, "Entry 1 was altered" in done.stderr) == (1, True)


def test_what_stops_a_start_is_said_in_a_sentence(installation):
    def refusal(*words, **variables):
        done = Server(installation.folder, **variables).run(*words)
        assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
        return done.stderr

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in refusal("serve", "--port", taken.getsockname()[1])
    assert "secret key is not the one" in refusal("serve", COUNTERSIGN_SECRET_KEY="another" * 8)
    for url in ("chat.example.com", "http://[fd00::1", "https://chat.example.com:port", "https://bücher.example"):
        assert "COUNTERSIGN_URL" in refusal("token", "clerk", COUNTERSIGN_URL=url)
    assert "COUNTERSIGN_PROXY_COUNT" in refusal("token", "clerk", COUNTERSIGN_PROXY_COUNT="two")
    assert "no model file" in refusal("serve", "--local-model", "missing.gguf")
    assert "no active user" in refusal("token", "nobody")


def test_help_describes_the_commands_of_the_manual_and_the_version_is_ours(installation):
    documented = set(
        re.findall(r"^\| `([a-z]+)[ `]", (ROOT / "docs/configuration.md").read_text().split("##")[1], re.M)
    )
    assert set(re.findall(r"^  (\w+) +\w", installation.run().stdout, re.M)) == documented
    assert f'version = "{installation.run("--version").stdout.strip()}"' in (ROOT / "pyproject.toml").read_text()


def test_a_mistyped_data_folder_is_not_exported_as_a_new_installation(tmp_path):
    done = Server(tmp_path).run("export")
    assert (done.returncode, done.stdout, "There is no installation" in done.stderr) == (1, "", True)


def test_audit_says_in_a_sentence_that_the_database_is_away(installation):
    away = Server(installation.folder, DATABASE_URL=f"postgresql://127.0.0.1:{free_port()}/none")
    assert away.run("audit", "head").stderr.startswith("Countersign cannot start: the database cannot be reached")


def test_changepassword_ignores_case_is_recorded_and_takes_an_end_of_input_calmly(site, monkeypatch):
    def no_input(prompt):
        raise EOFError

    site.apply("[users.clerk]")
    entries = Entry.objects.count()
    monkeypatch.setattr("getpass.getpass", no_input)
    with pytest.raises(CommandError, match="No password was given"):
        call_command("changepassword", "CLERK", stdout=io.StringIO())
    monkeypatch.setattr("getpass.getpass", lambda prompt: "plum-orbit-7731")
    call_command("changepassword", "CLERK", stdout=io.StringIO())
    assert User.objects.get(username="clerk").check_password("plum-orbit-7731")
    assert Entry.objects.count() == entries + 1


def test_a_public_address_sets_the_host_and_secure_cookies(installation):
    with Server(installation.folder, COUNTERSIGN_URL="https://Chat.example.com/") as server:
        assert server.setup_link().startswith("https://chat.example.com/setup/")
        page = httpx.get(f"{server.url}/accounts/login/", headers={"Host": "chat.example.com"}, timeout=30)
        assert (page.status_code, "Secure" in page.headers["Set-Cookie"]) == (200, True)


def test_the_public_address_may_be_an_ipv6_address(installation):
    with Server(installation.folder, COUNTERSIGN_URL="http://[2001:db8::1]:8000") as server:
        page = httpx.get(f"{server.url}/accounts/login/", headers={"Host": "[2001:db8::1]:8000"}, timeout=30)
    assert page.status_code == 200


def test_an_empty_variable_counts_as_unset_and_a_token_may_begin_with_a_dollar(installation):
    with Server(installation.folder, COUNTERSIGN_PROXY_COUNT="", COUNTERSIGN_METRICS_TOKEN="$ecret") as server:
        page = httpx.get(f"{server.url}/metrics", headers={"Authorization": "Bearer $ecret"}, timeout=30)
    assert page.status_code == 200


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        ({"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}, "João 春"),
        ({"PYTHONIOENCODING": "latin-1"}, r"Jo\xe3o \u6625"),
    ],
    ids=["ascii", "latin-1"],
)
def test_commands_take_and_print_any_text_in_any_locale(installation, variables, name):
    def output(*words):
        env = installation.env | variables | {"PASSWORD": "senha-do-João-春"}
        done = subprocess.run([*installation.program, *words], env=env, cwd=installation.folder, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="backslashreplace")

    (installation.folder / "ação.toml").write_text(
        '[users."joão"]\nname = "João 春"\npassword_env = "PASSWORD"', "utf-8"
    )
    assert name in output("apply", "--dry-run", "ação.toml")
    output("apply", "ação.toml")
    assert tomllib.loads(output("export"))["users"]["joão"]["name"] == "João 春"
    assert output("token", "joão").startswith("cs_")
    assert "help COMMAND" in output("help")
    output("backup", "春.backup")
    assert (installation.folder / "春.backup").exists()
