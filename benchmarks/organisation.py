"""An installation in use, at any scale. A scale of 1 is the usual size. The seed picks its policy and its texts."""

import json
import random
from pathlib import Path
from typing import Any

import tomli_w
from django.core.management.color import no_style
from django.db import connection

from chatapp.accounts.models import User
from chatapp.conversations.models import Turn
from tests.support.history import History
from tests.support.site import Site

USERS, GROUPS, TOOLS, RULES, CONVERSATIONS = 200, 20, 100, 50, 300  # at a scale of 1
TOOLS_A_SET = 50
CONDITIONS = [
    "has(args.amount) && args.amount > {number}",
    "has(args.note) && args.note == 'x{number}'",
    "tool.name == '{tool}' && has(args.note)",
    "has(args.note) && args.note.contains('w{number}x') && !('team 0' in user.groups)",
]


def document(path: Path, size: int, chance: random.Random) -> str:
    """An OpenAPI document whose operations all have different arguments."""
    paths = {}
    for number in range(size):
        properties = {"amount": {"type": "number"}, "note": {"type": "string"}}
        properties |= {f"field_{chance.randrange(300)}": {"type": "string"} for _ in range(chance.randrange(1, 9))}
        body = {"content": {"application/json": {"schema": {"type": "object", "properties": properties}}}}
        paths[f"/op{number}"] = {"post": {"operationId": f"op{number}", "summary": "Acts.", "requestBody": body}}
    path.write_text(json.dumps({"openapi": "3.1.0", "paths": paths}))
    return str(path)


def configuration(site: Site, scale: float, chance: random.Random) -> dict[str, Any]:
    """A tenth of the rules cover every tool, and the others a toolset. The clerk may use every tool."""
    size, teams = min(TOOLS_A_SET, int(TOOLS * scale)), [f"team {number}" for number in range(int(GROUPS * scale))]
    sets = [f"set{number}" for number in range(int(TOOLS * scale) // size)]
    rules = []
    for number in range(int(RULES * scale)):
        toolset = chance.choice(sets)
        when = chance.choice(CONDITIONS).format(number=1000 + number, tool=f"{toolset}_op{chance.randrange(size)}")
        rules.append({"name": f"rule {number}", "when": when} | ({"toolset": toolset} if number % 10 else {}))
    return {
        "settings": {"max_messages_per_minute": 100_000},
        "toolsets": {
            name: {"openapi": document(site.folder / f"{name}.json", size, chance), "base_url": site.service.url}
            for name in sets
        },
        "users": {f"user{number}": {"groups": chance.sample(teams, 2)} for number in range(int(USERS * scale))},
        "permissions": [
            *({"toolset": chance.choice(sets), "group": team, "level": "ask"} for team in teams),
            *({"toolset": name, "user": "clerk", "level": "allow"} for name in sets),
        ],
        "rules": [rule | {"level": "countersign", "approvers": "finance"} for rule in rules],
    }


def populate(site: Site, scale: float, seed: int) -> History:
    """A third of the conversations are the clerk's."""
    history = History(int(USERS * scale))
    history.random.seed(seed)
    history.users += [User.objects.get(username="clerk")] * (len(history.users) // 2)
    history.write(int(CONVERSATIONS * scale))
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), [Turn]):  # the history numbers its turns itself
            cursor.execute(statement)
        if connection.vendor == "postgresql":
            cursor.execute("VACUUM ANALYZE")  # as the server would have done by itself over that year
    site.apply(tomli_w.dumps(configuration(site, scale, history.random)))
    return history
