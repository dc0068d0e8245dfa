"""Tells the dollar signs of prices from those around a formula."""

import re
from collections.abc import Iterator

CURRENCY = "$¢£¤¥\u20a0-\u20bf\uffe0\uffe1\uffe5"
CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
DOLLARS = re.compile(r"\$\$*|\\.")
INLINE = re.compile(
    r"(?<![A-Za-z0-9]) \$ (?!\s) ((?:(?!\*\*)[^$`\n\\]|\\.)++) (?<!\s) \$ (?=(?:th|s)\b|[^A-Za-z0-9_{]|\Z)", re.VERBOSE
)
DISPLAY = re.compile(r"\$\$((?:[^$`\n\\]|\\[\s\S]|\n(?!\n)|\$(?!\$))*+)\$\$(?!\$)")
LATEX = re.compile(r"\\[A-Za-z]|\{")
PRICE = re.compile(r"[-+\u2212]?[.,]?\d|/")  # what can follow a currency sign
NEXT_PRICE = re.compile(r"(?<![A-Za-z\\])[A-Z]{1,3}\$ ?-?\d")  # R$ 55
PROSE = re.compile(
    rf"""[{CURRENCY}{CJK}\u3001\u3002\uff01-\uff5e] | [-+/=,;:~\u2013\u2014]\Z
    | [A-Za-z][ ]++\w | \d[ ]++(?![a-z](?![ ]*\w))\w  # a formula would drop the space""",
    re.VERBOSE,
)
OPERATOR = re.compile(r"\\[A-Za-z]|[\^_={]")
WORD = re.compile(rf"[a-z]{{3}}| [A-Za-z]{{2}} |[{CJK}:]|\A\W*\Z")
LINE_END = re.compile(r"[ .,]*+(?:\n|\Z)")


def literal_dollars(text: str) -> Iterator[int]:
    """Where the dollar signs are that neither open nor close a formula. One alone can do neither, and is left out."""
    if text.count("$") < 2:
        return
    at = 0
    while found := DOLLARS.search(text, at):
        at = found.end()
        if found[0].startswith("\\"):
            continue
        if end := formula_end(text, found):
            at = end
        else:
            yield from range(*found.span())


def formula_end(text: str, dollars: re.Match[str]) -> int | None:
    """Where the formula ends that these dollar signs open, if they open one."""
    if dollars[0] == "$" and (found := INLINE.match(text, dollars.start())):
        return found.end() if is_inline_formula(found) else None
    if dollars[0] == "$$" and (found := DISPLAY.match(text, dollars.start())):
        return found.end() if is_display_formula(found) else None
    return None


def is_inline_formula(found: re.Match[str]) -> bool:
    """Whether text between dollar signs is maths, unlike `$10 (R$ 55)`, `$5 or 6$` or `Price ($) and tax ($)`."""
    latex = found[1]
    is_price = PRICE.match(latex)
    if is_price and NEXT_PRICE.search(found.string, found.start(1), found.end() + len(" -5")):
        return False
    if LATEX.search(latex):
        return True
    return has_paired_brackets(latex) and not (is_price and PROSE.search(latex))


def is_display_formula(found: re.Match[str]) -> bool:
    """Whether text between double dollar signs is maths, unlike `Prices are $$ here and $$ there`."""
    if OPERATOR.search(found[1]) or not WORD.search(found[1]):
        return True
    starts_line = found.start() == 0 or found.string.endswith(("\n", "  "), 0, found.start())
    return starts_line and bool(LINE_END.match(found.string, found.end()))


def has_paired_brackets(latex: str) -> bool:
    """Round and square ones count alike, for an interval such as `[0, 1)`."""
    depth = 0
    for bracket in re.findall("[][()\uff08\uff09]", latex):
        depth += 1 if bracket in "([\uff08" else -1
        if depth < 0:
            return False
    return depth == 0
