"""The terms of a passage and of a query: English and Portuguese stems, and Chinese and the like in ones and twos."""

import re
from collections import Counter
from functools import lru_cache

from Stemmer import Stemmer

from chatapp.conversations.words import FOLDING, MAX_WORD_CHARACTERS, RUN, pairs

MAX_QUERY_WORDS = 40
SHORT_RUN = 3  # characters without spaces, which may be an abbreviation, and so are also looked for one by one

# Words that say little. They tell a passage's language, and a query does without them.
ENGLISH = frozenset(
    """a about after all also am an and any are as at be been before being between both but by can could did do does
    doing during each for from had has have having he her here him his how i if in into is it its may me might more
    most much must my no nor not of on only or other our over s shall she should so some such t than that the their
    them then there these they this those through to under until up us very was we were what when where which while
    who whom why will with would you your""".split()  # noqa: SIM905
)
PORTUGUESE = frozenset(
    """a ao aos as ate com como da das de dela dele do dos e ela elas ele eles em entre essa esse esta estao este eu foi
    ha isso isto ja lhe mais mas me meu minha muito na nao nas no nos nossa nosso num numa o onde os ou para pela pelo
    pode por posso quais qual quando quanto quantos que quem sao se sem ser sera seu seus sobre sua suas tambem tem um
    uma voce""".split()  # noqa: SIM905
)
# The stemmer knows these endings only with their accents, which people often leave out, and folding always does.
ACCENTED = {"coes": "ção", "cao": "ção", "oes": "ão", "ao": "ão", "aveis": "ável", "avel": "ável"}
ACCENTED |= {"iveis": "ível", "ivel": "ível", "encias": "ência", "encia": "ência", "ns": "m"}
ENDING = re.compile(rf"(?<=\w\w)(?:{'|'.join(ACCENTED)})$")
PORTUGUESE_MARK = "·"  # keeps its stems apart from the English ones


@lru_cache(maxsize=100_000)
def stem(word: str, is_portuguese: bool) -> str:
    """The stem of a folded word. Numbers, codes and other scripts stay as they are."""
    if not (word.isascii() and word.isalpha()):
        return word
    if not is_portuguese:
        return str(Stemmer("english", 0).stemWord(word))  # a stemmer must not be shared by threads
    accented = ENDING.sub(lambda ending: ACCENTED[ending[0]], word)
    return PORTUGUESE_MARK + str(Stemmer("portuguese", 0).stemWord(accented)).translate(FOLDING)


def count_terms(text: str) -> Counter[str]:
    terms, words = Counter[str](), Counter[str]()
    for (unspaced, word), times in Counter(RUN.findall(text.translate(FOLDING))).items():
        if word:
            words[word[:MAX_WORD_CHARACTERS]] += times
        for term in (*unspaced, *pairs(unspaced)):
            terms[term] += times
    english, portuguese = (sum(words[word] for word in common & words.keys()) for common in (ENGLISH, PORTUGUESE))
    for word, times in words.items():
        terms[stem(word, portuguese > english)] += times
    return terms


def query_terms(query: str) -> list[frozenset[str]]:
    """For each word that counts, the terms that stand for it: its stem in each language.

    A common word counts only if there is no other, or if it is in capitals as "IT" is.
    """
    capitals = set() if query.isupper() else {word.lower() for word in re.findall(r"\b[A-Z]{2,}\b", query)}
    words: list[str] = []
    for unspaced, word in RUN.findall(query.translate(FOLDING)):
        singles = unspaced if len(unspaced) <= SHORT_RUN else ""
        words += [word[:MAX_WORD_CHARACTERS]] if word else [*pairs(unspaced), *singles]
    telling = [word for word in words if word in capitals or not (word in ENGLISH or word in PORTUGUESE)]
    stems = (frozenset({stem(word, False), stem(word, True)}) for word in telling or words)
    return list(dict.fromkeys(stems))[:MAX_QUERY_WORDS]
