"""The tool with which a model finds and loads others, when there are too many to send.

All that it tells the model is made of names. A description, which somebody else wrote, reaches the model only as a part
of a loaded tool, just as it does when all tools are sent.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from agents.messages import ToolSpec
from agents.text import shorten
from agents.tools.arguments import parse_arguments
from agents.tools.finding.search import Entry, search
from agents.tools.schemas.unquoting import unquoted
from agents.tools.schemas.validation import validate

NAME = "find_tools"
LOADED_BY_SEARCH = 5
LOADED_BY_NAME = 10
ALSO_NAMED = 15  # further matches, which cost a few tokens each
MAX_QUERY_CHARACTERS = 300
MAX_OVERVIEW_CHARACTERS = 3000
MAX_NAMED_IN_OVERVIEW = 12  # a larger toolset is described by its commonest words
MAX_TOPICS = 60

PURPOSE = (
    "Finds and loads tools. You have {count} tools, but are sent only those that are loaded, so look here before you "
    "say that something cannot be done. Give `query`, a few words for one action and its object, in the language of "
    "the words below: the best matches are loaded, and you can call them in your next response. Or give exact `names`. "
    "This runs nothing and needs no approval. There are:\n"
)
PARAMETERS = {
    "type": "object",
    "properties": {
        "query": {"type": "string", "maxLength": MAX_QUERY_CHARACTERS, "description": "Such as: list open orders"},
        "names": {"type": "array", "items": {"type": "string", "maxLength": 200}, "maxItems": LOADED_BY_NAME},
    },
}


@dataclass(frozen=True)
class Found:
    query: str
    best: list[str]  # to load, the most wanted first
    others: list[str]
    unknown: list[str]  # that were asked for by name


def free_name(taken: Collection[str]) -> str:
    return next(name for number in count(1) if (name := NAME if number == 1 else f"{NAME}_{number}") not in taken)


def spec(name: str, entries: Sequence[Entry]) -> ToolSpec:
    """The finder's definition, as the model is sent it. It does not depend on what is loaded."""
    return ToolSpec(name, PURPOSE.format(count=len(entries)) + overview(entries), PARAMETERS)


def overview(entries: Sequence[Entry]) -> str:
    """A line for each toolset. The short ones leave their share of the room to the others."""
    toolsets = defaultdict[str, list[Entry]](list)
    for entry in entries:
        toolsets[entry.toolset].append(entry)
    lines, room = list[str](), MAX_OVERVIEW_CHARACTERS
    for line in sorted((toolset_line(*each) for each in toolsets.items()), key=len):
        share = max(room // (len(toolsets) - len(lines)) - 1, line.index(": ") + 3)
        lines.append(shorten(line, share))
        room -= len(lines[-1]) + 1
    return shorten("\n".join(sorted(lines)), MAX_OVERVIEW_CHARACTERS)


def toolset_line(toolset: str, entries: list[Entry]) -> str:
    heading = f"- {toolset or 'others'} ({len(entries)}): "
    if len(entries) <= MAX_NAMED_IN_OVERVIEW:
        return heading + ", ".join(entry.name for entry in entries)
    spellings = dict[str, str]()
    counts = Counter(spellings.setdefault(*topic) for entry in entries for topic in entry.topics)
    return heading + "about " + ", ".join(word for word, _count in counts.most_common(MAX_TOPICS))


def find(raw_arguments: str, entries: Sequence[Entry], real_names: Mapping[str, str]) -> Found:
    """Answers a call. `real_names` has each name that the model may use for a tool. Raises InvalidArguments."""
    arguments = {key: value for key, value in parse_arguments(raw_arguments).items() if value is not None}
    validate(arguments := unquoted(arguments, PARAMETERS), PARAMETERS)
    query, names = arguments.get("query", ""), arguments.get("names", [])
    unknown = [name for name in names if name not in real_names]
    # In a query, a plain word is only a word, even if a tool has it for a name.
    in_query = [word for word in re.split(r"[\s,]+", query) if not (word.isalpha() and word.islower())]
    named = list(dict.fromkeys(real_names[name] for name in [*names, query, *in_query] if name in real_names))
    words = query.strip() or " ".join(unknown)[:MAX_QUERY_CHARACTERS]  # a guessed name is often nearly right
    matches = [name for name in search(words, entries) if name not in named]
    taken = 0 if query in real_names else LOADED_BY_SEARCH
    best = [*named, *matches[:taken]][:LOADED_BY_NAME]
    return Found(words, best, [name for name in [*named, *matches] if name not in best][:ALSO_NAMED], unknown)
