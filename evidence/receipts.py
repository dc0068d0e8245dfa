"""Verifies the receipt of one tool call, and says what it proves."""

import json
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple

from agents.tools.arguments import digest
from agents.wording import Phrase, as_it_is, joined
from evidence.entries import Content, read_content
from evidence.errors import MALFORMED, Unproven
from evidence.notes import Checkpoint, VerifierKey
from evidence.passkeys import DECIDED, ENROLLED, SignedStatement
from evidence.tree import is_included

MAX_RECEIPT_BYTES = 256 * 2**20


class Step(NamedTuple):
    """An entry that is proven to be in the record."""

    number: int
    at: str
    action: str
    owner: int | None
    content: Content


def verify(data: bytes, key: VerifierKey) -> list[Phrase]:
    """Gives the call's story, a line each, in which all is proven. Raises Unproven."""
    try:
        return list(Receipt(json.loads(data), key).story())
    except MALFORMED:
        raise Unproven(Phrase("This is not a receipt, or it is damaged.")) from None


class Receipt:
    def __init__(self, given: dict[str, Any], key: VerifierKey) -> None:
        self.given, self.subject = given, f"call:{given['call']}"
        self.checkpoint = key.checkpoint(given["checkpoint"])
        self.steps = [proven(each, self.checkpoint) for each in given["entries"]]
        listed = [self.subject, *(str(step.number) for step in self.steps)]
        if key.attested(given["listing"], "receipt", self.checkpoint) != listed or any(
            step.content.subject != self.subject for step in self.steps
        ):
            raise Unproven(Phrase("Its entries are not those that were signed for this call."))
        enrolments = (proven(each, self.checkpoint) for each in given["passkeys"])
        self.enrolments = {each.content.facts["public_key"]: each for each in enrolments if each.action == ENROLLED}
        if given["assertions"].keys() - {step.content.facts.get("assertion") for step in self.steps}:
            raise Unproven(Phrase("It has a passkey's signature that no entry cites."))
        if given["arguments"] != last_arguments(step.content.facts for step in self.steps):
            raise Unproven(Phrase("Its arguments are not those that were recorded."))
        self.arguments = {}  # by digest
        for text in (step.content.facts.get("arguments", "") for step in self.steps):
            with suppress(*MALFORMED):  # a model may have written anything
                value = json.loads(text)
                self.arguments[digest(value)] = value
        results = [step.content.facts["result_digest"] for step in self.steps if "result_digest" in step.content.facts]
        if results[-1:] != ([] if given["result"] is None else [digest(given["result"])]):
            raise Unproven(Phrase("Its result is not the one that was recorded."))

    def story(self) -> Iterator[Phrase]:
        asked, call = self.steps[0].content.facts, printable(self.given["call"])
        yield Phrase("Call %(call)s of the tool %(tool)s", call=call, tool=printable(asked["tool"]))
        yield Phrase("Asked for by: %(user)s", user=printable(asked["user"]))
        for step in self.steps:
            yield as_it_is(printable(f"{step.number}  {step.at}  {step.action}  {step.content.actor}"))
            yield from (joined([as_it_is("   "), line]) for line in self.details(step))
        if self.given["result"] is None:
            yield Phrase("It had not ended when the record had %(size)s entries.", size=self.checkpoint.size)
        else:
            yield Phrase("Result: %(text)s", text=printable(self.given["result"]))

    def details(self, step: Step) -> Iterator[Phrase]:
        facts = step.content.facts
        if "arguments" in facts:
            yield Phrase("Arguments: %(text)s", text=printable(facts["arguments"]))
        if step.action != DECIDED:
            return
        user = printable(step.content.actor)
        if facts["approved"]:
            yield Phrase("Approved by: %(user)s", user=user)
        else:
            yield Phrase("Denied by: %(user)s", user=user)
        if facts["group"]:
            yield Phrase("For the group: %(group)s", group=printable(facts["group"]))
        if "on_behalf_of" in facts:
            yield Phrase("In place of: %(user)s", user=printable(facts["on_behalf_of"]))
        if facts["comment"]:
            yield Phrase("Comment: %(text)s", text=printable(facts["comment"]))
        if "assertion" in facts:
            yield self.passkey(step)
        yield from self.shown(step)

    def passkey(self, step: Step) -> Phrase:
        if not (assertion := self.given["assertions"].get(step.content.facts["assertion"])):
            return Phrase("With a passkey, whose signature is not in this receipt and was not checked.")
        statement = SignedStatement.read(step.number, json.dumps(assertion).encode())
        enrolment = self.enrolments.get(statement.public_key)
        statement.check(step.number, step.content, enrolment.owner if enrolment else None)
        if not enrolment:
            return Phrase("With a passkey, whose signature is good. Its enrolment is not in this receipt.")
        # A decision has its maker's name and no id, and names can change. So the reader is given both names.
        return Phrase(
            "With a passkey, whose signature is good. Entry %(number)s enrolled it for %(user)s, at %(time)s.",
            number=enrolment.number,
            user=printable(enrolment.content.subject.partition(" ")[2]),
            time=printable(enrolment.at),
        )

    def shown(self, step: Step) -> Iterator[Phrase]:
        """What the decision was about. Its parts must make up the digest that was approved, or signed."""
        if not (shown := step.content.facts.get("shown")):
            yield Phrase("Of what was shown, the record has only a digest.")
            return
        parts = [shown["arguments_digest"], shown["definition_digest"]]
        if preview := shown["preview"]:
            parts.append(digest([digest(json.loads(preview)), shown["revision"]]))
        if digest(parts) != step.content.facts["digest"]:
            raise Unproven(Phrase("Entry %(number)s decides something other than what was shown.", number=step.number))
        yield Phrase("Arguments shown: %(text)s", text=printable(self.arguments.get(parts[0], f"SHA-256 {parts[0]}")))
        yield Phrase("Definition: %(text)s", text=printable(shown["definition"] or f"SHA-256 {parts[1]}"))
        if preview:
            _key, status, value = json.loads(preview)
            yield Phrase("Preview shown: %(text)s", text=printable(value if status == "succeeded" else f"({status})"))


def last_arguments(facts_of_entries: Iterable[dict[str, Any]]) -> str:
    """A call's first entry has its arguments, and so has each edit's."""
    return str([facts["arguments"] for facts in facts_of_entries if "arguments" in facts][-1])


def proven(given: dict[str, Any], checkpoint: Checkpoint) -> Step:
    leaf, content, proof = given["leaf"].encode(), given["content"].encode(), list(map(b64decode, given["proof"]))
    fields = json.loads(leaf)
    number = int(fields["number"])
    is_in_tree = is_included(leaf, number, proof, checkpoint.size, checkpoint.root)
    if not is_in_tree or sha256(content).hexdigest() != fields["digest"]:
        raise Unproven(Phrase("Entry %(number)s was altered.", number=number))
    return Step(number, fields["at"], fields["action"], fields["owner"], read_content(content))


def printable(value: object) -> str:
    """The value as text on one line, with nothing that a terminal would obey."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
