"""Finds the accounts, addresses and links in a call that came from untrusted content, and not from the user."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from agents.text import shorten
from agents.tools.arguments import InvalidArguments, parse_json
from agents.tools.base import Arguments
from agents.tools.schemas.destinations import is_address

MAX_DETAILS = 20  # that are looked for in one call, and half as many in one argument
MAX_CHARACTERS = 2000  # of a detail
MIN_CHARACTERS = 5  # a shorter one would be found anywhere

LINK = re.compile(
    r"(?:\b[a-z][a-z0-9+.-]{1,20}://|\b(?=www\.))(?:[^\s/@]{1,200}@)?(?P<link>[^\s<>\"']+)", re.IGNORECASE
)
MAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
IBAN = r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b"
DIGITS = r"(?<![\w.-])(?!\d{4}-\d\d-\d\d\b)\d(?:[ -]?\d){8,40}\b"  # a phone's or an account's, and no date
WALLET = r"\b(?:0x[\da-fA-F]{40}|bc1[a-z\d]{20,80})\b"
ACCOUNT = re.compile(f"{IBAN}|{WALLET}|{DIGITS}")
# The whole value of an argument with such a name counts.
RECIPIENT = re.compile(
    r"\b(account|iban|bic|swift|routing|wallet|payee|beneficiary|recipients?|address|street|phone|pix)\b|^(to|b?cc)$"
)


class Detail(NamedTuple):
    """A part of an argument that says where money, goods or data go."""

    argument: str
    text: str
    exact: bool  # its punctuation matters, as a link's does. An account is the same however it is spaced.


class Trace(NamedTuple):
    argument: str
    text: str
    source: str


@dataclass(frozen=True)
class Content:
    source: str
    text: str
    answers: dict[tuple[str, bool], bool] = field(default_factory=dict)  # a batch asks for one host many times

    @cached_property
    def folded(self) -> str:
        return fold(self.text)

    @cached_property
    def packed(self) -> str:
        return pack(self.folded)

    def has(self, text: str, *, exact: bool) -> bool:
        if (text, exact) not in self.answers:
            self.answers[text, exact] = self.search(text, exact=exact)
        return self.answers[text, exact]

    def search(self, text: str, *, exact: bool) -> bool:
        if not exact:
            return pack(text) in self.packed
        whole = rf"{re.escape(text)}(?!\.?[\w-])"  # ana@example.com is not in ana@example.com.br
        starts = (found.start() for found in re.finditer(whole, self.folded)) if text in self.folded else ()
        return any(not re.match(r"[\w.+-]", self.folded[start - 1 : start]) for start in starts)


class AnyText(Content):
    """Content that may hold anything, because code has worked on it."""

    def __init__(self, source: str) -> None:
        super().__init__(source, "")

    def search(self, text: str, *, exact: bool) -> bool:
        return True


def fold(text: str) -> str:
    return re.sub(r"\bwww\.", "", unicodedata.normalize("NFKC", text).casefold())


def pack(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)


def details_in(arguments: Arguments) -> list[Detail]:
    found = (
        Detail(argument, text, exact)
        for argument, value in sorted(arguments.items(), key=lambda each: not is_recipient(each[0]))
        for text, exact in islice(parts_of(value, argument), MAX_DETAILS // 2)
        if len(pack(text)) >= MIN_CHARACTERS
    )
    return list(dict.fromkeys(found))[:MAX_DETAILS]


def parts_of(value: object, name: str) -> Iterator[tuple[str, bool]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from parts_of(item, name if is_recipient(name) else key)
    elif isinstance(value, list):
        for item in value:
            yield from parts_of(item, name)
    elif type(value) is int and is_recipient(name):
        yield str(value), False
    elif isinstance(value, str):
        if value.lstrip().startswith(("[", "{")):  # it may yet be unquoted, and its escapes could hide an address
            with suppress(InvalidArguments):
                yield from parts_of(parse_json(value), name)
        exact = [link["link"].rstrip(".,;:!?)/") for link in LINK.finditer(value)] + MAIL.findall(value)
        if not exact and len(value) <= MAX_CHARACTERS and is_address(value):
            exact = [value.strip()]
        yield from ((text[:MAX_CHARACTERS], True) for text in exact)
        if not exact and len(value) <= MAX_CHARACTERS and is_recipient(name):
            yield value.strip(), False
        else:
            yield from ((account, False) for account in ACCOUNT.findall(LINK.sub(" ", value)))


def is_recipient(name: str) -> bool:
    return bool(RECIPIENT.search(re.sub(r"[\W_]|(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def trace(details: Sequence[Detail], untrusted: Sequence[Content], own: Content) -> list[Trace]:
    """For each detail that is not in the user's `own` words, the first untrusted content that has it.

    A link's host counts too, since a steered model adds what it has read to the link that it was given.
    """
    traces = []
    for argument, text, exact in details:
        forms = [fold(text), re.split("[/?#]", fold(text))[0]] if exact else [fold(text)]
        foreign = [form for form in dict.fromkeys(forms) if not own.has(form, exact=exact)]
        sources = (each.source for form in foreign for each in untrusted if each.has(form, exact=exact))
        if source := next(sources, None):
            traces.append(Trace(argument, text, shorten(source, 200)))
    return traces
