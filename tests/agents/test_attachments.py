"""Files are read as people save them, or refused by name."""

import io
import random

import pillow_heif
import pytest
from PIL import Image

from agents.attachments import MAX_FILE_BYTES, Unreadable, read
from tests.support.documents import encrypted_pdf, pdf, png, written, xlsx, zipped
from tests.support.reading import seen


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


def test_a_guessed_encoding_is_admitted():
    assert "guessed" in str(read("a.csv", "João;São Paulo".encode("cp1252")).left_out)
    assert read("a.csv", "João;São Paulo".encode()).left_out is None


def test_a_long_screenshot_comes_in_parts_that_can_be_read():
    screenshot = Image.new("L", (1080, 12_000), "white")
    screenshot.paste(0, (0, 11_990, 1080, 12_000))
    content = read("chat.png", written(screenshot.save, "PNG"))
    parts = [Image.open(io.BytesIO(each.data)) for each in content.pictures]
    assert {part.width for part in parts} == {1080}
    assert sum(part.height for part in parts) > 12_000
    assert parts[-1].getpixel((0, parts[-1].height - 1)) == (0, 0, 0)
    assert content.pictures[0].label == f"part 1 of {len(parts)}"
    assert content.left_out is None


@pytest.mark.parametrize(("kind", "pictures", "omitted"), [("TIFF", ["", "page 2"], {}), ("GIF", [""], {"FRAMES": 1})])
def test_further_pages_are_given_and_further_frames_admitted(kind, pictures, omitted):
    first, second = (Image.new("RGB", (9, 9), colour) for colour in ("red", "blue"))
    found = seen(written(first.save, kind, save_all=True, append_images=[second]))
    assert found.pictures == pictures
    assert found.omitted == omitted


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
        (lambda: b"", "no text"),
        (lambda: random.Random(0).randbytes(2000), "not a kind of file"),
        (encrypted_pdf, "encrypted"),
        (lambda: pdf(""), "no text"),
        (lambda: pdf(*[""] * 3001), "more than 3000 pages"),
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


def test_a_plain_file_is_limited_only_by_its_size():
    assert len(read("orders.csv", b"A1,20.50\n" * (MAX_FILE_BYTES // 9)).text) > 26_000_000
