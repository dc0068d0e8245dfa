"""A toolset `git` from an OpenAPI document, for the console's pages on policy that covers many tools."""

import json

from agents.rules.totals import earlier_among
from chatapp.accounts.models import User
from chatapp.audit.versions import current_config
from chatapp.calls.judging.policies import Circumstances, policy_for
from chatapp.catalog import cached
from chatapp.catalog.models import Tool, Toolset

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
PAY = {
    "repo": TEXT,
    "amount": NUMBER,
    "it's-due": NUMBER,
    "in": NUMBER,
    "a.b": NUMBER,
    "fee": {"type": "object", "properties": {"net": NUMBER}},
    "to": {"type": "array", "items": TEXT},
    "note": {"type": ["string", "null"]},
}


def add_git(site):
    """`git_read` only reads. Of the others, `git_star` has no `repo`, and only `git_pay` an amount."""
    paths = {"/read": {"get": {"operationId": "read", "parameters": [{"name": "repo", "in": "query", "schema": TEXT}]}}}
    for name, properties in {"push": {"repo": TEXT}, "star": {"user": TEXT}, "pay": PAY}.items():
        body = {"content": {"application/json": {"schema": {"type": "object", "properties": properties}}}}
        paths[f"/{name}"] = {"post": {"operationId": name, "requestBody": body}}
    document = {"openapi": "3.1.0", "info": {}, "servers": [{"url": site.service.url}], "paths": paths}
    (site.folder / "git.json").write_text(json.dumps(document))
    site.apply('[toolsets.git]\nopenapi = "git.json"\n[lists]\nrepos = ["shop/web"]')
    return Toolset.objects.get(name="git")


def entry(site, section, **keys):
    site.apply(f"[[{section}]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))


def new_tool(name):
    """As its source would add it."""
    push = Tool.objects.get(name="git_push")
    same = {key: getattr(push, key) for key in ("toolset", "parameters", "request")}
    return Tool.objects.create(name=f"git_{name}", function=name, description=f"It can {name}.", is_new=True, **same)


def pk(name):
    return Tool.objects.get(name=name).pk


def level(tool, arguments=None, earlier=(), **circumstances):
    """The gate's verdict on a call of the clerk's."""
    config = current_config()
    policy = policy_for(config, User.objects.get(username="clerk").pk, cached.tools_by_name(config)[tool])
    return policy.verdict(arguments or {}, Circumstances(earlier_among(earlier), **circumstances)).level
