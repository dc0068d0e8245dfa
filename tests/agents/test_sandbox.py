import asyncio
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from agents.tools import sandbox
from agents.tools.base import Context, Failed, User

CONTEXT = Context(User("ada", "Ada", "", ()), "call", 1000, lambda progress: None)


def run(code):
    return asyncio.run(sandbox.Sandbox(str).run({"code": code}, CONTEXT)).text


def workers():
    found = []
    for listing in Path(f"/proc/{os.getpid()}/task").glob("*/children"):
        with suppress(OSError):  # a thread or a child may just have ended
            children = [Path("/proc", pid) for pid in listing.read_text().split()]
            found += [child for child in children if b"monty\0subprocess" in (child / "cmdline").read_bytes()]
    return found


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("print('a')\n6 * 7", "a\n42"),
        ("print('a')", "a"),
        ("0", "0"),
        ("{'a': [1.5, 'b']}", "{'a': [1.5, 'b']}"),
        ("import decimal\ndecimal.Decimal('0.1') * 3", "0.3"),
        ("'x' * 5000", "x" * CONTEXT.read_limit),
    ],
    ids=range(6),
)
def test_the_result_is_what_was_printed_and_the_last_value(code, text):
    assert run(code) == text


def test_a_value_that_cannot_be_shown_does_not_lose_the_output():
    assert run("print('a')\n10 ** 5000").startswith("a\n[The last value could not be shown.")


def test_nothing_is_kept_between_calls():
    run("kept = 1")
    with pytest.raises(Failed) as caught:
        run("kept")
    assert "NameError" in caught.value.detail


@pytest.mark.parametrize(
    ("code", "detail"),
    [
        ("print('so' + ' far')\n1 / 0", "so far\nTraceback"),
        ("def (", "SyntaxError"),
        ("import socket", "ModuleNotFoundError"),
        (f"open({__file__!r}).read()", "PermissionError"),
        ("len('x' * 10**9)", "MemoryError"),
        ("import time\ntime.sleep(3)", "TimeoutError"),
    ],
    ids=range(6),
)
def test_an_exception_or_a_limit_is_a_failure(code, detail):
    with pytest.raises(Failed) as caught:
        run(code)
    assert detail in caught.value.detail


def test_code_is_ended_once_it_has_printed_too_much():
    assert run(f"print('x' * {sandbox.MAX_PRINTED_BYTES - 1})").startswith("xxx")
    with pytest.raises(Failed, match="printed more than 1 MiB"):
        run("while True: print('x' * 1000)")


def test_an_endless_loop_is_ended(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.2)
    with pytest.raises(Failed) as caught:
        run("while True: pass")
    assert "TimeoutError" in caught.value.detail


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_worker_gets_no_environment_and_is_killed_on_cancellation(monkeypatch):
    monkeypatch.setenv("SOME_KEY", "made-up")
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 60)
    monkeypatch.setattr(sandbox, "WATCHDOG_SECONDS", 60)

    async def cancel():
        task = asyncio.create_task(sandbox.Sandbox(str).run({"code": "while True: pass"}, CONTEXT))
        async with asyncio.timeout(30):
            while not workers():  # noqa: ASYNC110
                await asyncio.sleep(0.02)
            await asyncio.sleep(0.2)
            inherited = b"SOME_KEY" in (workers()[0] / "environ").read_bytes()
            task.cancel()
            await asyncio.wait([task])
            while workers():  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        return inherited, task.cancelled()

    assert asyncio.run(cancel()) == (False, True)


def test_importing_the_tools_loads_no_parser_or_interpreter():
    code = "import sys, agents.tools.pages, agents.tools.sandbox; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=Path(__file__).parents[2])
    assert not {"pydantic_monty", "pypdf", "trafilatura"} & set(loaded.split())
