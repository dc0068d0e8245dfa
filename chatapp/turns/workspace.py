"""What a call's code can read: the attachments, files and results of its branch."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from uuid import UUID

from django.db.models import QuerySet

from agents import attachments
from agents.provenance import AnyText
from agents.text import is_utf8
from agents.tools.base import Input, Proposal
from agents.tools.results import tells_of_loss
from agents.tools.workspace import Loaded, Unavailable
from agents.wording import Phrase
from chatapp.audit.versions import current_config
from chatapp.calls.display.arguments import source_name
from chatapp.calls.intake import no_such_file
from chatapp.calls.models import CallStatus, ToolCall
from chatapp.conversations.branches import path_to
from chatapp.conversations.display.snapshots import with_configuration
from chatapp.conversations.models import File, Message
from chatapp.conversations.storage import files
from chatapp.db.threads import in_thread
from chatapp.turns.provenance import traces_for
from chatapp.turns.steps import system_prompt


@dataclass
class BranchOfCall:
    """It ends above the reply that made the call. That reply's other calls run beside it, in no fixed order."""

    call_id: str
    untrusted_inputs: list[str] = field(default_factory=list)

    @cached_property
    def call(self) -> ToolCall:
        return ToolCall.objects.only("batch", "position", "parent").get(pk=self.call_id)

    @cached_property
    def reply(self) -> Message | None:
        return Message.objects.filter(pk=self.call.batch_id).select_related("conversation").first()

    @cached_property
    def earlier_ids(self) -> list[UUID]:
        """The ids of the messages above the reply, which are those of their batches too."""
        return path_to(self.reply)[:-1] if self.reply else []

    @cached_property
    def file_ids(self) -> dict[str, UUID]:
        return files.by_name(self.earlier_ids)

    async def load(self, source: str | int, *, as_text: bool) -> Loaded:
        loaded, is_text = await in_thread(self.find, source, as_text=as_text)
        return await asyncio.to_thread(as_text_file, loaded) if as_text and not is_text else loaded

    def find(self, source: str | int, *, as_text: bool) -> tuple[Loaded, bool]:
        """Loads a file by its name or a result by its index, and says whether that is known to be its text."""
        note = ""
        if isinstance(source, str):
            file = self.file_named(source)
            if (earlier := files.earlier_name(source, 1)) in self.file_ids:
                note = f'Several files are named "{source}", and the last was read. The one before is "{earlier}".'
        elif whole := (call := self.result_at(source)).whole_result:
            file = File.objects.defer("text").get(pk=whole["id"])
        else:
            name = source_name(call.title, call.arguments)
            self.untrusted_inputs += [] if call.trusted else [name]
            return Loaded(Input(name, None), call.result.encode()), True
        origin = Input(source if isinstance(source, str) else file.name, str(file.id))
        if not (file.call_id and ToolCall.objects.filter(pk=file.call_id, trusted=True).exists()):
            self.untrusted_inputs.append(file.name)
        if as_text and file.text:
            return Loaded(origin, file.text.encode(), note), True
        return Loaded(origin, files.bytes_of(file), note), file.kind == File.Kind.RESULT

    def file_named(self, name: str) -> File:
        if file_id := self.file_ids.get(name):
            return File.objects.defer("text").get(pk=file_id)
        raise Unavailable(no_such_file(name, self.file_ids))

    def results(self) -> QuerySet[ToolCall]:
        return ToolCall.objects.filter(batch__in=self.earlier_ids, status=CallStatus.SUCCEEDED)

    def result_at(self, index: int) -> ToolCall:
        if index < 0 and ToolCall.objects.filter(batch=self.call.batch_id, position__lt=self.call.position).exists():
            raise Unavailable(
                Phrase("The calls made together with this one have no results yet. Run the code again, by itself.")
            )
        depths = {batch_id: depth for depth, batch_id in enumerate(self.earlier_ids)}
        rows = sorted(self.results().values_list("batch", "position", "pk"), key=lambda row: (depths[row[0]], row[1]))
        if not -len(rows) <= index < len(rows):
            raise Unavailable(Phrase("There is no such result. Successful calls so far: %(count)s.", count=len(rows)))
        call = ToolCall.objects.get(pk=rows[index][2])
        if call.notice and tells_of_loss(call.notice) and not call.whole_result:  # figures from a part would be wrong
            raise Unavailable(Phrase("That result was not kept whole. %(why)s", why=call.notice))
        return call

    async def traced(self, proposals: Sequence[Proposal]) -> Sequence[Proposal]:
        return await in_thread(self.with_traces, proposals)

    def with_traces(self, proposals: Sequence[Proposal]) -> Sequence[Proposal]:
        """Code can reshape what it reads. So whatever is not in the user's own words is put down to its inputs."""
        if not self.reply:
            return proposals
        config, names = current_config(), ", ".join(dict.fromkeys(self.untrusted_inputs))
        prompt = system_prompt(config, with_configuration(self.reply.conversation, config))
        found = traces_for(
            self.reply, [each.arguments for each in proposals], prompt, AnyText(names) if names else None
        )
        return [replace(each, traces=traces) for each, traces in zip(proposals, found, strict=True)]


def as_text_file(file: Loaded) -> Loaded:
    """Extracts the text of a file that has none stored, such as one that code has saved."""
    if is_utf8(file.data):
        return replace(file, data=file.data.removeprefix("\ufeff".encode()))
    if not (text := attachments.read(file.origin.name, file.data).text):
        raise Unavailable(Phrase("“%(name)s” has no text.", name=file.origin.name))
    return replace(file, data=text.encode())
