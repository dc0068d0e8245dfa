"""Turns LaTeX into MathML."""

import re
from itertools import pairwise
from xml.etree.ElementTree import Element, tostring

TAGS = "math mrow mi mn mo mtext mspace mstyle mpadded menclose mfrac msqrt mroot"
TAGS += " msub msup msubsup munder mover munderover mtable mtr mtd"
BOOLEAN = {"true", "false"}
# Fixed values only: no address, colour or free length.
ATTRIBUTES = {
    "math": {"display": {"block"}},
    "mi": {"mathvariant": {"normal"}},
    "mo": dict.fromkeys(("stretchy", "fence", "movablelimits", "accent"), BOOLEAN) | {"form": {"prefix", "postfix"}},
    "mspace": {"width": {"0.167em", "0.222em", "0.278em", "0.333em", "0.5em", "1em", "2em"}},
    "mstyle": {"displaystyle": BOOLEAN},
    "menclose": {"notation": {"box", "updiagonalstrike", "downdiagonalstrike", "updiagonalstrike downdiagonalstrike"}},
    "mfrac": {"linethickness": {"0"}},
    "mtable": {"displaystyle": BOOLEAN},
    "mtd": {"columnalign": {"left", "right"}},
}
MAX_CHARACTERS = 2000
MAX_DEPTH = 40
EXPANDING = re.compile(r"\\(?:def|newcommand|newenvironment|DeclareMathOperator|sideset)")  # they grow exponentially
ALIGNED = re.compile(r"(\\(?:begin|end)\{)aligned\}")  # which the converter knows only under another name
AMBIGUOUS = re.compile(r"[\^_](?:\d\.?\d|-\d)")  # LaTeX raises only the 1 of `2^10`, which its writer seldom means
PERCENT = re.compile(r"(\\.)|%")  # which would start a comment, and hide the rest
RANGE = re.compile(r"(?<=[\d%])( ?)~(?= ?\d)")  # which would be a space
TEXT_ESCAPE = re.compile(r"\\([%$#_])")
ENTITY = re.compile(r"&amp;(#x[0-9A-Fa-f]{1,6};)")


def mathml(latex: str, display: str) -> str:
    """The formula as MathML that is yet to be sanitised, or nothing if it has to be shown as its source."""
    from latex2mathml.converter import convert_to_element

    if len(latex) > MAX_CHARACTERS or EXPANDING.search(latex) or latex.count("{") != latex.count("}") + unpaired(latex):
        return ""
    if AMBIGUOUS.search(latex):
        return ""
    latex = PERCENT.sub(lambda found: found[1] or r"\%", RANGE.sub("\\1\u223c", latex))
    try:
        formula = convert_to_element(ALIGNED.sub(r"\1align*}", latex), display=display)
    except Exception:  # noqa: BLE001 (its errors share no base, and include IndexError and RecursionError)
        return ""
    if not is_sound(formula):
        return ""
    keep_figures(formula)
    # The converter's own serialiser would turn the `<` of \text{<a>} into markup.
    return ENTITY.sub(r"&\1", tostring(formula, encoding="unicode"))


def keep_figures(formula: Element) -> None:
    """Keeps numbers apart that were written apart, as in `2 1/2`, and takes the backslash off a sign in text."""
    for element in list(formula.iter()):
        if element.tag == "mtext":
            element.text = TEXT_ESCAPE.sub(r"\1", element.text or "")
        elif element.tag == "mspace" and loses_width(element):
            element.set("width", "0.333em")
        elif element.tag in ("mrow", "mtd", "mstyle"):
            for index, (left, right) in reversed(list(enumerate(pairwise(element), 1))):
                if left.tag == right.tag == "mn":
                    element.insert(index, Element("mspace", width="0.333em"))


def loses_width(space: Element) -> bool:
    """Whether the sanitiser would leave nothing of a gap or a line break."""
    width = space.get("width", "")
    return width not in ATTRIBUTES["mspace"]["width"] and not width.startswith(("-", "negative"))


def unpaired(latex: str) -> int:
    return latex.count("\\{") - latex.count("\\}")


def is_sound(element: Element, depth: int = 0) -> bool:
    """The converter passes on a command that it does not know as if it were a variable."""
    is_unknown = element.tag == "mi" and re.match(r"\\.", element.text or "")
    if depth > MAX_DEPTH or is_unknown or element.tag not in TAGS.split():
        return False
    return all(is_sound(child, depth + 1) for child in element)
