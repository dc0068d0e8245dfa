"""An OpenAPI document with hundreds of operations, of about the sizes that a code host's have."""

import json
from itertools import islice, product

from chatapp.catalog.models import Tool

OWNERS = ["repo", "org", "user", "team", "project", "admin"]
THINGS = [
    *("Branch", "Issue", "Comment", "Label", "Milestone", "Release", "Tag", "Hook", "Key", "Secret"),
    *("Variable", "Runner", "Package", "Review", "WikiPage", "Member"),
]
VERBS = {"List": ("get", 4), "Get": ("get", 2), "Create": ("post", 7), "Edit": ("patch", 6), "Delete": ("delete", 2)}


def document(count):
    """At most 480 operations. Each needs only `owner`."""
    paths = {}
    for thing, owner, verb in islice(product(THINGS, OWNERS, VERBS), count):
        method, arguments = VERBS[verb]
        name = f"{owner}{verb}{thing}{'' if verb != 'List' else 'es' if thing == 'Branch' else 's'}"
        parameters = [{"name": "owner", "in": "path", "required": True, "schema": {"type": "string"}}] + [
            {"name": f"field_{n}", "in": "query", "description": "narrows what is affected by this operation"}
            | {"schema": {"type": "string"}}
            for n in range(arguments)
        ]
        summary = f"{verb} the {thing.lower()} of a {owner}"
        paths[f"/{{owner}}/{name}"] = {method: {"operationId": name, "summary": summary, "parameters": parameters}}
    return {"openapi": "3.1.0", "info": {"title": "Code host", "version": "1"}, "paths": paths}


def add_toolset(site, path, level="allow"):
    """The toolset `git`, on the test's service, with each tool permitted to the group `support`."""
    site.apply(f'[toolsets.git]\nopenapi = "{path}"\nbase_url = "{site.service.url}"')
    names = Tool.objects.filter(toolset__name="git").values_list("name", flat=True)
    site.apply("".join(f'[[permissions]]\ntool = "{name}"\ngroup = "support"\nlevel = "{level}"\n' for name in names))


def add_many_tools(site, count):
    (path := site.folder / "git.json").write_text(json.dumps(document(count)))
    add_toolset(site, path)
