"""Ranks tools by how well their names and descriptions match a few words."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from agents.messages import ToolSpec

MAX_QUERY_TERMS = 24
MAX_INDEXED_CHARACTERS = 2000  # of a description, and again of the arguments' names

# How much a word counts, by where a tool has it.
IN_NAME, IN_SUMMARY, IN_DESCRIPTION, IN_ARGUMENTS = 1.0, 0.9, 0.5, 0.3
# How much it counts if it is not the very word that was asked for.
AS_SYNONYM, AS_RELATIVE = 0.7, 0.7

UNSPACED = "\u0e00-\u0eff\u1100-\u11ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Lao, Japanese, Chinese, Korean
WORD = re.compile(rf"(?P<unspaced>[{UNSPACED}]+)|[^\W_{UNSPACED}]+")
CASE_CHANGE = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
FILLERS = frozenset(
    {"a", "an", "and", "are", "as", "at", "be", "by", "for", "from", "i", "if", "in", "into", "is", "it", "its", "of"}
    | {"on", "or", "s", "that", "the", "this", "to", "tool", "tools", "what", "which", "who", "with"}
)
VERBS = (
    "create add new make open post insert submit upload register",
    "delete remove drop erase destroy revoke clear cancel",
    "edit update change modify set patch rename replace close",
    "get read fetch show view retrieve download check list",
    "list search find query lookup browse",
    "start trigger dispatch execute launch",
)
SHORT_FORMS = {"pr": "pull request", "prs": "pull request", "my": "current", "me": "current", "db": "database"}


def words_in(text: str) -> Iterator[str]:
    """The text's words, in lower case and without accents, whatever the case style.

    A script with no spaces gives pairs of letters.
    """
    plain = "".join(each for each in unicodedata.normalize("NFKD", text) if unicodedata.category(each)[0] != "M")
    for found in WORD.finditer(CASE_CHANGE.sub(" ", unicodedata.normalize("NFC", plain)).casefold()):
        if found["unspaced"]:
            yield from (found[0][at : at + 2] for at in range(max(1, len(found[0]) - 1)))
        elif found[0] not in FILLERS:
            yield found[0]


def stem(word: str) -> str:
    """The stem that the English forms of a word share: branch and branches; create, created and creating."""
    word = re.sub(r"(?<=\w\w)ies$", "y", word)
    word = re.sub(r"(?<=\w\w[^su])s$", "", word)
    word = re.sub(r"(?<=\w{3})(ing|ed|e)$", "", word)
    return re.sub(r"(?<=\w\w)([^\W\d])\1$", r"\1", word)


def terms_in(text: str) -> list[str]:
    return list(dict.fromkeys(map(stem, words_in(text))))


SYNONYMS = [terms_in(group) for group in VERBS]


@dataclass(frozen=True)
class Entry:
    """A tool as the search sees it."""

    name: str
    toolset: str
    topics: tuple[tuple[str, str], ...]  # each word of its own name that is no common verb, after its term
    weights: dict[str, float]  # by term
    headlines: tuple[frozenset[str], ...]  # the terms of its own name, and of its description's first sentence


def entry_for(tool: ToolSpec, title: str = "", toolset: str = "") -> Entry:
    description = tool.description[:MAX_INDEXED_CHARACTERS]
    summary = terms_in(re.split(r"\.\s|[\n。]", description.strip(), maxsplit=1)[0])
    arguments = " ".join(tool.parameters.get("properties", {}))[:MAX_INDEXED_CHARACTERS]
    weights = (
        dict.fromkeys(terms_in(arguments), IN_ARGUMENTS)
        | dict.fromkeys(terms_in(description), IN_DESCRIPTION)
        | dict.fromkeys(summary, IN_SUMMARY)
        | dict.fromkeys(terms_in(f"{tool.name} {title} {toolset}"), IN_NAME)
    )
    own_name = {stem(word): word for word in words_in(tool.name.removeprefix(toolset))}
    topics = tuple(each for each in own_name.items() if not any(each[0] in verbs for verbs in SYNONYMS))
    return Entry(tool.name, toolset, topics, weights, (frozenset(own_name), frozenset(summary)))


def search(query: str, entries: Sequence[Entry]) -> list[str]:
    """The names of the tools that match at all, the best first.

    A rare word counts for more than a common one. Of two tools that have the same words of the query, the one that has
    fewer others wins, so "create issue" finds createIssue before createIssueCommentAttachment.
    """
    having = defaultdict[str, list[int]](list)
    for at, entry in enumerate(entries):
        for term in entry.weights:
            having[term].append(at)
    scores, matched = defaultdict[int, float](float), dict[str, float]()
    spelled_out = " ".join(SHORT_FORMS.get(word, word) for word in words_in(query))
    for wanted in terms_in(spelled_out)[:MAX_QUERY_TERMS]:
        best = defaultdict[int, float](float)
        for term, likeness in alike(wanted, having).items():
            matched[term] = max(likeness, matched.get(term, 0))
            for at in having[term]:
                best[at] = max(best[at], likeness * entries[at].weights[term])
        rarity = math.log(1 + len(entries) / (1 + sum(best.values())))
        for at, weight in best.items():
            scores[at] += rarity * weight

    def rank(at: int) -> tuple[float, str]:
        shares = [sum(matched.get(term, 0) for term in line) / max(1, len(line)) for line in entries[at].headlines]
        return -scores[at] * (1 + sum(shares) / 4), entries[at].name

    return [entries[at].name for at in sorted(scores, key=rank)]


def alike(wanted: str, vocabulary: Collection[str]) -> dict[str, float]:
    """The terms that may stand for this one, with how much each counts."""
    found = {term: AS_RELATIVE for term in vocabulary if are_relatives(term, wanted)}
    found |= {term: AS_SYNONYM for group in SYNONYMS if wanted in group for term in group}
    return {term: likeness for term, likeness in (found | {wanted: 1.0}).items() if term in vocabulary}


def are_relatives(one: str, other: str) -> bool:
    """Whether one is short for the other (repo, repository; hook, webhook), or only their endings differ."""
    if one[0] != other[0]:
        return min(len(one), len(other)) >= 4 and (one.endswith(other) or other.endswith(one))
    shorter = min(len(one), len(other))
    shared = next((at for at in range(shorter) if one[at] != other[at]), shorter)
    return shared == shorter >= 3 or shared >= max(5, shorter - 2)
