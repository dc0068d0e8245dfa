"""The tests of examples/gitea, with the real command and no Gitea."""

import tomllib

from tests.support.server import ROOT, Server

EXAMPLE = ROOT / "examples/gitea/countersign.toml"


def test_the_example_passes_its_own_tests_with_three_rules(tmp_path):
    example = tomllib.loads(EXAMPLE.read_text())
    done = Server(tmp_path).run("policy", "test", EXAMPLE)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout == f"{EXAMPLE}: {len(example['tests'])} passed, 0 failed.\n"
    assert len(example["rules"]) == 3


def test_its_tests_notice_a_repository_that_joins_the_list(tmp_path):
    (tmp_path / "wider.toml").write_text(EXAMPLE.read_text().replace('"shop/api"]', '"shop/api", "shop/pay"]'))
    done = Server(tmp_path).run("policy", "test", "wider.toml")
    assert done.returncode == 1
    assert "no write to another repository\n    Expected deny, but got ask." in done.stdout
