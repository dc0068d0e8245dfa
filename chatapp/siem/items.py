"""The record's entries as they leave: the feed gives these items, and the push makes an OCSF event of each."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any, NamedTuple, NotRequired, TypedDict

from django.db.models import Max, QuerySet

from agents.tools.arguments import digest
from chatapp.accounts.models import User
from chatapp.audit import checkpoints
from chatapp.audit.models import Entry
from chatapp.calls.models import ToolCall
from chatapp.review.lists import suggestions
from chatapp.siem import facts
from evidence.entries import leaf_of

AT_ONCE = 100  # an entry can hold a call's arguments


class Item(TypedDict):
    number: int
    at: datetime
    action: str
    actor: str
    subject: str
    subject_name: str
    user: str | None
    user_id: int | None
    conversation: str | None
    erased_by: int | None
    facts: dict[str, Any]
    leaf: str
    content: NotRequired[str]
    result: NotRequired[str]


class End(NamedTuple):
    number: int  # of the record's last entry
    checkpoint: str | None  # there is none for a record whose head has been tampered with


def record_end() -> End:
    """The entries of a broken record still go out: they are then needed most."""
    try:
        return End(*checkpoints.current())
    except checkpoints.Unsealed:
        return End(last_number(), None)


def last_number() -> int:
    return int(Entry.objects.aggregate(last=Max("number", default=0))["last"])


def items_of(entries: QuerySet[Entry], after: int, last: int, *, with_content: bool) -> Iterator[Item]:
    """The entries after `after` and up to `last`, in order.

    Entries are committed in the order of their numbers, so none can turn up behind a cursor.
    """
    tools = suggestions.tools() if after < last else {}
    while found := list(entries.filter(number__gt=after, number__lte=last).order_by("number")[:AT_ONCE]):
        names = dict(User.objects.filter(pk__in={each.owner or 0 for each in found}).values_list("pk", "username"))
        contents = [facts.parsed(each.content) for each in found]
        results = results_of(found, contents) if with_content else {}
        for entry, content in zip(found, contents, strict=True):
            item = item_of(entry, content, names.get(entry.owner or 0), tools)
            if with_content and entry.content:
                item["content"] = entry.content
            if entry.number in results:
                item["result"] = results[entry.number]
            yield item
        after = found[-1].number


def item_of(entry: Entry, content: dict[str, Any], username: str | None, tools: Collection[str]) -> Item:
    subject, name = facts.subject_of(entry.subject)
    return Item(
        number=entry.number,
        at=entry.at,
        action=entry.action,
        actor=entry.actor,
        subject=subject,
        subject_name=name,
        user=username,
        user_id=entry.owner,
        conversation=entry.conversation or None,
        erased_by=entry.erased_by,
        facts=facts.disclosed_facts(entry.action, content, tools),
        leaf=leaf_of(entry).decode(),
    )


def results_of(entries: list[Entry], contents: list[dict[str, Any]]) -> dict[int, str]:
    """The results of the calls that these entries end, by entry.

    The record has only a result's digest, so each comes from its call, and only if it still fits that.
    """
    ends = {
        facts.subject_of(entry.subject)[0].removeprefix("call:"): (entry.number, content["result_digest"])
        for entry, content in zip(entries, contents, strict=True)
        if entry.subject.startswith("call:") and "result_digest" in content
    }
    stored = ToolCall.objects.filter(pk__in=ends.keys() - {""}).order_by().values_list("pk", "result")
    return {ends[str(pk)][0]: result for pk, result in stored if digest(result) == ends[str(pk)][1]}
