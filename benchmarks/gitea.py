"""Holds examples/gitea against a real Gitea: judges each of its writes, and runs some through the chat.

What is expected of an operation follows from its path in Gitea's own document, never from the example's lists.
"""

import json
import os
import re
import tomllib
from argparse import ArgumentParser
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.installation import installation

# isort: split
from agents.rules.totals import earlier_among
from agents.tools.arguments import InvalidArguments
from agents.tools.base import Arguments
from agents.tools.schemas.schema import Schema
from benchmarks.gitea_server import USERNAME, Gitea, gitea_server
from chatapp.accounts.models import User
from chatapp.audit.changesets import Changeset
from chatapp.audit.versions import current_config
from chatapp.calls.judging.facts import policy_of
from chatapp.calls.judging.policies import Circumstances
from chatapp.catalog.models import Tool
from chatapp.permissions.models import Rule
from tests.support.server import ROOT, until
from tests.support.site import Site
from tests.support.streams import answer, calls

EXAMPLE = ROOT / "examples/gitea/countersign.toml"
EXAMPLE_URL = "http://127.0.0.1:3000"
MONDAY = datetime(2027, 3, 1, 10, tzinfo=UTC)
CLOSED = {"at night": MONDAY.replace(hour=22), "on Sunday": MONDAY.replace(day=7)}
WEB = {"owner": "shop", "repo": "web"}
BRANCH_ARGUMENTS = ("branch", "new_branch", "new_branch_name")
FEATURE_WORK: Arguments = {
    **WEB,
    **dict.fromkeys(BRANCH_ARGUMENTS, "feature/cart"),
    **{"body_owner": "shop", "body_repo": "api", "delete_branch_after_merge": False},
}

# Patterns for a method and the path below a repository.
REPOSITORY = "/repos/{owner}/{repo}"
LEAVES_REPOSITORY = r"POST /(forks|transfer|push_mirrors|hooks|pulls/.*/update|actions/runners)|PATCH /hooks"
CHANGES_ANY_BRANCH = r"\w+ /(contents|branches)"
CHANGES_MAIN = r"\w+ ($|/branch_protections|/diffpatch|/merge-upstream|/mirror-sync)|POST /pulls/.*/merge"
ORDINARY = r"\w+ /(contents|branches|labels|milestones)|POST /(issues|pulls)$|\w+ /issues/.*comments|PATCH /issues"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the path of a gitea program")
    with gitea_server(parser.parse_args().program.resolve()) as gitea, installation() as site:
        os.environ["GITEA_CREDENTIAL"] = f"{USERNAME}:{gitea.token}"
        site.apply(EXAMPLE.read_text().replace(EXAMPLE_URL, gitea.url))
        tools = list(Tool.objects.filter(toolset__name="gitea"))
        writes = [tool for tool in tools if not tool.only_reads]
        print(f"Gitea {gitea.ok('GET', '/version')['version']}: {len(tools)} tools, of which {len(writes)} write")
        check_example(tools)
        judge_writes(writes)
        run_calls(site, gitea)


def check_example(tools: list[Tool]) -> None:
    """Its lists name real tools, its rules fit each, its tests hold with the real schemas, and its own agree."""
    example, named = tomllib.loads(EXAMPLE.read_text()), {tool.name: tool for tool in tools}
    listed = {item for items in example["lists"].values() for item in items if str(item).startswith("gitea_")}
    assert listed <= named.keys(), listed - named.keys()
    for rule in Rule.objects.all():
        assert not (failing := rule.reach(Changeset()).failing), failing
    for test in example["tests"]:
        assert level_of(named[test["tool"]], test["arguments"], test["at"]) == test["expect"], test["name"]
    read = set(re.findall(r"args\.(\w+)", " ".join(rule["when"] for rule in example["rules"])))
    for function, described in (schemas := example["toolsets"]["gitea"]["schemas"]).items():
        tool, short = named[f"gitea_{function}"], described["parameters"]
        real = tool.schema["properties"].keys()
        assert real & read <= short["properties"].keys() <= real, function
        assert set(short["required"]) == set(tool.schema["required"]), function
        assert tool.only_reads == (described.get("method") == "GET"), function
    print(f"The example's {len(example['tests'])} tests hold, and its {len(schemas)} schemas agree with Gitea's")


def level_of(tool: Tool, arguments: Arguments, now: datetime = MONDAY) -> str:
    policy = policy_of(current_config(), User.objects.get(username="dev").pk, tool.pk)
    assert policy
    try:
        return policy.verdict(arguments, Circumstances(earlier_among([]), now=now)).level.value
    except InvalidArguments:
        return "invalid"


def sample(schema: Schema) -> Any:
    """A value that fits the schema, with only what it requires."""
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type") == "object":
        return {name: sample(schema["properties"][name]) for name in schema.get("required", [])}
    if schema.get("type") == "array":
        return [sample(schema.get("items", {}))]
    return {"integer": 1, "number": 1, "boolean": False}.get(schema.get("type", ""), "x")


def judge_writes(writes: list[Tool]) -> None:
    counts: dict[str, Counter[str]] = {}
    for tool in writes:
        for case, arguments, now, expected in cases_for(tool):
            level = level_of(tool, arguments, now)
            assert level in expected, (tool.name, case, arguments, level)
            counts.setdefault(case, Counter())[level] += 1
    for case, levels in counts.items():
        print(f"  {case}: " + ", ".join(f"{count} {level}" for level, count in sorted(levels.items())))
    print(f"Judged {sum(levels.total() for levels in counts.values())} calls")


def right_levels(path: str, route: str) -> set[str]:
    """For work on a feature branch of a listed repository, in office hours."""
    if not path.startswith(REPOSITORY) or re.match(LEAVES_REPOSITORY, route):
        return {"deny"}
    if re.match(CHANGES_MAIN, route):
        return {"countersign"}
    return {"ask"} if re.match(ORDINARY, route) else {"ask", "countersign", "deny"}


def cases_for(tool: Tool) -> list[tuple[str, Arguments, datetime, set[str]]]:
    """Each has a name, its arguments, its time, and the levels that would be right."""
    request, fields = json.loads(tool.request), tool.schema["properties"]
    route = f"{request['method']} {request['path'].removeprefix(REPOSITORY)}"
    inside = sample(tool.schema) | {name: value for name, value in FEATURE_WORK.items() if name in fields}
    branches = [name for name in BRANCH_ARGUMENTS if name in fields]
    if route == "PATCH /branches/{branch}":
        inside["name"], branches = "feature/basket", [*branches, "name"]
    cases = [("in a listed repository", inside, MONDAY, right_levels(request["path"], route))]
    cases += [(case, inside, now, {"deny"}) for case, now in CLOSED.items()]

    def vary(case: str, changes: Arguments, level: str) -> None:
        arguments = {name: value for name, value in (inside | changes).items() if value is not None}
        cases.append((case, arguments, MONDAY, {level}))

    vary("with sudo", {"sudo": "ann"}, "invalid")
    for name in fields.keys() & {"owner", "repo", "body_owner", "body_repo"}:
        vary("in another repository", {name: "other"}, "deny")
        vary("with a slash in a name", {name: "shop/web"}, "deny")
    for name in (name for name, place in request["arguments"].items() if place["in"] == "path"):
        vary("with .. in its path", {name: "a/../../../other"}, "invalid")
    if request["path"].startswith(REPOSITORY) and re.match(CHANGES_ANY_BRANCH, route):
        for branch in ("main", "master", "HEAD", "refs/heads/main"):
            vary("on the main branch", dict.fromkeys(branches, branch), "countersign")
        if optional := set(branches) - set(tool.schema["required"]):
            vary("with no branch", dict.fromkeys(optional), "countersign")
    if "files" in fields and branches:  # Go reads the names of JSON's fields in any case
        vary("with a field twice", {"files": [{"operation": "create", "path": "a", "Path": ".gitea/a"}]}, "invalid")
    return cases


def run_calls(site: Site, gitea: Gitea) -> None:
    """The clock is the real one, so the office's hours are moved instead."""
    gitea.ok("POST", "/orgs", username="shop")
    for name in ("web", "pay"):
        gitea.ok("POST", "/orgs/shop/repos", name=name, auto_init=True, default_branch="main")
    dev, maintainer = site.client("dev"), site.client("maintainer")

    def run(operation: str, arguments: Arguments, *, ends: str = "succeeded", unsigned: str = "") -> None:
        """With `unsigned`, the call needs a signature, and until then that file is not on the main branch."""
        site.model.queue.clear()
        site.model.script(calls((f"gitea_{operation}", WEB | arguments)), answer())
        chat = dev.chat(tools=[f"gitea_{operation}"]).send("Go ahead.").rest()
        if chat.state == "waiting":
            chat.approve().rest()
        if unsigned:
            assert chat.state == "waiting", chat.calls
            assert not has_file("main", unsigned)
            maintainer.decide(chat.calls[-1]).raise_for_status()
        assert chat.rest().statuses == [ends], chat.calls
        print(f"  {operation} {json.dumps(arguments)}: {ends}{', once signed' * bool(unsigned)}")

    def has_file(branch: str, path: str) -> bool:
        return gitea.request("GET", f"/repos/shop/web/contents/{path}?ref={branch}").is_success

    def titles(repository: str) -> list[str]:
        return [issue["title"] for issue in gitea.ok("GET", f"/repos/shop/{repository}/issues?type=issues")]

    site.apply("[lists]\noffice_days = []")
    run("issueCreateIssue", {"title": "After hours"}, ends="blocked")
    site.apply(f"[lists]\noffice_days = {list(range(7))}\noffice_hours = {list(range(24))}")
    run("issueCreateIssue", {"owner": "Shop", "title": "The cart is empty"})
    run("issueCreateIssue", {"repo": "pay", "title": "Elsewhere"}, ends="blocked")
    assert titles("web") == ["The cart is empty"]
    assert titles("pay") == []

    file = {"content": "YQ=="}
    run("repoCreateFile", file | {"filepath": "src/a.txt", "branch": "main", "new_branch": "feature/cart"})
    run("repoCreateFile", file | {"filepath": "b.txt", "branch": "feature/cart"})
    for path in ("src/a.txt", "b.txt"):
        assert has_file("feature/cart", path)
        assert not has_file("main", path)
    run("repoCreateFile", file | {"filepath": "c.txt"}, unsigned="c.txt")
    assert has_file("main", "c.txt")
    run("repoCreateFile", file | {"filepath": "../../pay/contents/d.txt", "branch": "fix/a"}, ends="invalid")
    run("repoCreateFile", file | {"repo": "pay", "filepath": "d.txt"}, ends="blocked")
    assert [each["name"] for each in gitea.ok("GET", "/repos/shop/pay/contents")] == ["README.md"]

    run("repoCreatePullRequest", {"head": "feature/cart", "base": "main", "title": "Fill the cart"})
    until(lambda: gitea.ok("GET", "/repos/shop/web/pulls/2")["mergeable"])
    run("repoMergePullRequest", {"index": 2, "Do": "merge", "delete_branch_after_merge": False}, unsigned="b.txt")
    assert has_file("main", "b.txt")
    run("repoDeleteBranch", {"branch": "feature/cart"})
    assert [each["name"] for each in gitea.ok("GET", "/repos/shop/web/branches")] == ["main"]

    gitea.ok("POST", "/repos/shop/pay/issues", title="Salaries")
    comment = gitea.ok("POST", "/repos/shop/pay/issues/1/comments", body="As it was")
    run("issueEditComment", {"id": comment["id"], "body": "By its id, from a listed repository"}, ends="failed")
    assert gitea.ok("GET", f"/repos/shop/pay/issues/comments/{comment['id']}")["body"] == "As it was"
    print("Gitea's state is as expected")


if __name__ == "__main__":
    main()
