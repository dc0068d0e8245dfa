"""Word, PowerPoint, OpenDocument and RTF files read as their authors see them."""

import random

import pytest

from agents.attachments.office.numbering import ROMAN, numeral
from tests.support.documents import OFFICE, docx, paragraph, relationships, zipped
from tests.support.reading import seen

DRAWING = f'xmlns:a="{OFFICE}/drawingml/2006/main" xmlns:r="{OFFICE}/officeDocument/2006/relationships"'
CHART = f'xmlns:c="{OFFICE}/drawingml/2006/chart"'


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def word(body, **parts):
    return seen(docx("", body, **parts))


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        (run("30", "<w:strike/>") + run("14"), "~~30~~14"),
        (run("3", "<w:dstrike/>") + run("0 ", "<w:strike/>") + run("14", '<w:strike w:val="0"/>'), "~~30~~ 14"),
        (run("10") + run("6", '<w:vertAlign w:val="superscript"/>'), "10^{6}"),
        (run("10") + run("6", '<w:position w:val="8"/>'), "10^{6}"),
        (run("H") + run("2", '<w:position w:val="-2"/><w:sz w:val="19"/>'), "H_{2}"),
        (run("H") + run("2", '<w:rStyle w:val="Low"/>') + run("O"), "H_{2}O"),
        (run("5 ") + '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("g"), "5 μg"),
        (run("³", '<w:rFonts w:ascii="Symbol"/>') + run("5"), "≥5"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>', "☑"),
        ("<w:r><w:t>2</w:t><w:noBreakHyphen/><w:t>5</w:t></w:r>", "2-5"),
        (run("a_b *c* 1. [d]"), "a_b *c* 1. [d]"),
    ],
)
def test_word_keeps_the_marks_that_change_a_figure(runs, text):
    styles = (
        '<w:style w:styleId="Base"><w:rPr><w:vertAlign w:val="subscript"/></w:rPr></w:style>'
        '<w:style w:styleId="Low"><w:basedOn w:val="Base"/></w:style>'
    )
    found = word(f"<w:p>{runs}</w:p>", styles=styles)
    assert found.text == text
    assert not found.omitted


def test_word_says_what_it_leaves_out():
    deleted = "<w:del><w:r><w:delText>ten</w:delText></w:r></w:del>"
    unknown = '<w:r><w:sym w:font="Webdings" w:char="F061"/></w:r>'
    found = word(f"<w:p>{run('90')}{run(' or 60', '<w:vanish/>')}{deleted}{unknown}</w:p>")
    assert found.text == "90\ufffd"
    assert found.omitted == {"HIDDEN_TEXT": 1, "DELETIONS": 1, "SYMBOLS": 1}


def clause(list_id, depth=0, more=""):
    numbered = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>'
    return f"<w:p><w:pPr>{numbered}{more}</w:pPr>{run('x')}</w:p>"


STYLED = f'<w:p><w:pPr><w:pStyle w:val="Sub"/></w:pPr>{run("x")}</w:p>'
DELETED = clause(1, more="<w:rPr><w:del/></w:rPr>").replace(run("x"), f"<w:del>{run('x')}</w:del>")


@pytest.mark.parametrize(
    ("body", "labels"),
    [
        (clause(1) + clause(1, 1) + clause(1, 2) + clause(1) + clause(1, 1), "I. 1.1 (a) II. 2.1"),
        (clause(1) + STYLED + STYLED, "I. 1.1 1.2"),
        (clause(1) + clause(3) + clause(1), "I. II. III."),
        (clause(1) + clause(2) + clause(2) + clause(2, 1), "I. VII. VIII. 8.1"),
        (clause(1) + DELETED + clause(1), "I. II."),
        (clause(1, 1) + clause(1) + clause(0), "1.1 II."),
    ],
    ids=["nested", "by style", "continued", "restarted", "after a deletion", "from the second level"],
)
def test_word_numbers_clauses_as_word_does(body, labels):
    levels = [("upperRoman", "%1.", ""), ("decimal", "%1.%2", "<w:isLgl/>"), ("lowerLetter", "(%3)", "")]
    definition = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{form}"/>'
        f'<w:lvlText w:val="{text}"/>{more}</w:lvl>'
        for depth, (form, text, more) in enumerate(levels)
    )
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{definition}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{n}"><w:abstractNumId w:val="0"/>{restart * (n == 2)}</w:num>' for n in (1, 2, 3)
    )
    styles = (
        '<w:style w:styleId="Sub"><w:pPr><w:numPr><w:ilvl w:val="1"/><w:numId w:val="1"/></w:numPr></w:pPr></w:style>'
    )
    assert word(body, numbering=numbering, styles=styles).text.replace("x", "").split() == labels.split()


def test_a_roman_numeral_adds_up_to_its_number():
    for number in random.Random(0).sample(range(1, 4000), 300):
        worths = [ROMAN[sign] for sign in numeral(number, "lowerRoman")]
        assert sum(-a if a < b else a for a, b in zip(worths, [*worths[1:], 0], strict=True)) == number


def test_words_irregular_rows_keep_their_columns():
    def row(*texts, before="", first=""):
        cells = (f"<w:tc><w:tcPr>{first * (not n)}</w:tcPr>{paragraph(text)}</w:tc>" for n, text in enumerate(texts))
        return f"<w:tr><w:trPr>{before}</w:trPr>{''.join(cells)}</w:tr>"

    rows = row("a", "b", "c") + row("2", "3", before='<w:gridBefore w:val="1"/>') + row("", "", "9", before="<w:del/>")
    rows += row("sum", "5", first='<w:gridSpan w:val="2"/>')
    assert word(f"<w:tbl>{rows}</w:tbl>").text == "| a | b | c |\n|  | 2 | 3 |\n| sum |  | 5 |"


def test_words_headers_notes_and_comments_are_where_they_belong():
    references = '<w:r><w:footnoteReference w:id="4"/></w:r><w:r><w:commentReference w:id="0"/></w:r>'
    comments = "".join(f'<w:comment w:id="{n}" w:author="Ana">{paragraph(f"Say {n}.")}</w:comment>' for n in (0, 1))
    note = f'<w:footnote w:id="4">{paragraph("Net")}</w:footnote>'
    found = word(f"<w:p>{run('Pay 9')}{references}</w:p>", header=paragraph("Top"), footnotes=note, comments=comments)
    assert found.text.splitlines() == [
        "[Header]",
        "Top",
        "[End of header]",
        "Pay 9[^1] [Comment: Ana: Say 0.]",
        "[^1]: Net",
        "[Comment: Ana: Say 1.]",
    ]


def shape(text, look="", hidden=0):
    body = f"<p:txBody><a:p><a:r><a:t>{text}</a:t></a:r><a:r><a:rPr {look}/><a:t>2</a:t></a:r></a:p></p:txBody>"
    return f'<p:sp><p:nvSpPr><p:cNvPr hidden="{hidden}"/></p:nvSpPr>{body}</p:sp>'


def test_slides_are_pages_with_their_notes_and_the_figures_of_their_charts():
    def part(tag, shapes, more=""):
        tree = f"<p:cSld><p:spTree>{shapes}</p:spTree></p:cSld>"
        return f'<p:{tag} xmlns:p="{OFFICE}/presentationml/2006/main" {DRAWING} {more}>{tree}</p:{tag}>'

    def points(values):
        return "".join(f'<c:pt idx="{index}"><c:v>{value}</c:v></c:pt>' for index, value in values.items())

    series = f"<c:cat>{points({0: 'May', 1: 'June'})}</c:cat>"
    series += f"<c:val><c:formatCode>0%</c:formatCode>{points({1: 0.07})}</c:val>"
    chart = f'<c:chart {CHART} r:id="chart"/>'
    plot = f"<c:plotArea><c:ser>{series}</c:ser></c:plotArea>"
    frame = f"<p:graphicFrame><a:graphic><a:graphicData>{chart}</a:graphicData></a:graphic></p:graphicFrame>"
    listed = "".join(f'<p:sldId r:id="slide{n}"/>' for n in (2, 3, 1))
    parts = {
        "_rels/.rels": relationships(officeDocument="ppt/presentation.xml"),
        "ppt/presentation.xml": part("presentation", "").replace(
            "<p:cSld>", f"<p:sldIdLst>{listed}</p:sldIdLst><p:cSld>"
        ),
        "ppt/_rels/presentation.xml.rels": relationships(slide1="1.xml", slide2="2.xml", slide3="3.xml"),
        "ppt/1.xml": part("sld", shape("Old ", 'strike="sngStrike"') + frame, 'show="0"'),
        "ppt/_rels/1.xml.rels": relationships(chart="chart.xml"),
        "ppt/chart.xml": f"<c:chartSpace {CHART}><c:chart>{plot}</c:chart></c:chartSpace>",
        "ppt/2.xml": part("sld", shape("40 m", 'baseline="30000"') + shape("Floor", hidden=1)),
        "ppt/_rels/2.xml.rels": relationships(notesSlide="notes.xml"),
        "ppt/notes.xml": part("notes", shape("Say ")),
        "ppt/3.xml": part("sld", ""),
    }
    found = seen(zipped(parts))
    assert [page.strip().splitlines() for page in found.text.split("\f")] == [
        ["[Page 1]", "40 m^{2}", "[Speaker notes] Say 2"],
        ["[Page 2]"],
        ["[Page 3]", "[Hidden slide]", "Old ~~2~~", "[Chart]", "Series: June = 7%"],
    ]
    assert found.omitted == {"HIDDEN_TEXT": 1}


def test_rtf_may_raise_text_by_points():
    assert seen(rb"{\rtf1 10{\up8 6} H\dn2 2\dn0 O m\super\up0 2}").text == "10^{6} H_{2}O m^{2}"


def test_rtf_keeps_its_marks_and_leaves_out_what_is_unseen():
    found = seen(
        rb"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 Arial;}{\f1\fcharset2 Symbol;}}{\header\pard Top\par}"
        rb"\pard Pe\'e7o {\strike 30}14, 10\super 6\nosupersub , 5 {\f1 m}g{\v  floor \u8364?}{\deleted ten}"
        rb"{\*\annotation\plain Too high}\par\trowd\cellx1\cellx2\intbl\cell {\strike 7}\cell\row}"
    )
    assert found.text == "[Header: Top]\nPeço ~~30~~14, 10^{6}, 5 μg [Comment: Too high]\n\n|  | ~~7~~ |"
    assert set(found.omitted) == {"HIDDEN_TEXT", "DELETIONS"}
