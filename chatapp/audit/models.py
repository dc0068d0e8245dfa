from django.db import models

from chatapp.db.rows import Tracked


class Entry(models.Model):
    """Nothing refers to an entry and it refers to nothing, so no deletion can cascade into the record."""

    number = models.PositiveBigIntegerField(primary_key=True)
    at = models.DateTimeField(db_index=True)
    action = models.CharField(max_length=60)
    owner = models.PositiveBigIntegerField(null=True)  # the id of the user whose data it is
    conversation = models.CharField(max_length=36, blank=True, db_index=True)
    # These three are the content, which can be erased:
    actor = models.TextField()
    subject = models.CharField(max_length=250, db_index=True)
    content = models.TextField()  # JSON, kept as the text that was digested
    salt = models.CharField(max_length=64)  # once the content is erased, a seal that says it was done here
    erased_by = models.PositiveBigIntegerField(null=True)  # the entry that records that
    digest = models.CharField(max_length=64)  # of the salt and the content
    # The hashes, in hex, of its leaf and of each subtree that ends with it. There are two on average.
    nodes = models.TextField()

    class Meta:
        indexes = [
            models.Index(fields=[name, "at"], name=f"entries_by_{name}") for name in ("action", "actor", "owner")
        ]

    def __str__(self) -> str:
        return f"{self.number} {self.action}"


class Head(Tracked):
    """The one row that says where the record ends. Writers take turns by locking it."""

    wrapped_key = models.TextField()  # the record's own key, encrypted under the secret key
    number = models.PositiveBigIntegerField()
    frontier = models.TextField()  # the hashes, in hex, from which the tree's root follows
    seal = models.CharField(max_length=64)  # of those two. Only a head that has it is ever signed
    config_version = models.BigIntegerField(default=0)  # see versions.py

    def __str__(self) -> str:
        return str(self.number)
