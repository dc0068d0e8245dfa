from typing import NamedTuple

from django.utils.translation import gettext as _


class Finding(NamedTuple):
    """One change that loosens something."""

    subject: str
    words: str
    is_certain: bool = True  # otherwise it depends on what a condition or an outside system makes of it

    def __str__(self) -> str:
        line = _("Loosens: %(subject)s: %(words)s") if self.is_certain else _("May loosen: %(subject)s: %(words)s")
        return "! " + line % {"subject": self.subject, "words": self.words}
