"""Small real files."""

import io
import zipfile
from string import digits
from xml.sax.saxutils import escape

import openpyxl
import pypdf
from PIL import Image
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

OFFICE = "http://schemas.openxmlformats.org"


def written(write, *arguments, **options):
    output = io.BytesIO()
    write(output, *arguments, **options)
    return output.getvalue()


def png(size=(40, 30), colour="red"):
    return written(Image.new("RGB", size, colour).save, "PNG")


def pdf(*texts):
    """A page for each text, which must be in Windows-1252."""
    return drawn_pdf(
        *(f"BT /F1 12 Tf 50 700 Td <{text.encode('cp1252').hex()}> Tj ET" if text else "" for text in texts)
    )


def drawn_pdf(*drawings):
    """A page for each string of PDF operators, in which /F1 is Helvetica."""
    writer = pypdf.PdfWriter()
    names = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica", "/Encoding": "/WinAnsiEncoding"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in names.items()})
    for drawing in drawings:
        page, stream = writer.add_blank_page(600, 800), DecodedStreamObject()
        page[NameObject("/Resources")] = DictionaryObject(
            {NameObject("/Font"): DictionaryObject({NameObject("/F1"): font})}
        )
        stream.set_data(drawing.encode())
        page.replace_contents(stream)
    writer.add_metadata({"/Title": "Report"})
    return written(writer.write)


def encrypted_pdf(text="Secret", password="open sesame"):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf(text)))
    writer.encrypt(password, "owner", algorithm="AES-128")
    return written(writer.write)


def zipped(parts):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return output.getvalue()


def relationships(**targets):
    """Each name is an id and, without its digits, a type."""
    kinds = f"{OFFICE}/officeDocument/2006/relationships"
    each = (
        f'<Relationship Id="{key}" Type="{kinds}/{key.rstrip(digits)}" Target="{to}"/>' for key, to in targets.items()
    )
    return f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{"".join(each)}</Relationships>'


def paragraph(text):
    return f"<w:p><w:r><w:t>{escape(text)}</w:t></w:r></w:p>"


def docx(text, more="", **parts):
    """`more` is XML for the body, and each of `parts` is that of a part such as the header or the styles."""

    def part(tag, xml):
        return f'<w:{tag} xmlns:w="{OFFICE}/wordprocessingml/2006/main">{xml}</w:{tag}>'

    main = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"
    tags = {"header": "hdr", "footer": "ftr"}
    return zipped(
        {
            "[Content_Types].xml": f'<Types xmlns="{OFFICE}/package/2006/content-types">'
            '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Override PartName="/word/document.xml" ContentType="{main}"/></Types>',
            "_rels/.rels": relationships(officeDocument="word/document.xml"),
            "word/_rels/document.xml.rels": relationships(**{name: f"{name}.xml" for name in parts}),
            "word/document.xml": part("document", f"<w:body>{paragraph(text)}{more}</w:body>"),
        }
        | {f"word/{name}.xml": part(tags.get(name, name), xml) for name, xml in parts.items()}
    )


def xlsx(rows, formats=None, **more_sheets):
    book = openpyxl.Workbook()
    for name, content in {"Sheet": rows, **more_sheets}.items():
        sheet = book[name] if name in book else book.create_sheet(name)
        for row in content:
            sheet.append(row)
    for address, form in (formats or {}).items():
        book["Sheet"][address].number_format = form
    return written(book.save)
