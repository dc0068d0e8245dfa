"""The one place where a model's text becomes HTML."""

import re
from collections.abc import Callable
from functools import partial
from html import escape, unescape
from sys import getsizeof
from threading import Lock

import comrak
import nh3
from cachetools import LRUCache, cached

from chatapp.rendering import delimiters, maths
from chatapp.rendering.highlight import CLASSES, highlight
from chatapp.rendering.structure import keep_structure

EXTENSIONS = comrak.ExtensionOptions()
EXTENSIONS.table = EXTENSIONS.strikethrough = EXTENSIONS.autolink = EXTENSIONS.cjk_friendly_emphasis = True
EXTENSIONS.tasklist = EXTENSIONS.math_dollars = EXTENSIONS.math_latex = True
OPTIONS = comrak.RenderOptions()
OPTIONS.escape = True  # raw HTML is shown as text
OPTIONS.hardbreaks = True  # in a chat, a line break is meant

TAGS = "p br hr h1 h2 h3 h4 h5 h6 blockquote ul ol li pre code em strong del a table thead tbody tr th td span"
CITATION = re.compile(r"/documents/(?:files/[0-9a-f-]+|[0-9]+/[0-9a-f]+\.[0-9a-f]+)/[0-9]+/[0-9]+")  # a page of ours
cleaner = partial(
    nh3.Cleaner,
    tags={*TAGS.split(), *maths.TAGS.split()},
    attributes={
        "a": {"href"},
        "ol": {"start"},
        "th": {"align"},
        "td": {"align"},
        "pre": {"tabindex", "data-language"},
        "*": set(),
    },
    tag_attribute_values={**maths.ATTRIBUTES, "span": {"tabindex": {"0"}}},
    allowed_classes={"span": {*CLASSES.values(), "formula"}, "li": {"task"}},
    url_schemes={"http", "https", "mailto"},
    link_rel="noopener noreferrer nofollow",
    set_tag_attribute_values={"a": {"target": "_blank"}, "pre": {"tabindex": "0"}, "table": {"tabindex": "0"}},
)
CLEANER = cleaner(url_relative="deny")
CITING_CLEANER = cleaner(url_relative=lambda url: url if CITATION.fullmatch(url) else None)
IMAGE = re.compile(r'<img src="([^"]*)" alt="([^"]*)"[^>]*>')
TASK = re.compile(r'<li><input type="checkbox"( checked="")? disabled="" /> (\n<p>)?')
SOURCE = re.compile(
    r'<pre><code class="language-(?P<language>[^"]*)"[^>]*>(?P<code>[^<]*)</code></pre>'
    r'|<span data-math-style="(?P<style>\w+)"(?P<brackets> data-brackets)?>(?P<latex>[^<]*)</span>'
)
# Most frames of a stream: HTML that the sanitiser, the dearest step, would only respell. It has no free attribute.
HARMLESS = re.compile(
    r"""(?: [^<>&\r\xa0]++ | &(?:amp|lt|gt|quot);
    | </?(?:p|strong|em|del|code|pre|ul|ol|li|h[1-6]|blockquote|table|thead|tbody|tr|th|td)> | <br[ ]/>
    | <ol[ ]start="\d+"> | <t[hd][ ]align="(?:left|center|right)"> | <pre[ ]tabindex="0"[ ]data-language="[a-z]+">
    )*+""",
    re.VERBOSE,
)
RESPELLINGS = {"&quot;": '"', "<br />": "<br>", "<pre>": '<pre tabindex="0">', "<table>": '<table tabindex="0">'}
LANGUAGE = re.compile(r"[a-z0-9+#.-]{1,30}")
NESTING = re.compile(r"<(/?)(?:blockquote|ul|ol|em|strong|del)\b")
BLANK_LINE = re.compile(r"\n[ \t]*\n")
SPARE_CELLS = 2000
MAX_DEPTH = 100  # the sanitiser's time, and a browser's, grow with the square of the depth
MAX_BRACKETS = 2000  # the parser reads to the paragraph's end for each `\(` or `\[` that is not closed
MAX_ENRICHED = 50_000  # characters of code and maths in one reply; what comes after them stays plain
PIECE_CHARACTERS = 30  # what each piece counts for on top of its length
REPLY_CACHE_BYTES = 16_000_000
PIECE_CACHE_BYTES = 4_000_000


class Renderer:
    """Finishes the blocks of one reply, in order. With no allowance, code and maths stay plain."""

    def __init__(self, allowance: int = MAX_ENRICHED) -> None:
        self.allowance = allowance

    def finish(self, html: str) -> str:
        """Turns the parser's HTML into what is shown, and sanitises it.

        An image becomes a link, since loading it would send whatever is in its address to its host.
        """
        if "<i" in html:
            html = IMAGE.sub(lambda image: f'<a href="{image[1]}">{image[2] or image[1]}</a>', html)
            html = TASK.sub(lambda task: f'<li class="task">{task[2] or ""}{"☑" if task[1] else "☐"} ', html)
        return sanitise(SOURCE.sub(self.enrich, html))

    def enrich(self, found: re.Match[str]) -> str:
        if found["style"]:
            return self.formula(found["latex"], found["style"], in_brackets=bool(found["brackets"]))
        language, code = found["language"].lower(), found["code"]
        if not LANGUAGE.fullmatch(language):
            return f"<pre><code>{code}</code></pre>"
        if not self.affords(code):
            return code_block(code, language)
        if language == "math" and (formula := converted(unescape(code), "block")):
            return f"<p>{scrolling(formula)}</p>"
        return code_block(highlighted(unescape(code), language) or code, language)

    def formula(self, latex: str, style: str, *, in_brackets: bool) -> str:
        if in_brackets:
            source = rf"\({latex}\)" if style == "inline" else rf"\[{latex}\]"
        else:
            source = f"${latex}$" if style == "inline" else f"$${latex}$$"
        if not self.affords(latex):
            return source
        if formula := converted(unescape(latex), "inline" if style == "inline" else "block"):
            return formula if style == "inline" else scrolling(formula)
        return f"<code>{source}</code>"

    def affords(self, source: str) -> bool:
        self.allowance -= len(source) + PIECE_CHARACTERS
        return self.allowance >= 0


def convert(text: str) -> str:
    """HTML that a Renderer has yet to finish and sanitise."""
    text = with_line_feeds(text)
    if has_too_many_cells(text) or text.count("\\(") + text.count("\\[") > MAX_BRACKETS:
        return verbatim(text)
    marked = keep_structure(delimiters.mark(text))
    html = delimiters.unmark(comrak.render_markdown(marked, EXTENSIONS, None, OPTIONS))
    return verbatim(text) if is_too_deep(html) else html


def sanitise(html: str) -> str:
    if not HARMLESS.fullmatch(html):
        return (CITING_CLEANER if 'href="/documents/' in html else CLEANER).clean(html)
    for written, respelt in RESPELLINGS.items():
        html = html.replace(written, respelt)
    return html


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def caching(function: Callable[..., str], max_bytes: int) -> Callable[..., str]:
    """Keeps the latest results. The bound is in bytes, since they differ in size by a factor of 100,000."""
    # An entry also holds its source, which is seldom longer than its HTML, and 300 bytes of tuples and links.
    cache: LRUCache[object, str] = LRUCache(max_bytes, getsizeof=lambda html: 2 * getsizeof(html) + 300)
    return cached(cache, lock=Lock())(function)


highlighted = caching(highlight, PIECE_CACHE_BYTES)
converted = caching(maths.mathml, PIECE_CACHE_BYTES)
render = caching(lambda text: Renderer().finish(convert(text)), REPLY_CACHE_BYTES)


def code_block(html: str, language: str) -> str:
    return f'<pre tabindex="0" data-language="{language}"><code>{html}</code></pre>'


def scrolling(formula: str) -> str:
    return f'<span class="formula" tabindex="0">{formula}</span>'


def verbatim(text: str) -> str:
    return f'<pre tabindex="0"><code>{escape(text)}</code></pre>\n'


def has_too_many_cells(text: str) -> bool:
    """Whether the text's tables would have far more cells than it has characters.

    A table's short rows are filled up with empty cells, so 13 KB of text could otherwise become 16 MB.
    """
    if "|" not in text:
        return False
    blocks = (block.split("\n") for block in BLANK_LINE.split(with_line_feeds(text)) if "|" in block)
    return sum(len(lines) * max(line.count("|") for line in lines) for lines in blocks) > len(text) + SPARE_CELLS


def is_too_deep(html: str) -> bool:
    if html.count("<") <= MAX_DEPTH:
        return False
    depth = 0
    for closing in NESTING.findall(html):
        depth += -1 if closing else 1
        if depth > MAX_DEPTH:
            return True
    return False
