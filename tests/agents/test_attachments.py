"""Files are read as people save them, or refused by name."""

import io
import random
from datetime import date, timedelta

import pillow_heif
import pypdf
import pytest
from PIL import Image
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, TextStringObject

from agents.attachments import MAX_FILE_BYTES, Unreadable, read
from tests.support.documents import docx, encrypted_pdf, paragraph, pdf, png, written, xlsx, zipped


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("hello", "utf-16"),
        ("ação 😀", "utf-8-sig"),
        ("João;São Paulo\r\n", "cp1252"),
        ("imię;miasto\nŁukasz;Łódź\nMałgorzata;Gdańsk", "cp1250"),
        ("όνομα;πόλη\nΓιώργος;Αθήνα", "cp1253"),
        ("ad;şehir\nAyşe Yılmaz;İstanbul", "cp1254"),
        ("الاسم;المدينة\nمحمد;القاهرة", "cp1256"),
        ("春天", "gbk"),
        ("BMW,1\r%PDF-1.4", "ascii"),
        ("\x1b[31mfalhou às 3\x1b[0m", "utf-8"),
        ("\x1b[31mfailed\x1b[0m\x07", "ascii"),
        pytest.param("a,b\n" * 60_000 + "Müller;Köln", "cp1252", id="late accent"),
    ],
)
def test_text_is_read_in_its_encoding(text, encoding):
    assert read("a.PNG", text.encode(encoding)).text.splitlines() == text.splitlines()


def test_a_pdf_gives_its_pages_and_its_form_and_admits_a_scanned_page():
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf("Olá", "")))
    field = {"/FT": NameObject("/Tx"), "/T": TextStringObject("Nome"), "/V": TextStringObject("João")}
    fields = ArrayObject(
        [writer._add_object(DictionaryObject({NameObject(key): value for key, value in field.items()}))]
    )
    writer.root_object[NameObject("/AcroForm")] = DictionaryObject({NameObject("/Fields"): fields})
    assert read("form", written(writer.write)).text == (
        "[Page 1]\nOlá\n\f[Page 2]\n(This page has no text. It may be a scan.)\n\n[Form fields]\nNome: João"
    )


def test_a_pdf_with_only_an_owners_password_is_read():
    assert "Terms" in read("a.pdf", encrypted_pdf("Terms", password="")).text


def test_a_word_document_reads_as_with_its_changes_accepted():
    changes = (
        "<w:p><w:del><w:r><w:delText>ten</w:delText></w:r></w:del><w:moveFrom><w:r><w:t>gone</w:t></w:r></w:moveFrom>"
        "<w:ins><w:r><w:t>2</w:t><w:noBreakHyphen/><w:t>5</w:t></w:r></w:ins></w:p>"
    )
    control = f"<w:sdt><w:sdtContent>{paragraph('b')}</w:sdtContent></w:sdt>"
    table = f"<w:tbl><w:tr><w:tc>{paragraph('a')}</w:tc><w:tc>{control}</w:tc></w:tr></w:tbl>"
    note = f'<w:footnote w:id="1">{paragraph("Note")}</w:footnote>'
    text = read("a.doc", docx("Olá", changes + table, header=paragraph("Top"), footnotes=note)).text
    assert text == "[Header]\nTop\n\nOlá\n2-5\n\n| a | b |\n\n[Footnotes]\nfootnote1)\tNote"


def test_a_word_documents_comments_are_read():
    comment = f'<w:comment w:id="0" w:author="Ana">{paragraph("Too high.")}{paragraph("Say 5.")}</w:comment>'
    assert read("a.docx", docx("Pay 9", comments=comment)).text == "Pay 9\n\n[Comments]\nAna: Too high. Say 5."


def test_a_workbook_keeps_its_meaning():
    row = [date(2024, 2, 1), 0.07, 123456789012, 1310100, "=B3*2", timedelta(hours=26), "a,b", "#N/A", 1.5]
    data = xlsx([["Title"], [], row], {"B3": "0%", "D3": "00000\\-000", "I3": "0.00"}, 春天=[[None, True]])
    assert read("a.XLS", data).text == (
        '[Sheet: Sheet]\nTitle\n\n2024-02-01,7%,123456789012,01310-100,=B3*2,26:00:00,"a,b",#N/A,1.5\n'
        "\n[Sheet: 春天]\n,TRUE\n"
    )


def picture(data):
    content = read("picture", data)
    image = Image.open(io.BytesIO(content.picture))
    assert image.get_format_mimetype() == content.media_type
    return image


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("GIF", "P"), ("WEBP", "RGB"), ("BMP", "RGB"), ("JPEG", "CMYK"), ("TIFF", "CMYK"), ("HEIF", "RGB")],
)
def test_each_kind_of_picture_keeps_its_colour(kind, mode):
    pillow_heif.register_heif_opener()
    image = picture(written(Image.new("RGB", (64, 64), "red").convert(mode).save, kind))
    assert image.getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=8)


def test_a_photo_is_turned_scaled_and_stripped():
    exif = Image.Exif()
    exif.update({274: 6, 315: "Ada"})
    image = picture(written(Image.new("RGB", (3000, 300)).save, "JPEG", exif=exif, comment="Ada"))
    assert (image.size, dict(image.getexif()), image.info.get("comment")) == ((200, 2000), {}, None)


@pytest.mark.parametrize(
    ("mode", "ground", "ink", "seen"),
    [
        ("I;16", 65535, 32896, (255, 128)),
        ("RGBA", (0, 0, 0, 0), "black", (255, 0)),
        ("RGBA", (0, 0, 0, 0), "white", (0, 255)),
    ],
)
def test_a_drawing_stays_visible(mode, ground, ink, seen):
    drawing = Image.new(mode, (2, 1), ground)
    drawing.paste(Image.new(mode, (1, 1), ink), (1, 0))
    assert tuple(picture(written(drawing.save, "PNG")).convert("L").tobytes()) == pytest.approx(seen, abs=1)


def test_a_picture_that_does_not_compress_still_fits():
    noise = Image.frombytes("RGB", (2000, 2000), random.Random(0).randbytes(12_000_000))
    assert 0 < len(read("noise.bmp", written(noise.save, "BMP")).picture) <= 2_000_000


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"a" * (MAX_FILE_BYTES + 1), "larger than 25 MiB"),
        (lambda: b"a" * 10_000_001, "more than 10000000 characters"),
        (lambda: b"", "no text"),
        (lambda: random.Random(0).randbytes(2000), "not a kind of file"),
        (encrypted_pdf, "encrypted"),
        (lambda: pdf(""), "a scan"),
        (lambda: xlsx([]), "no text"),
        (lambda: png()[:50], "damaged"),
        (lambda: zipped({"word/document.xml": bytes(201 * 2**20)}), "unpacks to more"),
        (lambda: xlsx([*[[]] * 400, {"XFD": 1}]), "more than 5000000 cells"),
        (lambda: written(Image.new("1", (9000, 9000)).save, "PNG"), "64 megapixels"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(make, cause):
    with pytest.raises(Unreadable, match=rf"^春天\.txt .*{cause}"):
        read("春天.txt", make())
