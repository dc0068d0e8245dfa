from django.db import models

from chatapp.conversations.models.messages import File


class FilePart(models.Model):
    """A piece of a large attachment. Its bytes are the file's own `data`, and then its parts in order.

    SQLite writes a row whole, under its one write lock, whenever a column grows. For a row of 25 MB that took 0.3 s,
    to store it and again to attach it.
    """

    file = models.ForeignKey(File, models.CASCADE, related_name="parts", db_index=False)
    number = models.PositiveSmallIntegerField()
    data = models.BinaryField()

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["file", "number"], name="part_of_file")]

    def __str__(self) -> str:
        return f"{self.file} {self.number}"
