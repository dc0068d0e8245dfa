"""Measures the tokens of tools that a request carries when its user has hundreds.

It exits with 1 if a request carries a tenth of them or more.
"""

import json
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from statistics import median

from benchmarks.installation import installation

# isort: split
from agents.prompting.trimming import tokens_of
from tests.support.client import Client
from tests.support.many_tools import add_many_tools, add_toolset
from tests.support.site import Site
from tests.support.streams import answer, calls

SEARCHES = [
    *("create a branch", "list issue comments", "edit a milestone", "publish a release"),
    *("delete a label", "team members", "add a hook", "wiki page"),
]
MAX_SHARE = 0.1


def measure(site: Site, client: Client, searches: list[str]) -> tuple[int, int, float]:
    """The tools in a turn's last request, their tokens as the product estimates them, and the turn's milliseconds."""
    times = []
    for _ in range(9):
        site.model.script(*(calls(("find_tools", {"query": query})) for query in searches), answer())
        chat = client.chat()
        with chat.watch() as watcher:
            begun = time.monotonic()
            chat.send("Hello")
            watcher.read_until(lambda: watcher.view["messages"] and watcher.view["state"] == "idle")
            times.append((time.monotonic() - begun) * 1000)
        assert chat.last["text"], chat.last
    tools = site.model.last["tools"]
    return len(tools), tokens_of(json.dumps(tools, ensure_ascii=False)), median(times)


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--tools", type=int, default=463, help="how many to generate, at most 480")
    parser.add_argument("--document", type=Path, help="an OpenAPI document to use instead. No operation is called")
    options = parser.parse_args()
    with installation() as site:
        if options.document:
            add_toolset(site, options.document.resolve())
        else:
            add_many_tools(site, options.tools)
        client = site.client("clerk")
        rows = {
            "Before any search": measure(site, client, []),
            "After one search": measure(site, client, SEARCHES[:1]),
            f"After {len(SEARCHES)} searches": measure(site, client, SEARCHES),
        }
        most = max(tokens for _count, tokens, _ms in rows.values())
        site.apply('settings.max_tool_tokens = 1_000_000\nmodels."glm-5.3".facts = { max_tools = 10_000 }')
        rows["With all tools sent"] = _count, whole, _ms = measure(site, client, [])
    print("| Request | Tools | Their tokens | Share | The turn |\n|---|--:|--:|--:|--:|")
    for name, (count, tokens, ms) in rows.items():
        print(f"| {name} | {count} | {tokens:,} | {tokens / whole:.1%} | {ms:.0f} ms |")
    return most >= whole * MAX_SHARE


if __name__ == "__main__":
    sys.exit(main())
