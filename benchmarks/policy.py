"""What judging a call costs under one rule, and under a large policy of which one, three or ten rules bear on it."""

import json
import statistics
import tempfile
import time
from pathlib import Path

import benchmarks.installation  # noqa: F401  (sets Django up)

# isort: split
import tomli_w

from agents.tools.arguments import canonical, digest
from chatapp.accounts.models import User
from chatapp.audit.versions import current_config
from chatapp.calls.judging.assessment import assess
from chatapp.calls.judging.facts import Facts
from chatapp.calls.models import Batch, ToolCall
from chatapp.catalog.models import Tool
from chatapp.operations.database import prepare
from tests.support.site import Site

TOOLSETS, TOOLS_EACH, GROUPS, RULES = 20, 50, 200, 500
ARGUMENTS = {"repo": "shop/web", "amount": 20}
OWN_RULE = {"name": "large", "tool": "set0_op0", "when": "args.amount > 500", "level": "deny"}


def toolset(folder: Path, number: int, size: int) -> dict[str, str]:
    """Each operation has one argument that no other has."""
    paths = {}
    for each in range(size):
        properties = {
            "repo": {"type": "string"},
            "amount": {"type": "number"},
            f"only_{number}_{each}": {"type": "string"},
        }
        body = {"content": {"application/json": {"schema": {"type": "object", "properties": properties}}}}
        paths[f"/op{each}"] = {"post": {"operationId": f"op{each}", "summary": "Acts.", "requestBody": body}}
    (path := folder / f"set{number}.json").write_text(json.dumps({"openapi": "3.1.0", "paths": paths}))
    return {"openapi": str(path), "base_url": "http://127.0.0.1:9"}


def large_policy(folder: Path) -> dict[str, object]:
    """Of the rules, 50 cover every tool, 100 a toolset, and the rest one tool each. The user is in 20 groups."""
    sets, rules = [f"set{number}" for number in range(TOOLSETS)], [OWN_RULE]
    for number in range(1, RULES):
        place, each = number % TOOLSETS, 1 + number % (TOOLS_EACH - 1)
        guard = f"has(args.only_{place}_{each})" if number % 2 else f"tool.name == 'set{place}_op{each}'"
        covered = (
            {} if number <= 50 else {"toolset": sets[place]} if number <= 150 else {"tool": f"{sets[place]}_op{each}"}
        )
        rules.append(
            {"name": f"rule {number}", **covered, "when": f"{guard} && args.amount > {number}", "level": "deny"}
        )
    return {
        "toolsets": {name: toolset(folder, number, TOOLS_EACH) for number, name in enumerate(sets)},
        "users": {"dev": {"groups": [f"group{number}" for number in range(20)]}},
        "permissions": [{"toolset": sets[n % TOOLSETS], "group": f"group{n}", "level": "ask"} for n in range(GROUPS)],
        "rules": rules,
    }


def judge_repeatedly(what: str) -> float:
    """As the gate does: the version, the facts and the assessment. Gives the median of 2,000 times."""
    user, tool, times = User.objects.get(username="dev").pk, Tool.objects.get(name="set0_op0").pk, []
    columns = {"arguments": canonical(ARGUMENTS), "arguments_digest": digest(ARGUMENTS), "position": 0, "status": ""}
    for _ in range(2001):
        call = ToolCall(batch=Batch(user_id=user, size=1), user_id=user, tool_id=tool, **columns)
        call.decisions, begun = [], time.perf_counter()
        found = assess(Facts(current_config(), [call], {call.batch_id: None}), call)
        times.append(time.perf_counter() - begun)
        assert found.stage == "pending", found
    median = statistics.median(times[1:])
    print(f"{what}: {1e6 * median:.0f} µs. The first after the change: {1000 * times[0]:.0f} ms")
    return median


def main() -> None:
    prepare()
    with tempfile.TemporaryDirectory() as name:
        site = Site(folder := Path(name), None, None)
        small = {
            "toolsets": {"set0": toolset(folder, 0, 1)},
            "users": {"dev": {"groups": ["group0"]}},
            "rules": [OWN_RULE],
        }
        site.apply(tomli_w.dumps(small | {"permissions": [{"tool": "set0_op0", "group": "group0", "level": "ask"}]}))
        alone = judge_repeatedly("One tool, group and rule")
        large = large_policy(folder)
        large["toolsets"]["set0"]["operations"] = [f"op{each}" for each in range(TOOLS_EACH)]  # type: ignore[index]
        begun = time.perf_counter()
        site.apply(tomli_w.dumps(large))
        print(f"Applying {Tool.objects.count():,} tools and {RULES} rules: {time.perf_counter() - begun:.1f} s")
        for count in (1, 3, 10):
            more = [
                {"name": f"all {n}", "when": "has(args.repo) && args.repo == 'x'", "level": "deny"}
                for n in range(1, count)
            ]
            site.apply(tomli_w.dumps({"rules": more}))
            print(f"    {judge_repeatedly(f'The large policy, with {count} to evaluate') / alone:.2f} times")


if __name__ == "__main__":
    main()
