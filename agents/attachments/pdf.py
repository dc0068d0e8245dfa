"""A PDF's pages as text, with their annotations and form fields. A scanned page is a picture."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import closing

import pypdfium2
from pypdfium2 import raw

from agents.attachments import pdf_layout
from agents.attachments.content import MAX_PAGES, MAX_PICTURES, Cause, Omission, Reading, Refused, paged
from agents.attachments.marks import linked, spelt_out
from agents.text import one_line

AS_PICTURE = "(This page is a scan or a drawing.)"
NOT_SHOWN = "(This page is a scan or a drawing, and is left out.)"
LITTLE_TEXT = 200  # characters, such as a scanner's stamp or a caption
SCAN_SHARE = 0.4  # of its page
ICON_POINTS = 24
LONG_EDGE = 1800  # pixels: about 150 dots an inch on A4
INVISIBLE = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
ON_TEXT = {raw.FPDF_ANNOT_HIGHLIGHT: "Highlighted", raw.FPDF_ANNOT_UNDERLINE: "Underlined"}
DRAWN = (raw.FPDF_ANNOT_INK, raw.FPDF_ANNOT_STAMP)

Handle = object  # one of PDFium's pointers


def opened(data: bytes) -> pypdfium2.PdfDocument:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Refused(Cause.ENCRYPTED) from None
        raise
    document.init_forms()
    return document


def read(data: bytes, reading: Reading) -> str:
    """A file that is all scans has no text, only pictures."""
    with closing(opened(data)) as document:
        if len(document) > MAX_PAGES:
            raise Refused(Cause.TOO_MANY_PAGES)
        reading.omit(Omission.OBJECTS, document.count_attachments())
        reading.omit(Omission.DYNAMIC_FORM, document.get_formtype() == raw.FORMTYPE_XFA_FULL)
        pages = [page_content(document, index, reading) for index in range(len(document))]
    return paged(pages) if set(pages) - {"", AS_PICTURE, NOT_SHOWN} else ""


def page_content(document: pypdfium2.PdfDocument, index: int, reading: Reading) -> str:
    with closing(document[index]) as page:
        text = page_text(page, reading)
        shares = list(picture_shares(page))
        garbled = text.count("\ufffd") * 10 > len(text)
        drawn = raw.FPDFPage_CountObjects(page) and not text
        short = len(document) <= MAX_PICTURES  # so that its pages fit, even where text was recognised on them
        scanned = sum(shares) > SCAN_SHARE and (len(text) < LITTLE_TEXT or (short and has_recognised_text(page)))
        if not (garbled or drawn or scanned):
            reading.omit(Omission.PICTURES, len(shares))
            reading.omit(Omission.SYMBOLS, text.count("\ufffd"))
            return text
        text = "" if garbled else text
        if not reading.room:
            reading.omit(Omission.PAGES)
            return f"{text}\n{NOT_SHOWN}".lstrip()
        from agents.attachments import pictures

        image = page.render(scale=LONG_EDGE / max(page.get_size())).to_pil()
        reading.pictures.append(pictures.fitted(image, f"page {index + 1}", photo=bool(shares)))
        return f"{text}\n{AS_PICTURE}".lstrip()


def page_text(page: pypdfium2.PdfPage, reading: Reading | None = None) -> str:
    reading = reading or Reading()
    with closing(page.get_textpage()) as text:
        strikes, notes = list(thin_lines(page)), []
        for annotation in annotations(page):
            if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_STRIKEOUT:
                strikes += areas_of(annotation)
            notes.append(described(annotation, page, text, reading))
        body = spelt_out(pdf_layout.page_text(text, strikes), reading)
    return "\n".join(filter(None, [body, *dict.fromkeys(notes)]))


def picture_shares(page: pypdfium2.PdfPage) -> Iterator[float]:
    """How much of the page each picture covers, but for icons."""
    width, height = page.get_size()
    for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        box, holder = image.get_bounds(), image.container
        while holder:
            box, holder = holder.get_matrix().on_rect(*box), holder.container
        left, bottom, right, top = box
        if min(right - left, top - bottom) > ICON_POINTS or right - left > width / 2:
            yield (right - left) * (top - bottom) / (width * height)


def has_recognised_text(page: pypdfium2.PdfPage) -> bool:
    """A scanner lays what it has recognised, rightly or not, invisibly over the picture."""
    texts = page.get_objects([raw.FPDF_PAGEOBJ_TEXT])
    return any(raw.FPDFTextObj_GetTextRenderMode(text) == raw.FPDF_TEXTRENDERMODE_INVISIBLE for text in texts)


def thin_lines(page: pypdfium2.PdfPage) -> Iterator[pdf_layout.Box]:
    """The level lines that are drawn on the page. That is how a word processor strikes text out."""
    edges = [ctypes.c_float() for _ in range(4)]
    for index in range(raw.FPDFPage_CountObjects(page)):
        drawn = raw.FPDFPage_GetObject(page, index)
        if raw.FPDFPageObj_GetType(drawn) == raw.FPDF_PAGEOBJ_PATH and raw.FPDFPageObj_GetBounds(drawn, *edges):
            left, bottom, right, top = (edge.value for edge in edges)
            if top - bottom < pdf_layout.THIN < right - left:
                yield left, bottom, right, top


def annotations(page: pypdfium2.PdfPage) -> Iterator[Handle]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        if not raw.FPDFAnnot_GetFlags(annotation) & INVISIBLE:
            yield annotation
        raw.FPDFPage_CloseAnnot(annotation)


def areas_of(annotation: Handle) -> list[pdf_layout.Box]:
    """A box for each line of text that it covers, or else its own."""
    found, corners, box = [], raw.FS_QUADPOINTSF(), raw.FS_RECTF()
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        if raw.FPDFAnnot_GetAttachmentPoints(annotation, index, corners):
            xs, ys = (corners.x1, corners.x2, corners.x3, corners.x4), (corners.y1, corners.y2, corners.y3, corners.y4)
            found.append((min(xs), min(ys), max(xs), max(ys)))
    raw.FPDFAnnot_GetRect(annotation, box)
    return found or [(box.left, box.bottom, box.right, box.top)]


def described(annotation: Handle, page: pypdfium2.PdfPage, text: pypdfium2.PdfTextPage, reading: Reading) -> str:
    """An annotation as a line to follow its page's text, or nothing."""

    def covered() -> str:
        return one_line(" ".join(text.get_text_bounded(*area) for area in areas_of(annotation)))

    kind = raw.FPDFAnnot_GetSubtype(annotation)
    if kind == raw.FPDF_ANNOT_WIDGET:
        return field_of(page.pdf.formenv, annotation) if page.pdf.formenv else ""
    if kind == raw.FPDF_ANNOT_LINK:
        action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
        address = string(raw.FPDFAction_GetURIPath, page.pdf, action, wide=False) if action else ""
        link = linked(words := covered(), address) if address else ""
        return f"Link: {link}" if link and link != words else ""
    if kind == raw.FPDF_ANNOT_POPUP:
        return ""
    author, said = (string(raw.FPDFAnnot_GetStringValue, annotation, key) for key in (b"T", b"Contents"))
    reading.omit(Omission.OBJECTS, kind == raw.FPDF_ANNOT_FILEATTACHMENT)
    reading.omit(Omission.PICTURES, kind in DRAWN and not said)
    comment = f"[Comment: {': '.join(filter(None, [author, said]))}]" if said else ""
    return f"[{ON_TEXT[kind]}: {covered()}] {comment}".strip() if kind in ON_TEXT else comment


def field_of(form: Handle, widget: Handle) -> str:
    name = string(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget)
    name = name or string(raw.FPDFAnnot_GetFormFieldName, form, widget)
    value = string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    if raw.FPDFAnnot_GetFormFieldType(form, widget) in BOXES:
        value = f"☒ {value}" if raw.FPDFAnnot_IsChecked(form, widget) else ""
    return f"[Form field] {name}: {value}" if value else ""


def string(getter: Callable[..., int], *arguments: object, wide: bool = True) -> str:
    """Calls one of PDFium's functions that first give a string's size, and then fill a buffer."""
    buffer = ctypes.create_string_buffer(size := getter(*arguments, None, 0))
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)) if wide else buffer, size)
    return one_line(buffer.raw.decode("utf-16-le" if wide else "latin-1", "replace").rstrip("\0"))
