"""The numbers that Word shows before paragraphs. A file holds only the rules for them (ECMA-376, part 1, 17.9)."""

import re
from collections import defaultdict
from dataclasses import dataclass

from agents.attachments.office.package import Element, attributes, child, value_of

MAX_SPELT = 4000  # a higher number is written in digits
ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
CHINESE = ("chineseCounting", "chineseCountingThousand", "japaneseCounting", "taiwaneseCountingThousand")
ALPHABETS = {
    "lowerLetter": "abcdefghijklmnopqrstuvwxyz",
    "upperLetter": "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    "russianLower": "абвгдежзиклмнопрстуфхцчшщыэюя",
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "decimalEnclosedCircle": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
}


def numeral(number: int, form: str) -> str:
    """The number in one of Word's formats. One that is not known here gives digits."""
    if form == "none":
        return ""
    if not 0 < number < MAX_SPELT:
        return str(number)
    if letters := ALPHABETS.get(form):
        rounds, place = divmod(number - 1, len(letters))
        return letters[place] * (rounds + 1) if "Letter" in form or not rounds else str(number)
    if form in ("lowerRoman", "upperRoman"):
        text = ""
        for sign, worth in ROMAN.items():
            times, number = divmod(number, worth)
            text += sign * times
        return text.upper() if form == "upperRoman" else text
    if form in CHINESE and number < 100:
        digits, (tens, ones) = ["", *"一二三四五六七八九"], divmod(number, 10)
        return (digits[tens] if tens > 1 else "") + ("十" if tens else "") + digits[ones]
    return f"{number:02}" if form == "decimalZero" else str(number)


@dataclass(frozen=True)
class Level:
    form: str
    pattern: str  # such as "%1.%2"
    start: int
    restarts_after: int  # this many of the levels above it restart it
    style: str | None
    in_digits: bool  # also the levels above it, as in "Article IV", "Section 4.1"


def level_of(element: Element, depth: int) -> Level:
    return Level(
        form=attributes(next(element.iter("{*}numFmt"), None)).get("val", "decimal"),
        pattern=value_of(element, "lvlText") or "",
        start=int(value_of(element, "start") or 0),
        restarts_after=int(value_of(element, "lvlRestart") or depth),
        style=value_of(element, "pStyle"),
        in_digits=child(element, "isLgl") is not None and value_of(element, "isLgl") not in ("0", "false"),
    )


class Numbering:
    """Counts paragraphs in their order. Lists that share a definition share their count, until one sets a start."""

    def __init__(self, root: Element) -> None:
        definitions = {attributes(each).get("abstractNumId"): each for each in root.iterfind("{*}abstractNum")}
        by_style = {value_of(each, "styleLink"): key for key, each in definitions.items()}
        self.lists: dict[str | None, tuple[str | None, dict[int, Level]]] = {}
        self.starts: dict[tuple[str | None, int], int] = {}  # each is used once
        self.counts: defaultdict[str | None, dict[int, int]] = defaultdict(dict)
        for each in root.iterfind("{*}num"):
            list_id, key = attributes(each).get("numId"), value_of(each, "abstractNumId")
            if style := value_of(definitions.get(key), "numStyleLink"):
                key = by_style.get(style, key)
            elements = [*definitions.get(key, each).iterfind("{*}lvl"), *each.iterfind("{*}lvlOverride/{*}lvl")]
            self.lists[list_id] = key, {depth_of(level): level_of(level, depth_of(level)) for level in elements}
            for override in each.iterfind("{*}lvlOverride"):
                if start := value_of(override, "startOverride"):
                    self.starts[list_id, depth_of(override)] = int(start)

    def depth_for(self, list_id: str | None, styles: list[str]) -> int:
        """The level that names one of a paragraph's styles."""
        _, levels = self.lists.get(list_id, (None, {}))
        return next((depth for style in styles for depth, level in levels.items() if level.style == style), 0)

    def next_label(self, list_id: str | None, depth: int) -> str:
        key, levels = self.lists.get(list_id, (None, {}))
        if not (level := levels.get(depth)):
            return ""
        counts = self.counts[key]
        for other, each in levels.items():
            if other < depth and other not in counts:
                counts[other] = self.starts.pop((list_id, other), each.start)
            elif other > depth and depth < each.restarts_after:
                counts.pop(other, None)
        counts[depth] = self.starts.pop((list_id, depth), counts.get(depth, level.start - 1) + 1)
        if level.form == "bullet":
            return "-"

        def number(place: re.Match[str]) -> str:
            if (named := int(place[1]) - 1) not in counts or named not in levels:
                return ""
            form = levels[named].form
            return numeral(counts[named], "decimal" if level.in_digits and form != "decimalZero" else form)

        return re.sub(r"%(\d)", number, level.pattern)


def depth_of(element: Element) -> int:
    return int(attributes(element).get("ilvl", 0))
