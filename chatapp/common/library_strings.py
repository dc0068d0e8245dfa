"""Django's own strings that we translate ourselves. Marking them here puts them in our catalogues.

Its Chinese catalogue lacks some, and its Portuguese one makes every kind of thing masculine. Nothing imports this.
"""

from django.utils.translation import gettext_lazy, ngettext_lazy

STRINGS = [
    gettext_lazy("Delete selected %(verbose_name_plural)s"),
    gettext_lazy("Successfully deleted %(count)d %(items)s."),
    gettext_lazy(
        "Are you sure you want to delete the selected %(objects_name)s? "
        "All of the following objects and their related items will be deleted:"
    ),
    gettext_lazy("The {name} “{obj}” was added successfully."),
    gettext_lazy("The {name} “{obj}” was added successfully. You may add another {name} below."),
    gettext_lazy("The {name} “{obj}” was changed successfully."),
    gettext_lazy("The {name} “{obj}” was changed successfully. You may add another {name} below."),
    gettext_lazy("The {name} “{obj}” was changed successfully. You may edit it again below."),
    gettext_lazy("The %(name)s “%(obj)s” was deleted successfully."),
    gettext_lazy("You may edit it again below."),
    gettext_lazy("After you’ve created a user, you’ll be able to edit more user options."),  # noqa: RUF001
    gettext_lazy("Error:"),
    ngettext_lazy(
        "This password is too short. It must contain at least %d character.",
        "This password is too short. It must contain at least %d characters.",
    ),
]
