"""What makes a model less likely to pick a tool, or to call it well."""

import re

from agents.messages import ToolSpec
from agents.wording import Phrase

FEW_WORDS = 5
LONG_NAME = 64
LONG_DESCRIPTION = 1500


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower())


def hints(spec: ToolSpec) -> list[Phrase]:
    parts = spec.parameters.get("properties", {}).items()
    bare = [name for name, part in parts if isinstance(part, dict) and not part.keys() & {"description", "enum"}]
    found = [
        (len(words(spec.name)) < 2, Phrase("The name is one word. A verb and a noun say more, as in refund_order.")),
        (len(spec.name) > LONG_NAME, Phrase("The name is too long for some providers, which get it shortened.")),
        (
            len(set(words(spec.description)) - set(words(spec.name))) < FEW_WORDS,
            Phrase("The description adds little to the name. Say what the tool gives back, and when to use it."),
        ),
        (len(spec.description) > LONG_DESCRIPTION, Phrase("The description is long, and is sent with every request.")),
        (bare, Phrase("These arguments have no description: %(names)s.", names=", ".join(bare))),
    ]
    return [hint for applies, hint in found if applies]
