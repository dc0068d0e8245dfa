"""Finds the characters of a text that Markdown would take for markup, although they belong to a figure.

Where both readings are possible the character stays, since a stray `*` misleads less than a missing one.
Each finder gives positions in the text. They run for most streamed deltas, so each pattern begins with a plain
character, which `re` can skip ahead to.
"""

import re
from collections import Counter
from collections.abc import Iterator

from chatapp.rendering.dollars import CJK, CURRENCY, literal_dollars

FIGURE = rf"[-+\u2212±~≈]?(?:[A-Z]{{0,3}}[{CURRENCY}][ ]?)?[.,]?\d"  # how one begins
UNIT = rf"(?:[%‰{CURRENCY}]|°?[A-Za-z]{{1,3}}|[{CJK}]{{1,2}})"
AMOUNT = re.compile(rf"{FIGURE}[\d.,]*+ ?{UNIT}? *+")

RUN = re.compile(r"\*\**|~~*|__*+(?![^\W_])|_(?<![^\W_]_)_*|\n\n|\\.|`[^`\n]*+`")  # or what hides or ends one
FIGURE_END = re.compile(rf"[\d%‰°\u2032\u2033²³{CURRENCY}]")
PRODUCT = re.compile(
    rf"""(?<=[\w)\]%‰°'"\u2032\u2033{CURRENCY}]) \* (?={FIGURE})  # 30cm*40
    | (?<=[^\W_]|[)\]\uff09]) \* (?=[^\W_]|[(\[\uff08])  # price*count, in any script
    | (?<=[A-Za-z\d)\]]) \*\* (?=\d)  # 2**10
    | (?<=\d) \*{{3,}} (?=\d) | \*{{4,}} (?=[ -]?\d)  # 138****5678
    | \*\*\* (?=\.\d)  # ***.456.789-**""",
    re.VERBOSE,
)
# A quick look, which spares most texts the walk through their runs.
SUSPECT_RUN = re.compile(
    rf"""~~ | \\~ | _ (?<={FIGURE_END.pattern}.)
    | \* (?: \*\* | (?<=[^\s*].) \*? (?:[^\W_]|[(\[\uff08]|{FIGURE}) | (?<={FIGURE_END.pattern}.) \*?+ [^\s,.:] )""",
    re.VERBOSE,
)
TILDE = re.compile(r"~(?<![~\\]~)(?!~)")
WORD_ENDING = re.compile(rf"(?:th|s)\b|[{CJK}\uff08]")  # the *n*th; Chinese has no space after a word

# These are searched in the text with a line break before it.
SUSPECT_LINE = re.compile(  # a quick look: most lines get to their first word with no more than a list's marker
    r"\n(?![ ]*+(?:[-*][ ]|#++[ ]|[1-9]\d?[.)][ ])?\**+(?:[^\W\dA-Z]|[A-Z][a-z ]|[|`\[])|\n|\Z)"
)
MARKER = r"(?:(?:[-+*]|(?!0\d)\d{1,3}[.)])[ ]++)"
FALSE_MARKER = re.compile(
    rf"""\n[ \t>]*+ (?:
      {MARKER}*+ (?:\d{{4,9}}|0\d{{1,2}}) ([.)]) (?!\S)  # a year or a code, and no list's number
    | {MARKER}+? ([-+>]) (?==?[ ]*+{FIGURE})  # a sign at the start of an item
    | (~~~) (?=[ ]?{FIGURE})
    | ([-=]) [ ]*+(?=\n)  # a sign on a line of its own, which would underline a heading
    )""",
    re.VERBOSE,
)
SIGNED_LINE = re.compile(rf"\n[ \t>]*+([-+*]) ++(?={FIGURE})(.*)")
SIGNED_LINES = re.compile(rf"\n[ \t>]*+[-+*] ++{FIGURE}.*+(?:\n[ \t>]*+[-+*] ++{FIGURE}.*+)*+")
ITEM = re.compile(r"[ \t>]*+(?:[-+*]|\d+[.)])(?!\S)|[ \t]{2}")  # or an item's further lines
RULE = re.compile(r"\n *+(-)-++ *+(?=\n|\Z)")
QUOTE = re.compile(r"\n[ \t]*+>.*+(?:\n[ \t]*+>.*+)*+")
COMPARISON = re.compile(rf"\n[ \t]*+(>)(?:=| *+(?!\d{{1,3}}[.)] ){FIGURE})")

NO_ADDRESS = re.compile(r"\]\( *+(?![</#]|[A-Za-z][\w+.-]*+:|\.\.?/|[A-Za-z][\w-]*+[./][A-Za-z]|\Z)", re.ASCII)
LABEL = re.compile(r"\[([^\[\]\n]*+)\]")
DEFINITION = re.compile(r"\[([^\[\]\n]*+)\](:)\s*+(<?(?i:https?://|mailto:))?")

# Full-width punctuation, curly quotes, the ellipsis and the dash.
PUNCTUATION = "\u3001\u3002\u3008-\u3011\u3014-\u301f\uff01-\uff0f\uff1a-\uff20\uff5b-\uff65\u2018-\u201d\u2026\u2014"
BARE_ADDRESS = re.compile(
    rf"(?:://|www\.)(?:[A-Za-z\d.:-]++(?<=[A-Za-z\d])(?=[{CJK}]++(?![./]\w))|[^\s<{PUNCTUATION}]++)"
)
LINK_TARGET = re.compile(r"(?:\]\(|\]: ?|<)(?:https?)?\Z")


def find_literals(text: str) -> set[int]:
    """Where the characters are that must be shown as they are. Some may be in code or in maths."""
    found, lines = {*literal_dollars(text), *operators(text), *false_links(text)}, f"\n{text}"
    if SUSPECT_LINE.search(lines):
        found.update(at - 1 for at in (*false_markers(lines), *signs(lines), *comparisons(lines)))
    return found


def operators(text: str) -> Iterator[int]:
    """`3~5` and `30*40*50`: each `~`, `*` or `_` that joins figures, or that follows one and closes no emphasis."""
    if not SUSPECT_RUN.search(text):
        yield from (tilde.start() for tilde in TILDE.finditer(text))
        return
    opened: set[str] = set()
    for found in RUN.finditer(text):
        run, (start, end) = found[0], found.span()
        if run[0] not in "*~_":
            if run == "\n\n":
                opened.clear()
            continue
        before, after = text[start - 1 : start] or " ", text[end : end + 1] or " "
        sizes = {run[:1], run[:2]} if len(run) == 3 else {run}
        closes = sizes <= opened and not before.isspace()
        if run == "~" or (PRODUCT.match(text, start) and not (closes and WORD_ENDING.match(text, end))):
            yield from range(start, end)
        elif closes:
            opened -= sizes
        elif after.isspace():
            continue
        elif FIGURE_END.match(before) and (len(run) == 1 or after.isdigit() or after in "(-"):
            yield from range(start, end)
        else:
            opened |= sizes


def false_markers(lines: str) -> Iterator[int]:
    """`2024. That year` and `- > 5 kg`: the start of a line that only looks like a list, a quotation or a fence."""
    for found in FALSE_MARKER.finditer(lines):
        yield from range(*found.span(found.lastindex or 0))


def signs(lines: str) -> Iterator[int]:
    """`+ 5` and `- 5`, where they are no list's items. The rule under a sum is no heading's underline either."""
    for found in SIGNED_LINES.finditer(lines):
        terms = list(SIGNED_LINE.finditer(lines, *found.span()))
        if are_signed(terms, line_above(lines, found.start()), line_below(lines, found.end())):
            yield from (term.start(1) for term in terms)
            if rule := RULE.match(lines, found.end()):
                yield rule.start(1)


def are_signed(terms: list[re.Match[str]], above: str, below: str) -> bool:
    """Whether lines that each have a bullet before a figure are a sum, or one negative amount, rather than a list."""
    bullets = {term[1] for term in terms}
    if "+" in bullets and len(bullets) > 1:
        return True
    if ITEM.match(above) or ITEM.match(below):
        return False
    if "+" in bullets or below.startswith("="):
        return True
    is_alone = len(terms) == 1 and bullets == {"-"}
    return all(AMOUNT.fullmatch(term[2]) for term in terms) and (is_alone or bool(AMOUNT.fullmatch(above)))


def line_above(lines: str, end: int) -> str:
    """The nearest line that is not empty."""
    while end and lines[end - 1] == "\n":
        end -= 1
    return lines[lines.rfind("\n", 0, end) + 1 : end]


def line_below(lines: str, start: int) -> str:
    """The nearest line that is not empty."""
    while lines.startswith("\n", start):
        start += 1
    end = lines.find("\n", start)
    return lines[start : end if end >= 0 else None]


def comparisons(lines: str) -> Iterator[int]:
    """`> 5 kg`: a quotation whose lines all begin with a figure is none."""
    for quote in QUOTE.finditer(lines):
        found = [comparison.start(1) for comparison in COMPARISON.finditer(lines, *quote.span())]
        if len(found) == quote[0].count("\n"):
            yield from found


def false_links(text: str) -> Iterator[int]:
    """`a[1](2+3)` and `[1]: 500`, of which Markdown would hide the end. So it would a source that nothing cites."""
    if "]" not in text:
        return
    yield from (found.start() + 1 for found in NO_ADDRESS.finditer(text))
    if "]:" in text:
        uses = Counter(label.casefold() for label in LABEL.findall(text))
        for found in DEFINITION.finditer(text):
            if not found[3] or uses[found[1].casefold()] == 1:
                yield found.start(2)


def address_ends(text: str) -> set[int]:
    """Where a bare address ends although no space follows: at Chinese punctuation, or at a word after its host."""
    if text.isascii() or not ("://" in text or "www." in text):
        return set()
    return {
        found.end()
        for found in BARE_ADDRESS.finditer(text)
        if not text[found.end() : found.end() + 1].isascii()
        and not text[found.end()].isspace()
        and not LINK_TARGET.search(text, max(0, found.start() - len("]: https")), found.start())
    }
