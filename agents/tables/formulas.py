"""Keeps a spreadsheet from taking a text in a CSV file for a formula."""

import re

# Also within a cell: where the locale's separator is a semicolon, a spreadsheet starts new cells and rows there.
START = r"(?:\A|(?<=[;\t\r\n]))"
FORMULA = r"""(?='*+[^\S\t\r\n]*+"*+[=+\-@\uff1d\uff0b\uff0d\uff20])"""
UNMARKED, MARKED = re.compile(START + FORMULA), re.compile(START + "'" + FORMULA)


def defuse(text: str) -> str:
    return UNMARKED.sub("'", text)


def restore(text: str) -> str:
    """The reverse of `defuse`."""
    return MARKED.sub("", text)
