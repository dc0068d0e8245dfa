from decimal import Decimal
from functools import cached_property
from typing import Any, TypedDict
from uuid import UUID, uuid4

from django.db import models
from django.db.models import Q, QuerySet
from django.utils import timezone

from agents.attachments import Picture
from chatapp.accounts.models import User
from chatapp.audit.chain import About
from chatapp.calls.models import Batch, ToolCall
from chatapp.catalog.models import Assistant, Model, Tool
from chatapp.common.phrases import PhraseField
from chatapp.db.queries import prepared
from chatapp.db.rows import Tracked


class Conversation(Tracked):
    id = models.UUIDField(primary_key=True, default=uuid4)
    user = models.ForeignKey(User, models.PROTECT, db_index=False)
    title = models.CharField(max_length=200, blank=True)
    model = models.ForeignKey(Model, models.SET_NULL, null=True)  # with none, the default
    effort = models.CharField(max_length=10, blank=True)  # with none, the model's default
    all_tools = models.BooleanField(default=True)  # it has each tool that is permitted, and none is picked
    picked_tools = models.ManyToManyField(Tool, related_name="+")
    assistant = models.ForeignKey(Assistant, models.SET_NULL, null=True)
    routine = models.CharField(max_length=100, blank=True)  # the name that it had then, if this is a routine's run
    language = models.CharField(max_length=10, default="en")  # of its user's last turn, and so of its events
    pinned = models.BooleanField(default=False)
    archived = models.BooleanField(default=False)
    was_shared = models.BooleanField(default=False)  # at any time. It spares most conversations a query
    leaf = models.ForeignKey("Message", models.SET_NULL, null=True, related_name="+")
    seq = models.PositiveBigIntegerField(default=0)  # the number of its last stored change
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    updated_at = models.DateTimeField(default=timezone.now)  # of its last turn
    deleted_at = models.DateTimeField(null=True)  # hidden from its user, and kept for reviewers

    # The sums of all its responses, on any branch:
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    reasoning_tokens = models.PositiveBigIntegerField(default=0)
    cached_tokens = models.PositiveBigIntegerField(default=0)
    known_cost = models.DecimalField(max_digits=24, decimal_places=9, default=Decimal(0))
    unknown_costs = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [
            models.Index(fields=["user", "archived", "-pinned", "-updated_at"], name="conversations_of_user"),
            models.Index(fields=["updated_at", "id", "created_at"], name="conversations_by_use"),
        ]

    def __str__(self) -> str:
        return f"conversation:{self.id}"

    @property
    def about(self) -> About:
        return About(self.user_id, str(self.id))

    @property
    def tools(self) -> list[str] | None:
        """The present names of the tools that its user has picked, or None for all that are permitted."""
        return None if self.all_tools else sorted(picked_names(self.id))

    @property
    def is_shared(self) -> bool:
        return self.was_shared and self.shares.exists()

    @property
    def calls(self) -> QuerySet[ToolCall]:
        return ToolCall.objects.filter(conversation_id=self.id)

    def live_turn(self) -> "Turn | None":
        return next(iter(live_turns(self.id)), None) if self.leaf_id else None


@prepared
def picked_names(conversation_id: UUID) -> QuerySet[Any, str]:
    picks = Conversation.picked_tools.through.objects.filter(conversation=conversation_id)
    return picks.values_list("tool__name", flat=True)


@prepared
def live_turns(conversation_id: UUID) -> QuerySet["Turn"]:
    return Turn.objects.filter(conversation=conversation_id, state__in=LIVE)


class TurnState(models.TextChoices):
    RUNNING = "running"
    WAITING = "waiting"
    DONE = "done"
    STOPPED = "stopped"
    FAILED = "failed"
    INTERRUPTED = "interrupted"


LIVE = [TurnState.RUNNING, TurnState.WAITING]


class Turn(Tracked):
    """All that follows from one message, up to the answer."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="turns")
    user = models.ForeignKey(User, models.PROTECT, db_index=False)
    state = models.CharField(max_length=12, choices=TurnState, default=TurnState.RUNNING)
    # The node that gets its response renews this; past it, any node takes over. With open calls, it has none.
    lease_until = models.DateTimeField(null=True)
    routine_id = models.PositiveBigIntegerField(null=True)  # which began it. With none, its user did
    stop_requested = models.BooleanField(default=False)
    rounds = models.PositiveIntegerField(default=0)
    effort = models.CharField(max_length=10, blank=True)
    tool_choice = models.CharField(max_length=10, default="auto")
    named_tool = models.CharField(max_length=200, blank=True)
    named_tool_id = models.PositiveBigIntegerField(null=True)  # finds it after a rename. It may have been deleted
    schema = models.TextField(blank=True)  # that the answer must satisfy
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["conversation"], condition=Q(state__in=LIVE), name="one_live_turn")
        ]
        indexes = [
            models.Index(fields=["state", "user"], name="turns_by_state"),
            models.Index(fields=["user", "created_at"], name="turns_of_user"),
        ]

    def __str__(self) -> str:
        return f"{self.conversation_id} {self.state}"


class Version(models.Model):
    """A part of a request that many share, as JSON under its own digest."""

    digest = models.CharField(max_length=64, primary_key=True)
    text = models.TextField()

    def __str__(self) -> str:
        return self.digest


class Lookup(TypedDict):
    """A model's call of the tool that finds and loads others, with what it was told."""

    position: int  # among all the calls of its response
    id: str
    name: str
    arguments: str
    result: str
    failed: bool


class Message(Tracked):
    """A user's message, or one response of a model."""

    class Role(models.TextChoices):
        USER = "user"
        ASSISTANT = "assistant"

    class Status(models.TextChoices):
        STREAMING = "streaming"
        DONE = "done"
        REJECTED = "rejected"  # not what the user demanded, so the model was asked again
        STOPPED = "stopped"
        FAILED = "failed"

    id = models.UUIDField(primary_key=True, default=uuid4)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages", db_index=False)
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="messages")
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    depth = models.PositiveIntegerField()
    role = models.CharField(max_length=10, choices=Role)
    status = models.CharField(max_length=10, choices=Status, default=Status.DONE)
    client_key = models.CharField(max_length=64, blank=True)  # a digest of the sender's client_id
    untrusted_source = models.CharField(max_length=200, blank=True)  # the first untrusted result or file up to here
    files = models.ManyToManyField("File", related_name="messages")
    has_files = models.BooleanField(default=False)  # spares most messages a query
    rating = models.SmallIntegerField(default=0)  # its user's thumb: 1 up, -1 down
    comment = models.TextField(blank=True)
    rated_at = models.DateTimeField(null=True)
    chosen_at = models.DateTimeField(null=True)  # when its user last switched to the branch that it ends
    news = models.TextField(blank=True)  # what the model was told just before this response
    lookups = models.JSONField(null=True)  # a list of Lookup
    loaded_tools = models.JSONField(null=True)  # ids of those loaded on demand so far: see turns/prompting/offers.py
    created_at = models.DateTimeField(default=timezone.now)

    # Its calls. A batch has its reply's id, so nothing looks a message up by this.
    batch = models.ForeignKey(
        Batch, models.DO_NOTHING, null=True, db_index=False, db_constraint=False, related_name="+"
    )
    model = models.CharField(max_length=200, blank=True)
    effort = models.CharField(max_length=10, blank=True)
    issuer = models.CharField(max_length=16, blank=True)  # this, the next two and `sealed`: see agents.messages.Message
    prefix = models.CharField(max_length=64, blank=True)
    correction = models.TextField(blank=True)
    context_start = models.PositiveIntegerField(default=0)  # the depth from which the model was sent the branch
    trim = models.JSONField(null=True)  # an agents.prompting.trimming.Trim, on the response for which it was made
    # With the branch, these three give the request again: see turns/prompting/requests.py.
    setup = models.ForeignKey(Version, models.PROTECT, null=True, related_name="+")
    offer = models.ForeignKey(Version, models.PROTECT, null=True, related_name="+")
    sent_from = models.PositiveIntegerField(default=0)
    too_long = models.CharField(max_length=10, blank=True)  # what the provider refused: "history" or "question"
    cut_off = models.BooleanField(default=False)
    is_json = models.BooleanField(default=False)
    frame = models.PositiveIntegerField(default=0)  # while it streams, the last delta that its text includes
    reasoning_ms = models.PositiveIntegerField(null=True)
    input_tokens = models.PositiveIntegerField(null=True)
    output_tokens = models.PositiveIntegerField(default=0)
    reasoning_tokens = models.PositiveIntegerField(default=0)
    cached_tokens = models.PositiveIntegerField(default=0)
    cost = models.DecimalField(max_digits=24, decimal_places=9, null=True)  # dollars; with none, it is not known
    first_token_ms = models.PositiveIntegerField(null=True)
    duration_ms = models.PositiveIntegerField(null=True)
    notice = PhraseField(null=True)
    error = PhraseField(null=True)
    error_detail = models.TextField(blank=True)  # the provider's own words

    reasoning = models.TextField(blank=True)
    text = models.TextField(blank=True)
    sealed = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["conversation", "depth"], name="messages_by_depth"),
            models.Index(fields=["model", "conversation"], name="messages_by_model"),
            models.Index(fields=["rating", "conversation", "rated_at"], name="messages_by_rating"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["conversation", "client_key"], condition=~Q(client_key=""), name="message_sent_once"
            )
        ]

    def __str__(self) -> str:
        return f"{self.role} {self.id}"

    @cached_property
    def calls(self) -> list[ToolCall]:
        return list(ToolCall.objects.filter(batch=self.batch_id)) if self.batch_id else []


class File(models.Model):
    """An attachment, or what a call has left. An attachment is its uploader's alone until it is sent.

    From then on it belongs to that one conversation, as a call's file does from the start.
    """

    class Kind(models.TextChoices):
        ATTACHMENT = "attachment"
        RESULT = "result"  # that was too long for the model
        OUTPUT = "output"  # a file that a tool returned, or code saved
        CHART = "chart"

    id = models.UUIDField(primary_key=True, default=uuid4)
    user = models.ForeignKey(User, models.PROTECT)
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="files")
    call = models.ForeignKey(ToolCall, models.CASCADE, null=True, related_name="+")
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.ATTACHMENT)
    name = models.CharField(max_length=255)
    size = models.PositiveIntegerField()
    media_type = models.CharField(max_length=20, blank=True)  # of `picture`; with none, the model gets `text`
    created_at = models.DateTimeField(default=timezone.now)
    picture_count = models.PositiveSmallIntegerField(default=0)  # of its FilePictures
    left_out = PhraseField(null=True)  # what its reading lost, a sentence on each line
    is_large = models.BooleanField(default=False)  # its text is searched, and not sent whole
    digest = models.CharField(max_length=64, blank=True)  # of an attachment: see fingerprints.py
    text = models.TextField(blank=True)
    picture = models.BinaryField(default=b"")
    data = models.BinaryField()  # as it was uploaded; of a large file only the start, and its `parts` have the rest

    unsaved_pictures: tuple[Picture, ...] = ()

    class Meta:
        ordering = ["created_at", "id"]

    def __str__(self) -> str:
        return f"file:{self.id}"

    @property
    def pictures(self) -> tuple[Picture, ...]:
        """The pictures that a model gets beside the file.

        A new file takes them with the rest of its Content, for `store` to save.
        """
        rows = self.picture_rows.all() if self.picture_count else []
        return tuple(Picture(row.label, bytes(row.data), row.media_type) for row in rows)

    @pictures.setter
    def pictures(self, pictures: tuple[Picture, ...]) -> None:
        self.unsaved_pictures, self.picture_count = pictures, len(pictures)
