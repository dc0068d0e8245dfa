"""How long large attachments take to read, and the memory that it needs."""

import random
import resource
import string
from collections.abc import Callable

import openpyxl

from agents.attachments import read
from tests.support import documents

chance = random.Random(0)  # noqa: S311
WORDS = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(5000)] + ["12.50"] * 200


def sentence() -> str:
    return " ".join(chance.choices(WORDS, k=12))


def handbook(pages: int) -> bytes:
    """Each page has 45 lines of 12 words."""
    drawings = ("".join(f"({sentence()}) ' " for _ in range(45)) for _ in range(pages))
    return bytes(documents.drawn_pdf(*(f"BT /F1 10 Tf 14 TL 50 760 Td {lines} ET" for lines in drawings)))


def contract(pages: int) -> bytes:
    return bytes(documents.docx("", "".join(documents.paragraph(sentence()) for _ in range(45 * pages))))


def workbook(rows: int) -> bytes:
    sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
    for row in range(rows):
        sheet.append([row, *chance.choices(WORDS, k=4), *(chance.randrange(10**6) / 100 for _ in range(5))])
    return bytes(documents.written(book.save))


CASES: dict[str, Callable[[], bytes]] = {
    "PDF, 100 pages": lambda: handbook(100),
    "PDF, 1,000 pages": lambda: handbook(1000),
    "PDF, 2,500 pages": lambda: handbook(2500),
    "Word, 45,000 paragraphs": lambda: contract(1000),
    "Excel, 100,000 rows of 10 cells": lambda: workbook(100_000),
}

if __name__ == "__main__":
    for name, make in CASES.items():
        data, before = make(), resource.getrusage(resource.RUSAGE_CHILDREN)
        characters, after = len(read(name, data).text), resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        print(
            f"{name}: {characters:,} characters, {seconds:.1f} s of CPU, at most {after.ru_maxrss // 1024} MiB so far"
        )
