import asyncio
import hashlib
import os

import pytest

from agents.confinement import CHUNK_BYTES, ParserFailed, run_confined

LARGE = os.urandom(3 * CHUNK_BYTES + 1)


def run(program, document, **limits):
    return asyncio.run(run_confined(["-c", f"import hashlib, json, sys, time; {program}"], document, **limits))


@pytest.mark.parametrize("document", [b"", LARGE], ids=["empty", "large"])
def test_the_process_gets_the_whole_document(document):
    digest = run("print(json.dumps(hashlib.sha256(sys.stdin.buffer.read()).hexdigest()))", document)
    assert digest == hashlib.sha256(document).hexdigest()


def test_a_process_that_ends_before_it_has_read_the_document_has_failed():
    with pytest.raises(ParserFailed):
        run("sys.exit(1)", LARGE)


@pytest.mark.parametrize("document", [b"", LARGE], ids=["after reading", "while it is fed"])
def test_a_process_that_takes_too_long_is_ended(document):
    with pytest.raises(ParserFailed):
        run("time.sleep(600)", document, seconds=0.2)


def test_a_limit_that_the_system_refuses_keeps_neither_the_work_nor_the_other_limits_from_going_on():
    lower = "import resource as r; r.setrlimit(r.RLIMIT_AS, (2**29, 2**29))"
    confined = "from agents.confinement import confine; confine(7); print(r.getrlimit(r.RLIMIT_CPU)[0])"
    assert run(f"{lower}; {confined}", b"") == 7
