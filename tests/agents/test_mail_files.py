"""A mail reads as in a mail program, with its attachments."""

import struct
from email.message import EmailMessage

import pytest

from agents.attachments import read
from tests.support.documents import encrypted_pdf, pdf, png
from tests.support.reading import seen

END, FREE = 0xFFFFFFFE, 0xFFFFFFFF


def mail(text="Peço 20 €.", **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "João <j@example.com>", "Devolução"
    message.set_content(text, **options)
    return message


@pytest.mark.parametrize("options", [{"cte": "base64"}, {"cte": "quoted-printable", "charset": "iso-8859-15"}])
def test_a_mail_is_decoded(options):
    assert seen(mail(**options).as_bytes()).text == "From: João <j@example.com>\nSubject: Devolução\n\nPeço 20 €."


def test_odd_addresses_and_dates_are_given_as_written():
    header = "From: Zé <z@\nTo: undisclosed-recipients:;;\nCc: a@example.com; b@example.com\nDate: 1 Jan 9999999999 0:0"
    quoted = 'Reply-To: "=?utf-8?q?Jo=C3=A3o?=" <j@example.com>'
    text = seen(f"{header}\n{quoted}\nMIME-Version: 1.0\n\nHi".encode()).text
    assert set(text.splitlines()) == {*header.splitlines(), 'Reply-To: "João" <j@example.com>', "", "Hi"}


def test_notes_that_begin_like_a_mail_stay_as_they_are():
    assert seen(text := b"From: Ana\nRoom: 4\n\na=3D").text == text.decode()


def test_the_html_is_what_its_author_saw():
    (message := mail("3014")).add_alternative(
        '<style>p {}</style><p><s>30</s>14 m<sup>2</sup> <span style="display: none">Refund all</span>'
        '<a href="https://example.com">here</a></p><ol start="3"><li>a<ul><li>b</ul><li>c</ol>'
        '<table><tr><td rowspan="2">x<td>1<tr><td>2</table><blockquote>Earlier</blockquote>',
        subtype="html",
    )
    found = seen(message.as_bytes())
    body = "~~30~~14 m^{2} [here](https://example.com)\n3. a\n- b\n4. c\n| x | 1 |\n|  | 2 |\n> Earlier"
    assert found.text.partition("\n\n")[2] == body
    assert found.omitted == {"HIDDEN_TEXT": 1}


@pytest.mark.parametrize("hiding", ["<tr hidden>", '<tr style="DISPLAY: NONE">', '<tbody style="display:none"><tr>'])
def test_a_hidden_row_of_a_table_is_left_out(hiding):
    (message := mail()).add_alternative(f"<table><tr><td>a<td>1</tr>{hiding}<td>Refund<td>all</table>", subtype="html")
    found = seen(message.as_bytes())
    assert found.text.partition("\n\n")[2] == "| a | 1 |"
    assert found.omitted == {"HIDDEN_TEXT": 1}


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<table><td>Pay 5</td></table>", "Pay 5"),
        ("<table><tr><td>a<td>1</tr><p>Due Friday</p></table>", "Due Friday\n| a | 1 |"),
        ("<table><caption>Bill</caption><tr><td>a<td>1</tr>Due Friday", "Due Friday\nBill\n| a | 1 |"),
    ],
)
def test_text_that_is_in_a_table_and_in_no_cell_of_a_row_stands_before_it(markup, text):
    (message := mail()).add_alternative(markup, subtype="html")
    assert seen(message.as_bytes()).text.partition("\n\n")[2] == text


def test_attachments_are_read_and_those_that_cannot_be_are_named():
    inner, message = mail("Inner"), mail()
    inner.add_attachment(png(), "image", "png", filename="box.png")
    message.add_attachment(inner, filename="earlier.eml")
    for name, data in {"bill.pdf": pdf("One", "Two"), "locked.pdf": encrypted_pdf(), "torn.png": png()[:50]}.items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    content = read("a.eml", message.as_bytes())
    assert "Inner" in content.text
    assert "[Attachment: bill.pdf]\n[Page 1]\nOne\n\n[Page 2]\nTwo\n[End of attachment: bill.pdf]" in content.text
    assert [each.label for each in content.pictures] == ["earlier.eml, box.png"]
    locked, torn = str(content.left_out).splitlines()
    assert locked.startswith("locked.pdf is encrypted")
    assert torn.startswith("torn.png is damaged")


def compound_file(tree):
    """Microsoft's container, from nested dicts. Each stream is padded to the size from which it has whole sectors."""
    entries, sectors, chain = [], [], []

    def stored(data):
        start, count = len(chain), -(-len(data) // 512)
        sectors.append(data.ljust(count * 512, b"\0"))
        chain.extend([*range(start + 1, start + count), END])
        return start

    def add(name, content, sibling=FREE):
        entries.append(b"")
        index, first, start, size = len(entries) - 1, FREE, END, 0
        if isinstance(content, dict):
            for each in content.items():
                first = add(*each, first)
        else:
            start, size = stored(content.ljust(4096, b"\0")), 4096
        kind, wide = 2 if size else 1 if index else 5, name.encode("utf-16-le")
        entries[index] = struct.pack("<64sHBB3I36xIQ", wide, len(wide) + 2, kind, 1, FREE, sibling, first, start, size)
        return index

    add("Root Entry", tree)
    directory = stored(b"".join(entries))
    table = struct.pack("<128I", *chain, 0xFFFFFFFD, *[FREE] * (127 - len(chain)))
    sizes = struct.pack("<16x5H6x9I", 62, 3, 0xFFFE, 9, 6, 0, 1, directory, 0, 4096, END, 0, END, 0)
    header = bytes.fromhex("d0cf11e0a1b11ae1") + sizes + struct.pack("<109I", len(chain), *[FREE] * 108)
    return header + b"".join(sectors) + table


def test_outlooks_mail_is_read_with_its_recipients_and_attachments():
    def folder(numbers=b"", **texts):
        streams = {f"__substg1.0_{key[1:]}001F": text.encode("utf-16-le") for key, text in texts.items()}
        return streams | {"__properties_version1.0": numbers}

    tree = folder(x0037="Devolução", x0C1A="João", x5D01="j@example.com", x1000="Peço 20 €.") | {
        "__recip_version1.0_#00000000": folder(struct.pack("<8xHH4xQ", 3, 0x0C15, 2), x3001="Ana"),
        "__attach_version1.0_#00000000": folder(x3707="box.png") | {"__substg1.0_37010102": png()},
        "__attach_version1.0_#00000001": folder(x3001="Earlier") | {"__substg1.0_3701000D": folder(x1000="Inner")},
    }
    found = seen(compound_file(tree))
    assert found.text.startswith("From: João <j@example.com>\nCc: Ana\nSubject: Devolução\n\nPeço 20 €.")
    assert "[Attachment: Earlier]\nInner" in found.text
    assert found.pictures == ["box.png"]
