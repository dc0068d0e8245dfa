from django.db import models

from chatapp.conversations.models.messages import File


class FilePicture(models.Model):
    """A picture that a model gets beside a file: a scanned page, a part of a long image, or a mail's image."""

    file = models.ForeignKey(File, models.CASCADE, related_name="picture_rows", db_index=False)
    number = models.PositiveSmallIntegerField()  # from 1
    label = models.TextField()
    media_type = models.CharField(max_length=20)
    data = models.BinaryField()

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["file", "number"], name="picture_of_file")]

    def __str__(self) -> str:
        return f"{self.file} picture {self.number}"
