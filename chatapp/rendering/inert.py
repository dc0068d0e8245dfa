"""Makes a reply safe to open as a Markdown file in a viewer that allows raw HTML, with its figures as written."""

import re

import comrak

from chatapp.rendering.delimiters import replace_at
from chatapp.rendering.literals import BARE_ADDRESS, address_ends, find_literals
from chatapp.rendering.markdown import has_too_many_cells, with_line_feeds
from chatapp.rendering.structure import keep_structure

SAFE = r"(?i:https?://|mailto:|\#)"
ACTIVE = re.compile(
    rf"""\\?<(?=[A-Za-z/!?])(?!https?://[^\s<>]*>)  # an entity replaces it, since a bare address swallows a backslash
    | \\[\\!\]]
    | !(?=\[)
    | \][(:](?![ ]*<?{SAFE})""",
    re.VERBOSE,
)
ESCAPES = {"<": "&lt;", "\\<": "&lt;", "!": "\\!", "](": "]\\(", "]:": "]\\:"}
LOADS = re.compile(rf'<img |<a href="(?!{SAFE})')
CODE = re.compile(r"<code[^>]*>([^<]*)</code>")
CODE_OR_MATHS = re.compile(r"<(?:code|span data-math)[^>]*>([^<]*)")
CELL = re.compile(r"<t[dh](?: [^>]*)?>(.*)")
BREAK = re.compile(r"<(br ?/?)>", re.IGNORECASE)
MARK = "\ufdd0"
NUMBER = re.compile(rf"{MARK}(\d+){MARK}")
LONG_TICKS = "`" * 80  # parsers differ on whether more than these open a code span
# Viewers differ on what is code: a table's bar, a bare address or a formula can each take a backtick away.
DIALECTS = [(), ("table",), ("table", "autolink"), ("table", "autolink", "math_dollars", "footnotes")]


def inert_markdown(text: str) -> str:
    """Text that escaping cannot make safe is put in a code block, whole. What follows must not be indented."""
    if MARK in text or LONG_TICKS in text or text.startswith("\ufeff") or has_too_many_cells(text):
        return as_code(text)
    escaped = escape_outside_code(keep_figures(text))
    for ending in ("", fence(text, "`"), fence(text, "~")):
        if is_inert(closed := with_line(escaped, ending) if ending else escaped):
            return closed
    return as_code(text)


def keep_figures(text: str) -> str:
    """Escapes what a viewer would take out of a figure, and puts a space where a bare address must end.

    Code, maths and addresses are left alone, since a backslash would show in them.
    """
    text = with_line_feeds(text)
    in_addresses = {at for address in BARE_ADDRESS.finditer(text) for at in range(*address.span())}
    changes = {at: f"\\{text[at]}" for at in find_literals(text) - in_addresses}
    changes |= {at: f" {text[at]}" for at in address_ends(text)}
    probe = replace_at(text, {at: f"{change}{MARK}{at}{MARK}" for at, change in changes.items()})
    spared = numbers_in(CODE_OR_MATHS, view(keep_structure(probe), ("table", "autolink", "math_dollars")))
    return keep_structure(replace_at(text, {at: change for at, change in changes.items() if at not in spared}))


def escape_outside_code(text: str) -> str:
    """The parser tells where code is: each escape gets a number, and those that come out in code are left undone.

    So is that of a `<br>` in a table's cell.
    """
    probe = ACTIVE.sub(lambda found: f"{ESCAPES.get(found[0], found[0])}{MARK}{found.start()}{MARK}", text)
    views = {dialect: view(probe, dialect) for dialect in DIALECTS}
    spared = set.intersection(*(numbers_in(CODE, html) for html in views.values()))
    spared |= {at for at in numbers_in(CELL, views["table",]) if BREAK.match(text, at)}
    return ACTIVE.sub(lambda found: found[0] if found.start() in spared else ESCAPES.get(found[0], found[0]), text)


def numbers_in(element: re.Pattern[str], html: str) -> set[int]:
    return {int(number) for content in element.findall(html) for number in NUMBER.findall(content)}


def is_inert(text: str) -> bool:
    text += f"\n\n{MARK}"
    for dialect in DIALECTS:
        html = view(text, dialect)
        if LOADS.search(html) or f"<p>{MARK}</p>" not in html:
            return False
        if BREAK.sub(r"&lt;\1&gt;", html) != BREAK.sub(r"&lt;\1&gt;", view(text, dialect, escape=True)):
            return False
    return True


def view(text: str, dialect: tuple[str, ...], *, escape: bool = False) -> str:
    extensions, options = comrak.ExtensionOptions(), comrak.RenderOptions()
    for name in dialect:
        setattr(extensions, name, True)
    options.unsafe_, options.escape = True, escape
    return comrak.render_markdown(text, extensions, None, options)


def fence(text: str, character: str) -> str:
    return max([character * 3, *re.findall(f"{character}+", text)], key=len)


def as_code(text: str) -> str:
    """Indented rather than fenced, since some parsers count a fence's length only up to 255."""
    return "".join(f"    {line}\n" for line in re.split("\r\n?|\n", text))


def with_line(text: str, line: str) -> str:
    return text + ("" if text.endswith("\n") else "\n") + line
