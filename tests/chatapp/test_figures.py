"""A figure in a reply reads as the model wrote it: on the page, while it streams, and in a Markdown export."""

import re
import threading
from html.parser import HTMLParser

import comrak
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.rendering.blocks import Blocks
from chatapp.rendering.inert import inert_markdown
from chatapp.rendering.markdown import render
from tests.support.server import until
from tests.support.site import REFUND
from tests.support.streams import answer, calls, finish, stream, text

INLINE_TAGS = {"a", "code", "del", "em", "span", "strong", "math", "mrow", "mi", "mn", "mo", "mtext"}


class Reader(HTMLParser):
    """The text that a browser shows, with a list's numbers."""

    def __init__(self):
        super().__init__()
        self.text, self.numbers = "", []

    def handle_starttag(self, tag, attributes):
        self.text += "" if tag in INLINE_TAGS else " "
        if tag in ("ol", "ul"):
            self.numbers.append(int(dict(attributes).get("start", 1)) if tag == "ol" else None)
        elif tag == "li" and self.numbers[-1] is not None:
            self.text += f"{self.numbers[-1]}. "
            self.numbers[-1] += 1

    def handle_endtag(self, tag):
        self.text += "" if tag in INLINE_TAGS else " "
        if tag in ("ol", "ul"):
            self.numbers.pop()

    def handle_data(self, data):
        self.text += data


def read(html):
    (reader := Reader()).feed(html)
    reader.close()
    return " ".join(reader.text.split())


def exported(markdown):
    """As a viewer shows it that has GitHub's dialect: one tilde strikes, and dollar signs make maths."""
    extensions, options = comrak.ExtensionOptions(), comrak.RenderOptions()
    extensions.table = extensions.strikethrough = extensions.autolink = extensions.math_dollars = True
    options.unsafe_ = True
    return comrak.render_markdown(inert_markdown(markdown), extensions, None, options)


def frames(markdown, size):
    """The text so far and the page's HTML after each delta, put together as docs/websocket.md says."""
    blocks, closed, still_open = Blocks(), "", ""
    for end in range(size, len(markdown) + size, size):
        delta = blocks.add(markdown[end - size : end])
        closed, still_open = closed + delta.get("html", ""), delta.get("open_html", still_open)
        at = re.search(r"(?:</(?:p|ul|ol|li|blockquote|table|tbody|tr|td|h\d)>\n?)*\Z", still_open).start()
        still_open = still_open[:at] + delta.get("append", "") + still_open[at:]
        yield markdown[:end], closed + still_open


def streamed(markdown, size=1):
    return list(frames(markdown, size))[-1][1]


VIEWS = pytest.mark.parametrize("view", [render, streamed, exported])

# Each N becomes a number.
FIGURES = ["N~N days", "N~N天", "~N", "(~$N)", "N%~N%", "N ~ N", "N~~N", "N°C~N°C", "¥N~¥N", "-N~-N"]
FIGURES += ["N*N*N cm", "Ncm*Ncm", "N厘米*N厘米", "苹果*N", "N * N", "N*(N+N)*N", "$N*N", "N*$N", "N**N", "x**N"]
FIGURES += ["N*x*y", "N*酒店", "N****N", "N_N_N", "N%_N", "N^N", "N^-N", "#N", "N#", "N<N", "N>N", "<N", "N&N"]
FIGURES += ["$N", "R$ N", "R$N", "US$N", "$N (R$ N)", "$N/US$ N", "N$", "N €", "€N", "¥N", "￥N", "N元", "£N"]
FIGURES += ["$N-$N", "$N or N$", "($/kg)", "N ($)", "$N/€N", "-$N", r"N\N", r"C:\N\N", "a[N](N+N)"]
FIGURES += ["[N]", "[N]: N", "+N", "N - N", "N/N", "N:N", "https://e.test/~N/N_N"]
NUMBERS = st.sampled_from(["0", "3", "5", "10", "55", "007", "2024", "1.5", "20,50", "1,100.00"])


@st.composite
def figures(draw, shapes=FIGURES):
    return re.sub("N", lambda _: draw(NUMBERS), draw(st.sampled_from(shapes)))


@st.composite
def phrases(draw):
    """Markdown, and what it must read as."""
    written = shown = "Take"
    for figure in draw(st.lists(figures(), min_size=1, max_size=4)):
        gap = draw(st.sampled_from([" ", ", or ", " and ", "，运费", "。"]))
        markup = draw(st.sampled_from(["", "", "", "**", "*", "~~", "`"]))
        could_close = (markup == "~~" and "~~" in figure) or (markup == "*" and "*酒" in figure)
        if markup and not could_close:
            written, shown = f"{written} {markup}at {figure} each{markup} so", f"{shown} at {figure} each so"
        else:
            written, shown = written + gap + figure, shown + gap + figure
    return written, shown


@st.composite
def blocks(draw):
    """Markdown, and what it must read as."""
    written, shown = zip(*draw(st.lists(phrases(), min_size=1, max_size=3)), strict=True)
    match draw(st.sampled_from(["lines", "numbers", "table", "start"])):
        case "lines":
            prefix = draw(st.sampled_from(["", "- ", "* ", "> ", "## "]))
            return "\n".join(prefix + line for line in written), " ".join(shown)
        case "numbers":
            numbers = [draw(st.sampled_from([2, 3, 4, 10, 100])) for _ in written]
            lines = [f"{n}{draw(st.sampled_from('.)'))} {line}" for n, line in zip(numbers, written, strict=True)]
            return "\n".join(lines), " ".join(f"{n}. {line}" for n, line in zip(numbers, shown, strict=True))
        case "table":
            cells = f"{shown[0]} {' | '.join(shown[1:])}".strip()  # those beyond the header's stay in the last
            return f"| a | b |\n|---|--:|\n| {' | '.join(written)} |", f"a b {cells}"
    starts = ["> N kg", ">= N", ">N", "+ N", "- N", "- $N", "N\n+ N\n- N\n= N", "2024. So", "007) So", "[N]: N"]
    start = draw(figures(starts))
    return f"Then:\n\n{start}\n\n{written[0]}", f"Then: {' '.join(start.split())} {shown[0]}"


REPLIES = st.lists(blocks(), min_size=1, max_size=3).map(
    lambda parts: ("\n\nNext\n\n".join(each for each, _ in parts), " Next ".join(each for _, each in parts))
)


@given(REPLIES)
def test_rendering_never_joins_or_drops_digits_units_or_currency_signs(reply):
    written, shown = reply
    assert read(render(written)) == shown


@given(REPLIES, st.integers(1, 12))
def test_no_frame_of_a_stream_joins_or_drops_digits(reply, size):
    written, shown = reply
    for so_far, html in frames(written, size):
        assert re.findall(r"\d+", read(html)) == re.findall(r"\d+", so_far)
    assert read(html) == shown


@given(REPLIES)
def test_an_export_never_joins_or_drops_digits_units_or_currency_signs(reply):
    written, shown = reply
    assert read(exported(written)) == re.sub(r"(https[!-~]+)(?=[，。])", r"\1 ", shown)  # the space ends the link


@VIEWS
@pytest.mark.parametrize(
    "reply",
    [
        "3~5 days, or 7~10",
        "30*40*50 cm",
        "$10 (R$ 55)",
        "Price ($) and tax ($)",
        "Rent ($/m^2) and tax ($)",
        "价格$5，折后4$。",
        "Prices are $$ here and $$ there",
        "Ana: $$ (4 stars), Bo: $$ (3 stars)",
        "price*count*rate",
        "体积=长*宽*高",
        "单价*数量*（1-折扣）*税率",
        "preço*área*índice",
        "138****5678 或 139****1234",
        "CPF ***.456.789-** e ***.123.456-**",
        "Card ****1234 or ****5678",
        "12\n+ 5\n---\n17",
        "100\n- 20\n- 5",
        "12\n* 5\n= 60",
        "5\n-\n3",
        "~~~5 days",
        "1. Ana\n1. Bo\n3. Cy",
        "3. Three\n2. Two\n1. One",
        "2. 7. Ana\n   1. Bo",
        "2019. Founded\n2024. Sold",
        "[1]: https://e.test/7",
        "[^1]: 500",
        "\u2e1a 3~5, 7~9 and $10 (R$ 55)",
    ],
)
def test_a_figure_reads_as_written(view, reply):
    assert read(view(reply)) == " ".join(reply.split())


@VIEWS
@pytest.mark.parametrize(
    ("reply", "html"),
    [
        ("*5 kg*, _6 kg_ and **7 kg**", "<em>5 kg</em>, <em>6 kg</em> and <strong>7 kg</strong>"),
        ("**30*40*50**, *2*3*, ***5***.", "<strong>30*40*50</strong>, <em>2*3</em>, <em><strong>5</strong></em>."),
        ("共**100**元，*重点*内容", "共<strong>100</strong>元，<em>重点</em>内容"),
        ("the *n*th and **2**nd", "the <em>n</em>th and <strong>2</strong>nd"),
        ("~~$10~~ $8, 原价~~100~~80元", "<del>$10</del> $8, 原价<del>100</del>80元"),
        ("~~3~5~~ days", "<del>3~5</del> days"),
        ("- 5\n- 7", "<li>5</li>\n<li>7</li>"),
        ("- 5 apples", "<li>5 apples</li>"),
        ("+ pears\n+ 5 apples", "<li>5 apples</li>"),
        ("1. Tea\n   - $5", "<li>$5</li>"),
        ("- > 5 kg\n- - 5", "<li>&gt; 5 kg</li>\n<li>- 5</li>"),
        ("1. a\n1. b", "<ol>\n<li>a</li>\n<li>b</li>\n</ol>"),
        ("1. a\n   1. b\n   2. c\n2. d", "<li>b</li>\n<li>c</li>\n</ol>\n</li>\n<li>d</li>"),
        ("> She said:\n> 5 is enough", "<blockquote>"),
        ("> 1. First", "<blockquote>\n<ol>"),
        ("`3~5 7~9 2*3*4 $1 R$ <br>`", "<code>3~5 7~9 2*3*4 $1 R$ &lt;br&gt;</code>"),
        ("```\n1. a\n5. b\n\n+ 5\n|a|\n|-|\n|1|2|\n```", "1. a\n5. b\n\n+ 5\n|a|\n|-|\n|1|2|"),
        ("See [it][1].\n\n[1]: https://e.test/~a/~b", None),
        (r"\$5, 2\*3, 1\~2 and &euro;5", "$5, 2*3, 1~2 and €5"),
        ("| a |\n|-|\n| `1|2` |", "<td><code>1|2</code></td>"),
    ],
)
def test_real_markup_still_works(view, reply, html):
    if html:
        assert html in view(reply)
    elif view is not streamed:  # a block that has been sent is not linked until the reply has ended
        assert 'href="https://e.test/~a/~b"' in view(reply)


@pytest.mark.parametrize(
    "formula",
    [
        "$5$",
        "$2 x^2 + 3 x$",
        "$2x + 3$",
        "$2 x$",
        "$1, 2, 3$",
        "$[0, 1)$",
        "$O(n log n)$",
        "$2*3*4$",
        r"$2 \pi R$",
        "$$5$$",
        "$-1 < x$",
    ],
)
def test_real_maths_is_still_drawn_beside_a_price(formula):
    html = render(f"For $10, take {formula} at R$ 55.")
    assert html.count("<math") == 1
    assert re.sub("<math.*</math>|<[^>]*>", "", html) == "For $10, take  at R$ 55.\n"
    assert formula in inert_markdown(f"For $10, take {formula} at R$ 55.")


@pytest.mark.parametrize(
    ("formula", "shown"),
    [
        ("$50% + 3$", "50%+3"),
        (r"\(2 1/2\)", "2 1/2"),
        (r"\(1\\2\hspace{1cm}3\)", "1 2 3"),
        (r"\(3~5\)", "3∼5"),
        (r"\(\text{\$5, 6%}\)", "$5, 6%"),
        ("$2^10$", "$2^10$"),
        (r"\(10^-3\)", r"\(10^-3\)"),
    ],
)
def test_a_formula_keeps_its_figures(formula, shown):
    assert read(render(formula)) == shown


def test_a_formula_in_brackets_gains_no_dollar_signs_while_it_streams():
    assert read(streamed(r"It is \(5\), or \[6 + 1\]")) == r"It is \(5\), or \[6 + 1\]"


@pytest.mark.parametrize("row", ["| 1 | It costs 1234567890", "| 1 |            1234567890"])
def test_what_streams_into_a_row_lands_in_its_own_cell(row):
    assert re.search("<td>1</td>\n<td>[^<]*1234567890</td>", streamed(f"| a | b | c |\n|-|-|-|\n{row}"))


def test_a_line_that_starts_with_a_tag_is_a_paragraph():
    assert render("<div>5\n6</div>") == "<p>&lt;div&gt;5<br>\n6&lt;/div&gt;</p>\n"


@VIEWS
@pytest.mark.parametrize(
    ("reply", "address"),
    [
        ("https://example.com/help。如有问题", "https://example.com/help"),
        ("见（https://example.com/a?b=1）和", "https://example.com/a?b=1"),
        ("**https://example.com/a**，请查收", "https://example.com/a"),
        ("“https://example.com/a” is it", "https://example.com/a"),
        ("见 www.example.com了解", "http://www.example.com"),
        ("https://example.com/wiki/京、津", "https://example.com/wiki/%E4%BA%AC"),
        ("[a](https://example.com/a，b)", "https://example.com/a%EF%BC%8Cb"),
        ("<https://example.com/a，b>", "https://example.com/a%EF%BC%8Cb"),
    ],
)
def test_a_bare_link_ends_at_chinese_punctuation(view, reply, address):
    assert re.findall('href="([^"]*)"', view(reply, len(reply)) if view is streamed else view(reply)) == [address]


@VIEWS
def test_a_break_tag_breaks_the_line_only_in_a_tables_cell(view):
    html = view("Use <br>.\n\n| a<br>b |\n|-|\n| 1<br>2<BR />3 `<br>` &lt;br&gt; <br class=a> |")
    assert read(html) == "Use <br>. a b 1 2 3 <br> <br> <br class=a>"


def test_a_reply_cannot_forge_the_marks_that_stand_in_for_its_characters():
    assert read(render("|a|\n|-|\n|1\ufdd02 \u2e1a\ufdd3\u2e1a|")) == "a 1\ufffd2 \u2e1a\ufffd\u2e1a"


def export_of(chat):
    return chat.client.request("GET", f"{chat.path}/export.md").text


def test_an_export_marks_a_reply_that_is_being_written_and_one_that_was_stopped(clerk, model):
    model.script(stream(text("It costs 1"), threading.Event()))
    chat = clerk.chat().send()
    until(lambda: chat.last["text"] == "It costs 1")
    assert export_of(chat).endswith("It costs 1\n\n*This reply was still being written.*\n")
    chat.post("stop").rest()
    assert export_of(chat).endswith("It costs 1\n\n*This reply was stopped before it was finished.*\n")


def test_an_export_marks_a_reply_that_was_rejected(clerk, model):
    model.script(answer("No need."), calls(("refund", REFUND)))
    chat = clerk.chat().send(tool_choice="required").rest()
    remark = "*This reply was rejected, and the model was asked again. The model did not call a tool.*"
    assert f"No need.\n\n{remark}\n" in export_of(chat)


def test_an_export_sets_the_remark_on_a_cut_off_reply_apart_from_its_text(clerk, model):
    model.script(stream(text("```\n1"), finish("length")))
    assert export_of(clerk.ask()).endswith("```\n1\n```\n\n*This reply was cut off by the model's output cap.*\n")
