"""Scales a picture once, to fit every provider, so that it is the same bytes whichever model is asked."""

import io
import math
from itertools import pairwise

import pillow_heif
from PIL import Image, ImageOps, ImageStat

from agents.attachments.content import MAX_PIXELS, Cause, Omission, Picture, Reading, Refused

MAX_EDGE = 2000  # Anthropic's limit in a request with more than 20 images. Z.ai's is 6000.
MAX_PICTURE_BYTES = 2_000_000  # Anthropic and Z.ai take 5 MB, and base64 adds a third
QUALITIES = (88, 70, 50, 25)
FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "HEIF")
PHOTOS = ("JPEG", "MPO", "AVIF", "HEIF")
NEARLY_WHITE = 200
LONG = 2.5  # times its breadth. A phone's screen is up to 2.3.
OVERLAP = 80  # pixels that two parts share, so that each line of text is whole in one

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # ours is lower, but is checked after a JPEG has been told to shrink


def read(data: bytes, reading: Reading) -> None:
    """Adds the whole image to the reading's pictures, and then a long one's parts or a TIFF's other pages."""
    source = Image.open(io.BytesIO(data), formats=FORMATS)
    photo, width = source.format in PHOTOS, min(source.size)
    frames = getattr(source, "n_frames", 1)
    source.draft(None, (MAX_EDGE, MAX_EDGE))
    image = upright(source)
    reading.pictures.append(fitted(image, "", photo=photo))
    parts = parts_of(image, reading.room)
    for number, part in enumerate(parts, 1):
        reading.pictures.append(fitted(part, f"part {number} of {len(parts)}", photo=photo))
    seen = parts[0] if parts else image
    if not photo and min(seen.size) * min(1, MAX_EDGE / max(seen.size)) < width / 2:
        reading.omit(Omission.DETAIL)
    if source.format == "TIFF":
        shown = min(frames - 1, reading.room)
        for page in range(1, shown + 1):
            source.seek(page)
            reading.pictures.append(fitted(upright(source), f"page {page + 1}"))
        reading.omit(Omission.PAGES, frames - 1 - shown)
    elif frames > 1 and not photo:
        reading.omit(Omission.FRAMES)


def upright(source: Image.Image) -> Image.Image:
    if source.width * source.height > MAX_PIXELS:
        raise Refused(Cause.TOO_MANY_PIXELS)
    ImageOps.exif_transpose(source, in_place=True)
    return eight_bit(source)


def parts_of(image: Image.Image, most: int) -> list[Image.Image]:
    """A long image in overlapping parts, from the top or the left. Scaled whole, its text could not be read."""
    breadth, length = sorted(image.size)
    if length <= max(MAX_EDGE, breadth * LONG) or most < 2:
        return []
    count = min(most, math.ceil((length - OVERLAP) / (max(MAX_EDGE, breadth) - OVERLAP)))
    edges = [(length - OVERLAP) * number // count for number in range(count + 1)]
    spans = [(start, end + OVERLAP) for start, end in pairwise(edges)]
    tall = image.height == length
    return [image.crop((0, start, breadth, end) if tall else (start, 0, end, breadth)) for start, end in spans]


def fitted(image: Image.Image, label: str, *, photo: bool = False) -> Picture:
    if (scale := MAX_EDGE / max(image.size)) < 1:
        size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        image = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
    image = opaque(image)
    if not photo and len(png := saved(image, "PNG")) <= MAX_PICTURE_BYTES:
        return Picture(label, png, "image/png")
    jpegs = (saved(image, "JPEG", quality=quality) for quality in QUALITIES)
    return Picture(label, next(jpeg for jpeg in jpegs if len(jpeg) <= MAX_PICTURE_BYTES), "image/jpeg")


def eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # a plain conversion would clip nearly all of it to white
        image = image.convert("F")
        scale = 255 / (max(value for value in image.getextrema() if isinstance(value, float)) or 1)
        image = image.point(lambda value: value * scale).convert("L")
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def opaque(image: Image.Image) -> Image.Image:
    """A new image, which has no metadata. What is drawn in white gets a dark ground."""
    alpha = image.getchannel("A") if image.mode == "RGBA" else None
    light = alpha and alpha.getbbox() and ImageStat.Stat(image.convert("L"), alpha).extrema[0][0] > NEARLY_WHITE
    ground = Image.new("RGB", image.size, "black" if light else "white")
    ground.paste(image, mask=alpha)
    return ground


def saved(image: Image.Image, kind: str, **options: int) -> bytes:
    output = io.BytesIO()
    image.save(output, kind, **options)
    return output.getvalue()
