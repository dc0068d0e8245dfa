"""What people are shown of the tools that ship. The model gets their own descriptions, which are in English."""

from django.utils.translation import gettext, gettext_noop

SEARCH_ATTACHMENTS, READ_ATTACHMENT = ATTACHMENT_TOOLS = ("search_attachments", "read_attachment")
LARGE_CHARACTERS = 60_000  # about 15,000 tokens of English; a longer attachment comes with those tools

PURPOSES = {  # by the title that a tool's name gives it
    gettext_noop("Current time"): gettext_noop("Tells the date and time in a time zone."),
    gettext_noop("Read attachment"): gettext_noop("Reads a page of one of the conversation's files."),
    gettext_noop("Search attachments"): gettext_noop("Finds passages in the conversation's files."),
    gettext_noop("Read page"): gettext_noop("Reads a public web page, PDF or text file."),
    gettext_noop("Run python"): gettext_noop(
        "Runs Python code on the conversation's files and results, with no network."
    ),
}


def translated_title(title: str) -> str:
    """A call keeps its title in English, since its readers differ in language."""
    return gettext(title) if title in PURPOSES else title


def translated_purpose(title: str, description: str) -> str:
    return gettext(PURPOSES[title]) if title in PURPOSES else description
