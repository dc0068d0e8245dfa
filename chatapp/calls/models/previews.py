import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import models

from agents.previews import value_of
from agents.tools.arguments import digest
from agents.wording import Phrase
from chatapp.common.phrases import from_json, to_json


@dataclass(frozen=True)
class Preview:
    """What a call's card shows of its effect."""

    key: str = ""  # a digest of its subject's `preview_key`, and of the fields to show
    status: str = ""  # that call's, or needs_approval or too_large
    result: str = ""  # the shown fields
    notice: Phrase | None = None  # why there are none
    earlier: str | None = None  # the result that it has replaced
    revision: int = 0  # how often it has changed, so that no approval of an earlier one comes back to life

    @cached_property
    def value(self) -> Any:
        """The result as rules read it, or None unless the preview succeeded."""
        return value_of(self.result) if self.status == "succeeded" else None

    @cached_property
    def content(self) -> str:
        """A digest that is the same for two previews which show the same."""
        return digest([self.key, self.status, self.value])

    @cached_property
    def digest(self) -> str:
        return digest([self.content, self.revision])


class PreviewField(models.Field[Preview | None, Preview | None]):
    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: Any) -> Preview | None:
        return None if value is None else Preview(*map(from_json, json.loads(value)))

    def get_prep_value(self, value: Any) -> str | None:
        if value is None:
            return None
        parts = [value.key, value.status, value.result, value.notice, value.earlier, value.revision]
        return json.dumps(parts, default=to_json)
