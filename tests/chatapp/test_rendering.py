"""Model and tool text is inert, and an approver sees all of an argument."""

import re
from html import unescape
from html.parser import HTMLParser

import comrak
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.calls.display.arguments import shown_arguments
from chatapp.common.visible import visible
from chatapp.rendering import maths
from chatapp.rendering.blocks import Blocks
from chatapp.rendering.highlight import LEXERS
from chatapp.rendering.inert import inert_markdown
from chatapp.rendering.markdown import CLEANER, TAGS, Renderer, caching, convert, render

HOSTILE = ["<script>", "<img src=x onerror=a>", "<form>", "![a](", "[a](", "javascript:a", "http://e.test/", "data:,"]
HOSTILE += ["$", "$$", r"\text{", r"\href{javascript:a}{b}", r"\color{red}", r"\style{top:0}{a}", "}", "```html\n"]
HOSTILE += ["\\", "~~~", "[a]: ", "[a]", "!", "> ", "    ", " ", "\r", "<!--", "<javascript:a>", "&#106;avascript:a"]
MARKUP = st.lists(st.sampled_from([*HOSTILE, ")", '"', "<", ">", "`", "```", "\n", "\n\n", "- [ ] ", "|", "-|-", "*"]))
BLOCKS = ["Plain words go on here.", "**Bold** start", "# Title", "- a\n- b", "1. a\n\n2. b", "> quote", "---"]
BLOCKS += ["```py\na = 1\n\nb = 2\n```", "| a | b |\n|---|---|\n| 1 | 2 |", "    code\n\n    more"]
BLOCKS += ["So $a^2$ costs $5.", "$$\na\n+ b\n$$", "- [x] done"]
ATTRIBUTES = {"href", "rel", "target", "start", "align", "class", "tabindex", "data-language"}


class Inspector(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag in TAGS.split() + maths.TAGS.split()
        for name, value in attributes:
            assert name in ATTRIBUTES or value in maths.ATTRIBUTES[tag][name]
            assert name != "href" or re.match("https?:|mailto:", value)


@given(MARKUP)
def test_no_text_becomes_script_a_form_or_an_image(pieces):
    Inspector().feed(render("".join(pieces)))


@given(MARKUP, st.lists(st.sampled_from([*BLOCKS, "7. a", "|a|\n|:-:|\n|b<br>c|", '"a" & b\nc'])))
def test_html_that_skips_the_sanitiser_is_what_the_sanitiser_would_give(pieces, blocks):
    for text in ("".join(pieces), *blocks):
        html = Renderer(allowance=0).finish(convert(text))
        assert CLEANER.clean(html) == html


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("<b>x</b> <tool_call>", "&lt;b&gt;x&lt;/b&gt; &lt;tool_call&gt;"),
        ("![chart](https://e.test/?secret)", 'href="https://e.test/?secret"'),
        ("[out](/accounts/logout/)", 'nofollow">out</a>'),
        ("Tea is **$3** and cake is $4.50.", "Tea is <strong>$3</strong> and cake is $4.50."),
        ("请看**「说明」**部分", "<strong>「说明」</strong>"),
        ("| a |\n|--:|\n| 1 |", '<td align="right">1</td>'),
        ("|a" * 700 + "|\n" + "|-" * 700 + "|\n" + "x\n" * 700, "<code>|a|a"),
        ("| a |\n|-|", '<table tabindex="0">'),
        ("- [x] a\n- [ ] b", '<li class="task">☑ a</li>\n<li class="task">☐ b</li>'),
        ("```Python\nif a: b\n```", '<pre tabindex="0" data-language="python"><code><span class="keyword">if</span>'),
        ("```perl\nif (1) {}\n```", "<code>if (1) {}\n</code>"),
        ("```py\nif " + "a" * 400, "<code>if a"),
        ("```py\n" + "if a: b\n" * 1001, "<code>if a"),
        ("$x^2$", "<math><mrow><msup><mi>x</mi><mn>2</mn>"),
        (r"the \(n\)th and $k$th", "<mi>k</mi></mrow></math>th"),
        ("\\[\na\n=\nb\n+ c\n\\]", '<span class="formula" tabindex="0"><math display="block">'),
        (r"$\text{<b>}$", "<mtext>&lt;b&gt;</mtext>"),
        (r"$a\hspace{999em}b$", '<mspace width="0.333em"></mspace>'),
        ("$x$ " * 2000, "</math> $x$ $x$"),
        (r"See \[1\] for $5, or `$x`.", "See [1] for $5, or <code>$x</code>."),
        ("[a](https://e.test/?$top=1)", 'href="https://e.test/?$top=1"'),
        (r"\(" * 2001, r"<code>\(\("),
        ("$" + r"\sideset{_a}{^b}" * 40 + "c$", r"<code>$\sideset"),
        (">" * 50_000 + " deep", "<code>&gt;&gt;"),
    ],
    ids=lambda value: value[:20],
)
def test_how_text_is_rendered(markdown, html):
    assert html in render(markdown)
    assert "logout" not in render(markdown)


@given(st.lists(st.sampled_from(BLOCKS), min_size=1, max_size=8), st.integers(1, 15))
def test_streamed_blocks_add_up_to_the_whole_reply(blocks, size):
    text, stream = "\n\n".join(blocks) + "\n", Blocks()
    parts = [stream.add(text[at : at + size]) for at in range(0, len(text), size)]
    assert "".join(part.get("html", "") for part in parts) + render(stream.tail) == render(text)
    if "$" not in stream.tail and "```" not in stream.tail:
        assert parts[-1]["open_html"] == render(stream.tail)


@pytest.mark.parametrize("line", ["Some **words**.\n\n", "- an item\n", "| a | b |\n", "x = 1\n\n"])
def test_what_is_sent_grows_no_faster_than_the_reply(line):
    def sent(lines):
        stream = Blocks({"|": "| a | b |\n|-|-|\n", "x": "```\n"}.get(line[0], ""))
        return sum(len(value) for _ in range(lines) for value in stream.add(line).values())

    assert sent(10_000) < 11 * sent(1000)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("pay\u202egro.live", "pay⟨U+202E⟩gro.live"),
        ("a\u200b\u00a0\u3164\U000e0041\t", "a⟨U+200B⟩⟨U+00A0⟩⟨U+3164⟩⟨U+E0041⟩⟨U+0009⟩"),
        (" a b \nc ", "␣a b ↵\nc␣"),
        ("⟨U+200B⟩", "⟨U+27E8⟩U+200B⟩"),
        ("Århus 春 😀", "Århus 春 😀"),
    ],
)
def test_invisible_characters_are_made_visible(value, shown):
    assert visible(value) == shown


def test_each_argument_is_shown_whole_and_exactly():
    rows = shown_arguments({"order_id": "", "n\u200b": 2**53 + 1, "items": [{"a": "\u202e"}]}, "")
    assert [(row["label"], row["value"]) for row in rows] == [
        ("Order id", '""'),
        ("n⟨U+200B⟩", "9007199254740993"),
        ("Items", '[\n  {\n    "a": "⟨U+202E⟩"\n  }\n]'),
    ]


def test_rows_that_wait_for_a_long_tables_next_rendering_do_not_land_in_its_last_cell():
    stream = Blocks("| a | b |\n|-|-|\n" + "| 1 | 2 |\n" * 1000)
    stream.render()
    assert stream.add("| 3 | 4 |\n") == {"unrendered": "| 3 | 4 |\n"}


def text_of(html):
    return unescape(re.sub("<[^>]*>", "", html))


@pytest.mark.parametrize("text", ["R$ 5 e R$ 6", "$5-$10", "US$5/US$6", "5$/6$", "$HOME/$USER, $a:$b or ${A}/${B}"])
def test_prices_and_shell_variables_are_no_maths(text):
    assert render(text) == f"<p>{text}</p>\n"


@pytest.mark.parametrize(
    "latex",
    [r"\frac{a", "a^b^c", r"\nosuch", r"\def\a{x}\a", r"\phantom{a}", "a+" * 1000 + "a", "{" * 900 + "a" + "}" * 900],
    ids=lambda value: value[:20],
)
def test_bad_or_oversized_latex_shows_as_its_source(latex):
    assert render(f"${latex}$") == f"<p><code>${latex}$</code></p>\n"


@pytest.mark.parametrize("language", sorted(set(LEXERS.values())))
def test_coloured_code_is_exactly_its_source(language):
    code = '\n\tif (a < 1) { "&amp;" } # $x $A/$B \\[1\\]  \n$$\n+ 1\n$$\n<b c="d">\n[e]\nf: 1\n\n'
    assert text_of(render(f"```{language}\n{code}```")) == code + "\n"


def test_code_is_plain_while_it_streams_and_coloured_once_it_closes():
    stream = Blocks()
    assert stream.add("```py\nif a and b or")["open_html"].endswith("<code>if a and b or</code></pre>\n")
    assert stream.add(" c") == {"append": " c"}
    assert 'class="keyword"' in stream.add(": d\n```\n\nNext")["html"]


def test_the_cache_forgets_what_was_used_longest_ago():
    computed = []
    remembered = caching(lambda text: computed.append(text[0]) or text, 100_000)
    for letter in "abcdaeab":
        remembered(letter * 10_000)
    assert "".join(computed) == "abcdeb"


@given(MARKUP, st.booleans())
def test_an_export_is_inert_in_a_viewer_that_allows_html(pieces, github):
    extensions, options = comrak.ExtensionOptions(), comrak.RenderOptions()
    extensions.table = extensions.autolink = github
    options.unsafe_ = True
    html = comrak.render_markdown(inert_markdown("".join(pieces)) + "\n\n# Next", extensions, None, options)
    Inspector().feed(html)
    assert "<!--" not in html
    assert html.endswith("<h1>Next</h1>\n")


@pytest.mark.parametrize(
    ("text", "exported"),
    [
        ("**a** < b, [c](https://e.test) <https://e.test> `<b> ![a](b)`\n\n> ```\n> <b>\n> ```\n\n    <i>", None),
        ("<b> ![a](https://e.test) [a](javascript:a)", r"&lt;b> \![a](https://e.test) [a]\(javascript:a)"),
        ("~~~~html\n<b>", "~~~~html\n<b>\n~~~~"),
        ("a|b\n-|-\n`|<b>`", "a|b\n-|-\n`|&lt;b>`"),
    ],
)
def test_an_export_changes_only_what_it_must(text, exported):
    assert inert_markdown(text) == (exported or text)
