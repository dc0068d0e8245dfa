"""Sentences for people, kept untranslated until somebody reads them."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass(init=False, frozen=True)
class Phrase:
    """A gettext message and the values for its `%(name)s` places. `str()` gives it in English.

    A Decimal is an amount, which is written as its reader's language writes numbers.
    """

    template: str
    values: "dict[str, str | int | Decimal | Phrase]"

    def __init__(self, template: str, /, **values: "str | int | Decimal | Phrase") -> None:
        object.__setattr__(self, "template", template)
        object.__setattr__(self, "values", values)

    def __str__(self) -> str:
        return self.template % self.values


def joined(phrases: list[Phrase], between: str = " ") -> Phrase:
    """One phrase that says these in turn. The template has no words, so there is nothing in it to translate."""
    if len(phrases) == 1:
        return phrases[0]
    values = {f"p{index}": phrase for index, phrase in enumerate(phrases)}
    places = between.join(f"%({name})s" for name in values)
    return Phrase(places, **values)


def as_it_is(text: str) -> Phrase:
    """Text that has no translation, such as a name or another program's words."""
    place = "%(text)s"
    return Phrase(place, text=text)


def character_limit(limit: int) -> Phrase:
    """To follow a sentence which says that something is too long."""
    return Phrase("The limit is %(limit)s characters.", limit=limit)


class WordedError(Exception):
    """An expected failure, with a sentence that is fit to show."""

    def __init__(self, phrase: Phrase) -> None:
        super().__init__(str(phrase))
        self.phrase = phrase
