"""Reads the JSON in which READMEs describe MCP servers, for Claude, Cursor, VS Code and other clients.

People copy all of it or a part, with its comments. It may hold secrets, so no error or note quotes a value.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import pyjson5
import tomli_w
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from chatapp.catalog.models.toolsets import SignIn

MAX_CHARACTERS = 50_000
MAX_SERVERS = 20
MAX_WORDS = 200  # of a command, with its variables and headers
MAX_DEPTH = 16
STRAY_BRACES = 4  # as many as lie around a server in VS Code's settings

URL_KEYS = ("url", "serverUrl", "httpUrl")
APPROVAL_KEYS = {"autoApprove", "alwaysAllow", "trust"}
NO_JSON = re.compile(r"(?m)^[ \t]*(```.*|#.*|(\.\.\.|…),?[ \t\r]*)$")  # a code fence, a remark, or "and so on"
SECRET_NAME = re.compile(
    r"(?i)key|token|secret|passw|passphrase|pwd|credential|auth|cookie|headers|webhook|(\b|_)(pat|pass|dsn)(\b|_)"
)
SECRET_VALUE = re.compile(
    r"(?i)://[^/\s:]*:[^/\s]*@|(key|token|secret|password|pwd)=|\bbearer "
    r"|(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{24}"  # a long run of letters and digits
)
REFERENCE = re.compile(r"\$\{[^{}]{1,200}\}|\{\{[^{}]{1,200}\}\}|<[^<>]{1,200}>")
PLACEHOLDER = re.compile(
    rf"{REFERENCE.pattern}|(^|\s)\$\w+$|\.\.\.|\*\*\*|(^|\s)[A-Z]+(_[A-Z]+)+$|(?i:(\b|_)(your|x{{4,}})(\b|_)|/path/to/)"
)


@dataclass
class Pasted:
    """One server, as the values of a toolset's fields, or as the lines for the operator's file."""

    name: str
    values: dict[str, Any] = field(default_factory=dict, repr=False)
    lines: str = ""
    notes: list[str] = field(default_factory=list)


def read_servers(text: str) -> list[Pasted]:
    """Raises ValidationError."""
    found = list(servers_in(parse(text), ""))
    if not found:
        raise ValidationError(_("It describes no server: nothing in it has a “command” or a “url”."))
    if len(found) > MAX_SERVERS:
        raise ValidationError(_("Paste at most %(limit)s servers at a time.") % {"limit": MAX_SERVERS})
    return [read_server(name, entry) for name, entry in found]


def parse(text: str) -> object:
    """Reads pasted JSON. A fragment may lack the braces around it, or end with too many or too few."""
    text = NO_JSON.sub("", text).strip().removesuffix(",")
    for whole in (text, "{" + text):
        cut = [whole.rsplit("}", count)[0] for count in range(1, STRAY_BRACES + 1)]
        cut = [each for each in cut if not whole[len(each) :].strip("}, \t\r\n")]
        for attempt in [whole + "\n" + "}" * count for count in range(STRAY_BRACES + 1)] + cut:
            try:
                return pyjson5.decode(attempt, maxdepth=MAX_DEPTH)
            except pyjson5.Json5Exception:
                continue
    raise ValidationError(_("This is not JSON, nor a part of it. Look for a missing quote, comma or bracket."))


def servers_in(value: object, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Finds the MCP servers, with their names.

    Each client keeps them under a key of its own, so they are known by what they hold.
    """
    if isinstance(value, dict) and (words_of(value.get("command")) or url_in(value)):
        yield scalar_text(value.get("name")) or name, value
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from servers_in(each, key)
    elif isinstance(value, list):
        for each in value:
            yield from servers_in(each, "")


def url_in(entry: dict[str, Any]) -> str:
    return next(filter(None, (scalar_text(entry.get(key)).strip() for key in URL_KEYS)), "")


def scalar_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | float) else ""


def words_of(value: object) -> list[str]:
    return (
        [scalar_text(each) for each in value] if isinstance(value, list) else list(filter(None, [scalar_text(value)]))
    )


def table_of(entry: dict[str, Any], *keys: str) -> dict[str, Any]:
    return next((entry[key] for key in keys if isinstance(entry.get(key), dict)), {})


def read_server(name: str, entry: dict[str, Any]) -> Pasted:
    command = command_in(entry)
    variables = {key: scalar_text(value) for key, value in table_of(entry, "env", "environment").items()}
    headers = {key: scalar_text(value) for key, value in table_of(entry, "headers").items()}
    if len(command) + len(variables) + len(headers) > MAX_WORDS:
        words = _("A server can have at most %(limit)s arguments, variables and headers.")
        raise ValidationError(words % {"limit": MAX_WORDS})
    url = url_in(entry)
    if any(re.fullmatch("mcp-remote(@.*)?", word) for word in command):  # a bridge for clients that lack HTTP
        url = next((word for word in command if word.startswith(("http://", "https://"))), "")
        for header, _colon, value in (after.partition(":") for word, after in pairwise(command) if word == "--header"):
            headers[header] = REFERENCE.sub(lambda found: variables.get(found[0][2:-1], found[0]), value).strip()
        entry = entry if headers else {"oauth": {}} | entry
    server = Pasted(re.sub(r"\W+", "_", name or guessed_name(url, command)).strip("_")[:100] or "server")
    is_off = entry.get("disabled") is True or entry.get("enabled") is False
    switch = {"enabled": False} if is_off else {}
    if url:
        server.values = {"url": url} | switch | header_values(server, headers) | oauth_values(server, entry)
    else:
        table = command_table(server, command, variables) | switch
        folder = {"folder": scalar_text(entry["cwd"])} if entry.get("cwd") else {}
        server.lines = "".join(map(escaped, tomli_w.dumps({"toolsets": {server.name: table | folder}})))
    if any(entry.get(key) for key in APPROVAL_KEYS):
        server.notes.append(_("What it says of approving calls was left out. Permissions decide that here."))
    return server


def escaped(character: str) -> str:
    """Escapes an unprintable character for TOML, so that nothing in a command is hidden from the operator."""
    return character if character == "\n" or character.isprintable() else f"\\U{ord(character):08X}"


def command_in(entry: dict[str, Any]) -> list[str]:
    """A server's command and arguments. Some READMEs put the whole line in `command`."""
    command, arguments = words_of(entry.get("command")), words_of(entry.get("args"))
    if len(command) == 1 and not arguments and "\\" not in command[0]:
        try:
            return shlex.split(command[0])
        except ValueError:
            return command
    return command + arguments


def guessed_name(url: str, command: list[str]) -> str:
    """A name for a server that was copied without one: its host's, or its package's."""
    if url:
        labels = re.sub(r"^\w+://([^/]*@)?", "", url).partition("/")[0].partition(":")[0].split(".")
        return next((label for label in labels if label not in ("mcp", "api", "www") and label.isalpha()), "")
    words = [word for word in command if not word.startswith("-") and not SECRET_VALUE.search(word)]
    package = next((word for word in words if re.search("mcp|server", word)), "")
    return re.split("[@:=]", package.rpartition("/")[2])[0]


def is_secret(name: str, value: str) -> bool:
    """Whether a value seems to be a secret, by its name or its looks. A switch such as USE_AUTH=true is none."""
    is_switch = value.lower() in ("true", "false", "0", "1")
    in_reference = any(SECRET_NAME.search(each) for each in REFERENCE.findall(value))
    return not is_switch and bool(SECRET_NAME.search(name) or SECRET_VALUE.search(value) or in_reference)


def header_values(server: Pasted, headers: dict[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {"headers": {}}
    for name, value in sorted(headers.items(), key=lambda pair: pair[0].lower() != "authorization"):
        if not is_secret(name, value) and not PLACEHOLDER.search(value):
            values["headers"][name] = value
        elif not is_secret(name, value):
            server.notes.append(_("The header %(name)s holds a placeholder, so it was left out.") % {"name": name})
        elif "secret_header" in values:
            server.notes.append(_("The header %(name)s was left out: a toolset has one secret.") % {"name": name})
        else:
            is_bearer = name.lower() == "authorization" and value.lower().startswith("bearer ")
            values["secret_header"] = "" if is_bearer else name
            values["secret"] = real_secret(server, value[len("bearer ") :] if is_bearer else value)
    return values


def oauth_values(server: Pasted, entry: dict[str, Any]) -> dict[str, Any]:
    given = {key.lower().replace("_", ""): value for key, value in table_of(entry, "oauth", "auth").items()}
    client_id, secret = scalar_text(given.get("clientid")), scalar_text(given.get("clientsecret"))
    if not (client_id or isinstance(entry.get("oauth"), dict) or entry.get("auth") == "oauth"):
        return {}
    values = {"sign_in": SignIn.OAUTH, "scopes": " ".join(words_of(given.get("scopes") or given.get("scope")))}
    if PLACEHOLDER.search(client_id):
        server.notes.append(_("Its client id is a placeholder. Register a client, and give it under “Change”."))
    elif client_id:
        values |= {"client_id": client_id, "client_secret": secret and real_secret(server, secret)}
    return values


def real_secret(server: Pasted, value: str) -> str:
    if value.strip() and not PLACEHOLDER.search(value):
        return value.strip()
    server.notes.append(_("Its secret is a placeholder. Give the real one under “Change”."))
    return ""


def command_table(server: Pasted, command: list[str], variables: dict[str, str]) -> dict[str, Any]:
    """No secret's value is in it. A variable of `apply` stands for each, also for one among the arguments."""
    secrets = [name for name, value in variables.items() if is_secret(name, value)]
    plain = {name: value for name, value in variables.items() if name not in secrets}
    words = command[:1]
    for before, word in pairwise(command):
        name, start, value = argument_parts(before, word)
        if is_secret(name, value):
            variable = as_variable(name) or "ARGUMENT"
            while variable in secrets or variable in plain:
                variable += "_2"
            secrets.append(variable)
            word = f"{start}${{{variable}}}"
        elif PLACEHOLDER.search(word) and not (before in ("-e", "--env") and word.isidentifier()):  # Docker's
            server.notes.append(_("Argument %(number)s is a placeholder. Fill it in.") % {"number": len(words)})
        words.append(word)
    for name in [name for name, value in plain.items() if PLACEHOLDER.search(value)]:
        server.notes.append(_("The variable %(name)s is a placeholder. Fill it in.") % {"name": name})
    # The prefix keeps a README from naming a variable that holds another secret of this site's.
    sources = {name: as_variable(f"MCP {server.name} {name}") for name in secrets}
    if sources:
        sentence = _("Its secrets are not shown or kept. Set these variables for apply: %(names)s.")
        server.notes.append(sentence % {"names": ", ".join(sources.values())})
    table = {"command": words, "variables": plain, "secret_variables_env": sources}
    return {key: value for key, value in table.items() if value}


def argument_parts(before: str, word: str) -> tuple[str, str, str]:
    """The name, the text before the value, and the value, of `--name=value`, `NAME=value` or `--name value`."""
    if found := re.fullmatch(r"(?s)(-*(\w[\w-]*)=)([^;]*)", word):
        return found[2], found[1], found[3]
    is_value = before.startswith("--") and "=" not in before and not word.startswith("-")
    return before if is_value else "", "", word


def as_variable(words: str) -> str:
    return "_".join(re.findall("[A-Za-z0-9]+", words)).upper()
