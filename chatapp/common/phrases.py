"""Stores a Phrase as it is, and translates it for whoever reads it."""

import json
from decimal import Decimal
from typing import Any

from django.db import models
from django.utils.formats import number_format
from django.utils.translation import gettext

from agents.wording import Phrase


def say(phrase: Phrase | None) -> str | None:
    if phrase is None:
        return None
    return gettext(phrase.template) % {key: said(each) for key, each in phrase.values.items()}


def said(value: object) -> object:
    if isinstance(value, Decimal):
        return number_format(value, force_grouping=True)
    return say(value) if isinstance(value, Phrase) else value


def to_json(value: Phrase | Decimal) -> object:
    return {"amount": str(value)} if isinstance(value, Decimal) else [value.template, value.values]


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return Phrase(value[0], **{key: from_json(each) for key, each in value[1].items()})
    return Decimal(value["amount"]) if isinstance(value, dict) else value


class PhraseField(models.Field[Phrase | None, Phrase | None]):
    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: Any) -> Phrase | None:
        return None if value is None else from_json(json.loads(value))

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else json.dumps(value, default=to_json)
