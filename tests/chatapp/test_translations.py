import gettext
import re
import shutil
import subprocess

import pytest

from tests.support.pages import visitor
from tests.support.server import MANAGE, ROOT
from tests.support.site import REFUND
from tests.support.streams import calls

CATALOGUES = sorted(path.relative_to(ROOT) for path in ROOT.glob("chatapp/locale/*/*/*.po"))


def entries(path):
    with path.open("rb") as file:
        return {key: value for key, value in gettext.GNUTranslations(file)._catalog.items() if key}


def test_every_marked_string_is_translated_and_compiled(tmp_path):
    for folder in ("agents", "chatapp", "evidence", "static", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "manage.py", tmp_path)
    subprocess.run([MANAGE[0], "manage.py", "makemessages"], cwd=tmp_path, check=True, capture_output=True)
    assert len(CATALOGUES) == 4
    for path in CATALOGUES:
        command = ["msgfmt", "--check-format", "--statistics", "-o", tmp_path / "fresh.mo", tmp_path / path]
        counts = subprocess.run(command, capture_output=True, text=True, env={"LC_ALL": "C"}).stderr
        assert re.fullmatch(r"\d+ translated messages.\n", counts), (path, counts)
        assert entries(tmp_path / "fresh.mo") == entries(ROOT / path.with_suffix(".mo"))


@pytest.mark.parametrize(("language", "word"), [("pt-BR", "aprova"), ("zh-CN", "批准"), ("de", "approv")])
def test_a_socket_gets_its_own_language_whoever_made_the_change(clerk, site, model, language, word):
    model.script(calls(("refund", REFUND)))
    reader = site.client("clerk")
    reader.headers["Accept-Language"] = language
    chat = reader.chat()
    with chat.watch() as watcher:
        clerk.ok("POST", f"{chat.path}/messages", {"text": "Go"})
        watcher.read_until(lambda: watcher.view["state"] == "waiting")
        assert watcher.view == chat.snapshot()
    assert word in chat.calls[0]["reason"]


def test_what_django_leaves_in_english_is_in_chinese(site):
    admin, chinese = visitor("admin"), {"Accept-Language": "zh-CN"}
    page = admin.post("/admin/accounts/user/add/", {"password1": "x", "password2": "x"}, headers=chinese).text
    assert ("至少须包含 10 个字符" in page, "After you" in page) == (True, False)
    assert "Choose all %s" in admin.get("/admin/jsi18n/", headers=chinese).text


def test_the_word_that_something_was_saved_fits_either_gender_in_portuguese(site):
    saved = visitor("admin").post(
        "/admin/accounts/group/add/", {"name": "vendas"}, headers={"Accept-Language": "pt-BR"}, follow=True
    )
    assert "Você adicionou" in saved.text


@pytest.mark.parametrize(
    ("when", "cause"), [("args.order_id > 5", "não é um número"), ("args.amount / 0 > 5", "dividido por zero")]
)
def test_why_a_rule_could_not_be_evaluated_is_translated(clerk, site, model, when, cause):
    site.rule(when, "ask")
    model.script(calls(("refund", REFUND)))
    clerk.headers["Accept-Language"] = "pt-BR"
    assert cause in clerk.chat().send().rest().calls[0]["reason"]
