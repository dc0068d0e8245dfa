"""How an API wants its credential."""

import re

from agents.tools.openapi.parts import Part, Unsupported, follow, mapping, sequence, text
from agents.wording import Phrase

TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)  # RFC 9110, section 5.6.2


def credential_plan(operation: Part, root: Part) -> Part:
    """The first of the operation's schemes that can be used. `in` is "none" where the document asks for none."""
    schemes = mapping(mapping(root.get("components"), "components").get("securitySchemes"), "securitySchemes")
    choices = operation.get("security", root.get("security"))
    if not schemes:
        return {"in": "bearer"}
    names = [name for choice in sequence(choices, "security") for name in mapping(choice, "security")]
    if choices is not None and not names:
        return {"in": "none"}
    for choice in sorted(filter(None, sequence(choices, "security")), key=len) or [[name] for name in schemes]:
        plans = [scheme_plan(follow(schemes.get(name), root, "securitySchemes")) for name in choice]
        # Schemes that share a header, such as two flows of OAuth, can only be alternatives. The first is taken.
        by_name: dict[str, Part] = {}
        for plan in filter(None, plans):
            by_name.setdefault(name_of(plan).lower(), plan)
        if all(plans):
            distinct = list(by_name.values())
            return distinct[0] if len(distinct) == 1 else {"in": "several", "parts": distinct}
    raise Unsupported(Phrase("It needs a kind of authentication that is not supported."))


def parts_of(plan: Part) -> list[Part]:
    return [] if plan["in"] == "none" else plan.get("parts", [plan])


def name_of(plan: Part) -> str:
    """The name of a credential's header, query parameter or cookie."""
    return str(plan.get("name", "Authorization"))


def named_secrets(secret: str) -> dict[str, str]:
    """Those of a secret that holds several, as “NAME=value NAME=value”, by their names in lower case."""
    pairs = [word.partition("=") for word in secret.split()]
    is_several = len(pairs) > 1 and all(name and value.strip("=") for name, _, value in pairs)
    return {name.lower(): value for name, _, value in pairs} if is_several else {}


def scheme_plan(scheme: Part) -> Part | None:
    kind, place, name = scheme.get("type"), scheme.get("in"), text(scheme.get("name"), 200)
    if kind in ("oauth2", "openIdConnect"):
        return {"in": "bearer"}
    if kind == "http" and (word := text(scheme.get("scheme"), 20).lower()) in ("basic", "bearer"):
        return {"in": word}
    if kind == "apiKey" and name and (place == "query" or (place in ("header", "cookie") and TOKEN.fullmatch(name))):
        return {"in": place, "name": name}
    return None


def in_words(plan: Part) -> Phrase:
    if plan["in"] == "several":
        form = " ".join(f"{name_of(part)}=…" for part in plan["parts"])
        return Phrase("several credentials, as %(form)s", form=form)
    name = plan.get("name", "")
    return {
        "bearer": Phrase("a bearer token"),
        "basic": Phrase("a user name and a password, as user:password"),
        "header": Phrase("an API key, for the header “%(name)s”", name=name),
        "query": Phrase("an API key, for the query parameter “%(name)s”", name=name),
        "cookie": Phrase("an API key, for the cookie “%(name)s”", name=name),
    }[plan["in"]]
