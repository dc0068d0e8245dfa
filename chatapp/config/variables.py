"""The names that an export gives to the environment variables for its secrets."""

import hashlib
import json
import re

OPTIONAL = "?"  # after a variable's name: if it is not set, what is stored stays

# The spellings that lose nothing in capitals, so that no two of them give one name.
PLAIN_LABEL = r"[a-z0-9]+(_[a-z0-9]+)*"
PLAIN_HEADER = r"[A-Z][a-z0-9]*(-[A-Z][a-z0-9]*)*"
PLAIN_VARIABLE = r"[A-Z0-9]+(_[A-Z0-9]+)*"


def variable_name(section: str, label: str | None, key: str, part: str = "") -> str:
    """Such as COUNTERSIGN_TOOLS__REFUND__SECRET_HEADERS__AUTHORIZATION. It depends on nothing but its arguments.

    Where capitals and underscores lose something of a name, a digest at the end tells it from its lookalikes.
    """
    words = [each for each in (section, label, key.removesuffix("_env"), part) if each]
    name = "__".join("_".join(re.findall("[A-Za-z0-9]+", each)).upper() or "X" for each in words)
    plain_part = PLAIN_HEADER if "headers" in key else PLAIN_VARIABLE
    if (label and not re.fullmatch(PLAIN_LABEL, label)) or (part and not re.fullmatch(plain_part, part)):
        name += "__" + hashlib.sha256(json.dumps(words).encode()).hexdigest()[:8].upper()
    return f"COUNTERSIGN_{name}"
