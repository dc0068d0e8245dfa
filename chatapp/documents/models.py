from decimal import Decimal

from django.db import models
from django.utils import timezone

from chatapp.catalog.models import Toolset
from chatapp.common.phrases import PhraseField
from chatapp.conversations.models import Conversation, File


class Collection(models.Model):
    """The documents that are ranked together: a toolset's, or a conversation's attachments.

    One whose toolset has been deleted is emptied in the background, since that can take many transactions.
    """

    toolset = models.OneToOneField(Toolset, models.SET_NULL, null=True)
    conversation = models.OneToOneField(Conversation, models.CASCADE, null=True, related_name="+")
    due_at = models.DateTimeField(null=True, db_index=True)  # a conversation's is indexed by its calls instead
    lease_until = models.DateTimeField(null=True, db_index=True)  # while a node works on it
    scanned_at = models.DateTimeField(null=True)
    fault = PhraseField(null=True)  # of its folder
    embedding_fault = PhraseField(null=True)
    embedding_tokens = models.PositiveBigIntegerField(default=0)  # that indexing has used, and their cost
    embedding_cost = models.DecimalField(max_digits=24, decimal_places=9, default=Decimal(0))

    def __str__(self) -> str:
        return f"collection:{self.pk}"

    @property
    def is_due(self) -> bool:
        """Whether a node is working on it, or is about to."""
        return bool(self.lease_until or (self.due_at and self.due_at <= timezone.now()))


class State(models.TextChoices):
    STORING = "storing"  # its bytes are being written
    WAITING = "waiting"  # to be indexed, or for the rest of that
    READY = "ready"
    FAILED = "failed"
    REMOVED = "removed"  # nobody sees it, and its rows are being deleted


LISTED = [State.WAITING, State.READY, State.FAILED]


class Document(models.Model):
    """One version of a file. A newer one with the same name takes its place once that has been indexed."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="documents", db_index=False)
    file = models.OneToOneField(File, models.CASCADE, null=True, related_name="+")  # if it is an attachment
    name = models.TextField()  # in a folder, its path from there
    key = models.CharField(max_length=10)  # stands for the name in links
    digest = models.CharField(max_length=64, blank=True)  # of its bytes
    stamp = models.CharField(max_length=80, blank=True)  # its size and times in the folder, which spare reading it
    size = models.PositiveBigIntegerField(default=0)
    state = models.CharField(max_length=10, choices=State)
    fault = PhraseField(null=True)
    left_out = PhraseField(null=True)  # what its reading lost, a sentence on each line
    created_at = models.DateTimeField(default=timezone.now)

    page_count = models.PositiveIntegerField(default=0)
    pages_indexed = models.PositiveIntegerField(default=0)
    passage_count = models.PositiveIntegerField(default=0)
    embedded_by = models.CharField(max_length=16, blank=True)  # the model's issuer
    embedded_count = models.PositiveIntegerField(default=0)
    embedded_until = models.PositiveBigIntegerField(default=0)  # the id of the last of those passages

    class Meta:
        indexes = [
            models.Index(fields=["collection", "key"], name="documents_by_key"),
            models.Index(fields=["collection", "state"], name="documents_by_state"),
        ]

    def __str__(self) -> str:
        return f"document:{self.pk}"


class Part(models.Model):
    """A piece of a document's original. An attachment's is in its file."""

    document = models.ForeignKey(Document, models.CASCADE, related_name="parts", db_index=False)
    number = models.PositiveSmallIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["document", "number"], name="part_of_document")]

    def __str__(self) -> str:
        return f"{self.document} {self.number}"


class Page(models.Model):
    document = models.ForeignKey(Document, models.CASCADE, related_name="pages", db_index=False)
    number = models.PositiveIntegerField()  # from 1
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["document", "number"], name="page_of_document")]

    def __str__(self) -> str:
        return f"{self.document} {self.number}"


class Passage(models.Model):
    """A stretch of a page, which is what a search finds.

    On SQLite, triggers feed the full-text index. A migration that rebuilds this table must make them again.
    """

    document = models.ForeignKey(Document, models.CASCADE, related_name="passages")
    page = models.PositiveIntegerField()
    number = models.PositiveIntegerField()  # in its page, from 1: see `cutting.passages_of`
    tokens = models.TextField()  # for the index: see `search/words.py`

    def __str__(self) -> str:
        return f"{self.document} {self.page} {self.number}"


class VectorBlock(models.Model):
    """The embeddings of some of a document's passages, a byte for each dimension."""

    document = models.ForeignKey(Document, models.CASCADE, related_name="vector_blocks")
    passage_ids = models.JSONField()
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"{self.document} {self.pk}"
