"""Renders a streaming reply piece by piece, at a cost for each delta that does not grow with the reply."""

import re

from chatapp.rendering.markdown import Renderer, convert

# After a blank line, where it is already clear what the next line is: it starts with a letter, or it is complete.
BLOCK_START = re.compile(r"\n\n(?=[^\W\d_]|\S[^\n]*\n)")
MARKUP = r"\n*_`~|\[\])<>\\&"
PLAIN = re.compile(rf"[^{MARKUP}]*")
# What markup means is settled by the first letter or digit after it. A line's start and an entity take longer.
SETTLED = re.compile(rf"(?!.*```)[^\n&]*[^\W_][^{MARKUP}]*")
LAST_ROW_END = "</tr>\n</tbody>\n</table>\n"
MARKER_CHARACTERS = 8  # how far back plain text can change what came before
SMALL_BLOCK = 2000
GROWTH = 8  # a larger block is rendered again only once it has grown by an eighth, which keeps the total linear


class Blocks:
    """Blocks that can no longer change are closed, and sent once. The open rest is sent again when it changes shape.

    Code is coloured and maths converted only as their block closes.
    """

    def __init__(self, text: str = "") -> None:
        self.tail, self.unrendered = text, 0
        self.stale = self.in_code = False
        self.in_fence = False  # the open rest is one fenced block of code, which only a backtick can end
        self.renderer, self.tried = Renderer(), 0

    def add(self, text: str) -> dict[str, str]:
        """`html` to add to the closed blocks and `open_html` in place of the open ones, then text to `append`.

        Markup that has to wait for the next rendering comes as `unrendered`, to be shown below the open blocks.
        """
        plain = self.is_plain(text)
        self.tail += text
        self.unrendered += len(text)
        self.stale = self.stale or not plain
        if self.stale and self.unrendered * GROWTH >= len(self.tail) - SMALL_BLOCK:
            return self.render()
        return {"unrendered": text} if self.stale and not self.in_code else {"append": text}

    def is_plain(self, text: str) -> bool:
        """Whether the text can be appended as it is, with no change to what is already shown."""
        if self.in_fence:
            return "`" not in text and "\r" not in text
        if len(self.tail) <= MARKER_CHARACTERS:
            return False
        if PLAIN.fullmatch((end := self.tail[-MARKER_CHARACTERS:]) + text):
            return True
        if text.startswith(" ") and not self.in_code:
            end = end.rstrip("*`)")  # the parser took the text's end for a space already
        return bool(PLAIN.fullmatch(text) and SETTLED.fullmatch(end))

    def render(self) -> dict[str, str]:
        closed, rest = self.split()
        self.unrendered, self.stale = 0, False
        html, spaces = Renderer(allowance=0).finish(rest), " " if self.tail.endswith(" ") else ""
        self.in_code = html.endswith("\n</code></pre>\n")
        self.in_fence = self.in_code and self.tail.startswith("```") and self.tail.count("```") == 1
        if self.in_code and not self.tail.endswith("\n"):
            html, spaces = html.removesuffix("\n</code></pre>\n") + "</code></pre>\n", ""
        elif html.endswith(LAST_ROW_END) and not self.tail.endswith("\n"):
            html = without_empty_cells(html)  # or what is appended would land in the last column
            self.stale = self.tail.rstrip(" ").endswith("|")  # the cell that it belongs in is not there yet
        return {"html": closed, "open_html": html, "append": spaces}

    def split(self) -> tuple[str, str]:
        """Closes what can be closed. Returns its finished HTML, and the unfinished HTML of the rest."""
        whole = convert(self.tail)
        if starts := [start.end() for start in BLOCK_START.finditer(self.tail, self.tried)]:
            self.tried = starts[-1]
            head = convert(self.tail[: self.tried])
            # Not so inside a code block or a list.
            if whole.startswith(head) and head + (rest := convert(self.tail[self.tried :])) == whole:
                self.tail, self.tried = self.tail[self.tried :], 0
                return self.renderer.finish(head), rest
        return "", whole


def without_empty_cells(html: str) -> str:
    """HTML that ends in a table, less the empty cells with which the parser has filled up its last row."""
    end = len(html) - len(LAST_ROW_END)
    while html.startswith("></td>\n", html.index(">", start := html.rindex("<td", 0, end))):
        if html.endswith("<tr>\n", 0, start):
            break
        end = start
    return html[:end] + LAST_ROW_END
