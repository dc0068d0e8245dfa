"""What LibreOffice saves reads as its author sees it."""

from tests.support.documents import zipped
from tests.support.reading import seen

SPACES = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in {"draw": "drawing", **{each: each for each in ("office", "text", "style", "table")}}.items()
)
LOOKS = {
    "up": 'style:text-position="super 58%"',
    "out": 'style:text-line-through-style="solid"',
    "no": 'text:display="none"',
}
COMMENT = "<office:annotation><text:p>Check</text:p></office:annotation>"


def opendocument(kind, body):
    styles = "".join(
        f'<style:style style:name="{name}" style:family="text"><style:text-properties {look}/></style:style>'
        for name, look in LOOKS.items()
    )
    content = (
        f"<office:document-content {SPACES}><office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
    )
    parts = {"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content}
    return seen(zipped(parts | {"META-INF/manifest.xml": "<manifest/>"}))


def span(style, text):
    return f'<text:span text:style-name="{style}">{text}</text:span>'


def test_text_keeps_its_marks_and_comments():
    found = opendocument("text", f"<text:p>{span('out', 30)}10{span('up', 6)}{span('no', 'floor')}{COMMENT}.</text:p>")
    assert found.text == "~~30~~10^{6} [Comment: Check]."
    assert found.omitted == {"HIDDEN_TEXT": 1}


def test_slides_are_pages():
    page = "<draw:page><draw:frame><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame></draw:page>"
    assert opendocument("presentation", page.format("a") + page.format("b")).text == "[Page 1]\na\n\f[Page 2]\nb"


def test_a_spreadsheet_keeps_currencies_notes_and_what_is_hidden():
    euros = '<table:table-cell office:value-type="currency" office:currency="EUR" office:value="500"{}>'
    euros += "{}<text:p/></table:table-cell>"
    twice = euros.format(' table:number-columns-repeated="2"', "")
    rows = f"<table:table-row>{twice}</table:table-row>"
    rows += f'<table:table-row table:visibility="filter">{euros.format("", COMMENT)}</table:table-row>'
    text = opendocument("spreadsheet", f'<table:table table:name="S">{rows}</table:table>').text
    assert text == "[Sheet: S]\n500 EUR,500 EUR\n[hidden row] 500 EUR [Note: Check]\n"


def test_a_spreadsheet_keeps_leading_zeros_and_units():
    cell = '<table:table-cell office:value-type="float" office:value="12"><text:p>{}</text:p></table:table-cell>'
    row = f"<table:table-row>{''.join(map(cell.format, ['0012', '12 kg', '12,00']))}</table:table-row>"
    text = opendocument("spreadsheet", f'<table:table table:name="S">{row}</table:table>').text
    assert text == "[Sheet: S]\n0012,12 (shown as 12 kg),12\n"
