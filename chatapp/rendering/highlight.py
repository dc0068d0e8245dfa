"""Colours code. Pygments' patterns backtrack, and a match cannot be interrupted, so little is let through to them."""

import re
from collections.abc import Iterator
from functools import cache
from html import escape
from itertools import groupby
from time import thread_time

# Each line is a lexer and its other names. Add one only after timing it on hostile input of MAX_CHARACTERS.
LANGUAGES = """
bash sh shell zsh
c h
cpp c++ cc hpp
csharp c# cs
css
diff patch
docker dockerfile
go golang
graphql gql
html
ini cfg
java
javascript js mjs cjs jsx
json jsonc jsonl
kotlin kt
lua
php
powershell ps1 pwsh
python py python3
r
ruby rb
rust rs
sql postgresql postgres mysql sqlite
swift
toml
typescript ts tsx
xml svg
yaml yml
"""
LEXERS = {name: line.split()[0] for line in LANGUAGES.splitlines() for name in line.split()}
CLASSES = {
    "Comment.Preproc": "keyword",
    "Comment": "comment",
    "Keyword": "keyword",
    "Operator.Word": "keyword",
    "Name.Tag": "keyword",
    "Literal.String": "string",
    "Literal.Number": "number",
    "Name.Attribute": "number",
    "Name.Builtin": "name",
    "Name.Class": "name",
    "Name.Decorator": "name",
    "Name.Function": "name",
    "Generic.Subheading": "name",
    "Generic.Inserted": "inserted",
    "Generic.Deleted": "deleted",
}
MAX_CHARACTERS = 8000
MAX_LINE = 400
LONG_SPACE = re.compile(r"\s{100}")  # some patterns take the cube of a run of white space
MAX_SECONDS = 0.1  # of processor time, looked at between tokens
SECONDS_A_CHARACTER = 30e-6  # so that many short blocks cannot each take MAX_SECONDS
MIN_SECONDS = 0.005


def highlight(code: str, language: str) -> str:
    """The code as HTML, or nothing if it has to stay plain."""
    if language not in LEXERS or len(code) > MAX_CHARACTERS:
        return ""
    if max(map(len, code.split("\n"))) > MAX_LINE or LONG_SPACE.search(code):
        return ""
    found = list(tokens(code, LEXERS[language]))
    if "".join(text for _, text in found) != code:  # time ran out, or the lexer lost something
        return ""
    runs = groupby(found, lambda token: token[0])
    return "".join(span(name, "".join(text for _, text in run)) for name, run in runs)


def tokens(code: str, name: str) -> Iterator[tuple[str, str]]:
    from pygments.lexers import get_lexer_by_name

    lexer = get_lexer_by_name(name, startinline=True)  # PHP is mostly shown without its opening tag
    deadline = thread_time() + min(MAX_SECONDS, MIN_SECONDS + SECONDS_A_CHARACTER * len(code))
    for _, kind, text in lexer.get_tokens_unprocessed(code):
        if thread_time() > deadline:
            return
        yield class_of(kind), text


@cache
def class_of(kind: tuple[str, ...]) -> str:
    return CLASSES.get(".".join(kind[:2])) or CLASSES.get(".".join(kind[:1]), "")


def span(name: str, text: str) -> str:
    return f'<span class="{name}">{escape(text)}</span>' if name else escape(text)
