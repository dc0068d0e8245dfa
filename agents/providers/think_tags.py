"""Some servers leave a model's reasoning in its text, as a leading <think> block. Gemini calls it <thought>.

Where the chat template opens the block in the prompt, the text has only the closing tag.
"""

import re

from agents.messages import TextDelta, TextWasReasoning

TAGS = {"<think>": "</think>", "<thought>": "</thought>"}
OPEN, CLOSE = "<think>", "</think>"
EITHER_TAG = re.compile(f"({OPEN}|{CLOSE})")
BEFORE_A_MENTION = " \"'(\u2018\u201c"  # as in: it ends with "</think>"

Events = list[TextDelta | TextWasReasoning]


class ThinkTags:
    """Splits streamed text into reasoning and answer, wherever its pieces are cut."""

    def __init__(self) -> None:
        self.state = "start"  # then "thinking" or "unsure", then "closed", then "answer"
        self.held = self.close = ""
        self.may_close_alone = True
        self.last_character, self.backticks = "\n", 0  # of the text that has passed while it was unsure

    def expect_no_lone_tag(self) -> None:
        """Stops looking for a closing tag that has no opening one, for a host that sends the reasoning apart."""
        self.may_close_alone = False

    def feed(self, piece: str) -> Events:
        if self.state == "answer":
            return [TextDelta("text", piece)]
        text, self.held = self.held + piece, ""
        if self.state == "start":
            return self.begin(text)
        if self.state == "thinking":
            return self.think(text)
        if self.state == "unsure":
            return self.watch(text)
        return self.answer(text.lstrip()) if text.strip() else []

    def flush(self) -> Events:
        return [TextDelta("reasoning" if self.state == "thinking" else "text", self.held)]

    def begin(self, text: str) -> Events:
        start = text.lstrip()
        for tag, close in TAGS.items():
            if start.startswith(tag):
                self.state, self.close = "thinking", close
                return self.think(start.removeprefix(tag))
        if any(tag.startswith(start) for tag in TAGS):
            self.held = text
            return []
        if start.startswith(("{", "[")):  # JSON, whose strings can hold anything
            return self.answer(text)
        self.state = "unsure"
        return self.watch(text)

    def think(self, text: str) -> Events:
        thought, closed, rest = text.partition(self.close)
        if closed:
            self.state = "closed"
            return [TextDelta("reasoning", thought), *self.feed(rest)]
        return [TextDelta("reasoning", self.hold_back(text, self.close))]

    def watch(self, text: str) -> Events:
        """Passes the text on as the answer, until a closing tag shows that it was none.

        Only the first tag counts, and not one that the text speaks of: in code, or after a space or a quotation mark.
        """
        if not self.may_close_alone:
            return self.answer(text)
        before, *found = EITHER_TAG.split(text, maxsplit=1)
        if not found:
            before = self.hold_back(before, OPEN, CLOSE)
        self.last_character, self.backticks = before[-1:] or self.last_character, self.backticks + before.count("`")
        if not found:
            return [TextDelta("text", before)]
        if found[0] == OPEN or self.backticks % 2 or self.last_character in BEFORE_A_MENTION:
            return self.answer(text)
        self.state = "closed"
        return [TextDelta("text", before), TextWasReasoning(), *self.feed(found[1])]

    def hold_back(self, text: str, *tags: str) -> str:
        """Keeps an end that may be the start of a tag, and gives the rest."""
        if (at := text.rfind("<")) >= 0 and any(tag.startswith(text[at:]) for tag in tags):
            text, self.held = text[:at], text[at:]
        return text

    def answer(self, text: str) -> Events:
        self.state = "answer"
        return [TextDelta("text", text)]
