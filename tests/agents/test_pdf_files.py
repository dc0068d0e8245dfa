"""A PDF reads as it is printed."""

import io
import random

import pypdf
import pytest
from PIL import Image
from pypdf.annotations import Link, Text
from pypdf.generic import ArrayObject, DictionaryObject, FloatObject, NameObject, TextStringObject

from agents.attachments.content import MAX_PICTURES
from tests.support.documents import drawn_pdf, encrypted_pdf, pdf, written
from tests.support.reading import seen


def at(x, y, text, size=12):
    return f"BT /F1 {size} Tf {x} {y} Td ({text}) Tj ET "


def lines(drawing):
    return seen(drawn_pdf(drawing)).text.splitlines()[1:]


@pytest.mark.parametrize("turned", ["", "0 1 -1 0 750 0 cm "])
def test_a_figure_stays_under_its_heading_in_whatever_order_cells_are_drawn(turned):
    chance, places = random.Random(0), {"Entry": 50, "Debit": 200, "Credit": 350}
    for _ in range(10):
        columns = [chance.choice(["Debit", "Credit"]) for _ in range(6)]
        cells = [at(x, 700, name) for name, x in places.items()]
        for row, column in enumerate(columns):
            cells += [
                at(50, 680 - 20 * row, "Rent" * chance.randint(1, 3)),
                at(places[column], 680 - 20 * row, "75.00"),
            ]
        chance.shuffle(cells)
        head, *rows = lines(turned + "".join(cells))
        assert [row.index("75.00") for row in rows] == [head.index(column) for column in columns]


def test_prose_in_columns_is_read_a_column_at_a_time():
    texts = [f"Line {number} of a text that is set in columns" for number in range(24)]
    assert lines("".join(at(50 + 270 * (n // 12), 700 - 14 * (n % 12), text) for n, text in enumerate(texts))) == texts


@pytest.mark.parametrize(
    ("drawing", "text"),
    [
        (at(50, 700, "10") + at(63.4, 705, "6", 8) + at(71, 700, "units"), "10^{6} units"),
        ("BT /F1 12 Tf 50 700 Td (10) Tj 4 Ts (6) Tj 0 Ts (.) Tj ET", "10^{6}."),
        (at(50, 700, "H") + at(58.7, 697, "2", 8) + at(63.2, 700, "O"), "H_{2}O"),
        (at(50, 700, "3014 days") + "50 703.3 13.3 0.6 re f", "~~30~~14 days"),
        (at(50, 700, "3014 days") + "50 698 13.3 0.6 re f 0 703.3 600 0.6 re f", "3014 days"),
    ],
    ids=["raised", "risen", "lowered", "struck", "underlined and on a grid line"],
)
def test_marks_do_not_join_their_figures(drawing, text):
    assert lines(drawing) == [text]


def test_annotations_and_form_fields_follow_their_page():
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf("30 days", "Next")))

    def annotate(box, **entries):
        values = {key: (NameObject if value[0] == "/" else TextStringObject)(value) for key, value in entries.items()}
        values["Rect"] = ArrayObject(map(FloatObject, box))
        return writer.add_annotation(0, DictionaryObject({NameObject(f"/{key}"): each for key, each in values.items()}))

    annotate((50, 697, 63, 710), Subtype="/StrikeOut")
    writer.add_annotation(0, Text(rect=(0, 0, 9, 9), text="Say 14"))
    writer.add_annotation(0, Link(rect=(66, 697, 95, 710), url="https://example.com/terms"))
    field = annotate((0, 20, 90, 40), Subtype="/Widget", FT="/Tx", T="Nome", V="João")
    form = DictionaryObject({NameObject("/Fields"): ArrayObject([field.indirect_reference])})
    writer.root_object[NameObject("/AcroForm")] = form
    assert seen(written(writer.write)).text == (
        "[Page 1]\n~~30~~ days\n[Comment: Say 14]\nLink: [days](https://example.com/terms)\n[Form field] Nome: João\n"
        "\f[Page 2]\nNext"
    )


def test_scanned_pages_are_pictures_up_to_a_limit():
    page = Image.new("1", (30, 900))
    found = seen(written(page.save, "PDF", save_all=True, append_images=[page] * (MAX_PICTURES + 1)))
    assert found.pictures == [f"page {number + 1}" for number in range(MAX_PICTURES)]
    assert found.omitted == {"PAGES": 2}
    assert not found.text


def test_a_drawn_page_among_text_is_a_picture():
    found = seen(drawn_pdf(at(50, 700, "Plan"), "9 9 99 99 re f"))
    assert found.text == "[Page 1]\nPlan\n\f[Page 2]\n(This page is a scan or a drawing.)"
    assert found.pictures == ["page 2"]


def test_a_pdf_with_only_an_owners_password_is_read():
    assert "Terms" in seen(encrypted_pdf("Terms", password="")).text
