"""Django's own strings that its Chinese catalogue lacks. Marking them here puts them in ours. Nothing imports this."""

from django.utils.translation import gettext_lazy, ngettext_lazy

STRINGS = [
    gettext_lazy("After you’ve created a user, you’ll be able to edit more user options."),  # noqa: RUF001
    gettext_lazy("Error:"),
    ngettext_lazy(
        "This password is too short. It must contain at least %d character.",
        "This password is too short. It must contain at least %d characters.",
    ),
]
