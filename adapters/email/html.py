"""HTML mail as the plain text that its client would have sent: quotes get ">", links their URL.

The tags are read by a pattern because `html.parser` takes quadratic time on unclosed tags, and
parsers that build a tree do on deep nesting. Nothing here needs a tree.
"""

import re
from html import unescape

_MAX_INDENT = 10

# Every branch that starts also matches, at the end of the text if need be, so none is retried.
_MARKUP = re.compile(
    r"""<(?: !--.*?(?:-->|\Z)
           | (?P<hidden>script|style|title|xml)(?=[\s>]).*?(?:</(?P=hidden)\s{0,9}>|(?=<body)|\Z)
           | [!?][^>]*+>?
           | (?P<closing>/)?(?P<tag>[a-z][a-z0-9:_-]*+)(?![@.+])
             (?P<attributes>(?>[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?)*+)>?
         )""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
_EMBEDDED_DATA = re.compile(rb";base64,[A-Za-z0-9+/=\r\n]{1000,}+")
_HREF = re.compile(r"""\bhref\s{0,9}=\s{0,9}["']?(https?://[^\s"'>]{1,2000})""", re.IGNORECASE)
_NO_BORDER = re.compile(r"border:\s?(?:medium )?none", re.IGNORECASE)
_LONG_NUMBER = re.compile(r"&#\d{20,}+;?")  # `unescape` raises on thousands of digits
_SPACES = re.compile(r"[ \t\n\f]+")

_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "table", "pre"}
_BLOCKS = {
    *("div", "tr", "li", "ul", "ol", "dl", "dt", "dd", "blockquote", "hr", "address", "center"),
    *("section", "article", "header", "footer", "aside", "figure", "caption", "form", "body"),
}


def without_embedded_data(html: bytes) -> bytes:
    """Drop pictures in data: URLs, which would count towards the limit on HTML."""
    return _EMBEDDED_DATA.sub(b"", html)


def html_to_text(html: str) -> str:
    writer = _Writer()
    position = 0
    for markup in _MARKUP.finditer(html):
        if markup.start() > position:
            writer.write(html[position : markup.start()])
        position = markup.end()
        if tag := markup["tag"]:
            if markup["closing"]:
                writer.close(tag.lower())
            else:
                writer.open(tag.lower(), markup["attributes"])
    writer.write(html[position:])
    writer.end_line()
    return "\n".join(writer.lines).strip("\n")


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._pieces: list[str] = []
        self._bullet = ""
        self._after_blank = True
        self._quote_depths = [0]
        self._lists: list[int | None] = []  # the last number of each open list, if it has numbers
        self._preformatted = 0
        self._link = ""
        self._link_text: list[str] = []
        self._is_spaced = True

    def write(self, text: str) -> None:
        if "&" in text:
            text = unescape(_LONG_NUMBER.sub("\ufffd", text))
        if self._link:
            self._link_text.append(text)
        if self._preformatted:
            *whole_lines, text = text.split("\n")
            for line in whole_lines:
                self._pieces.append(line)
                self.end_line(even_if_empty=True)
        else:
            text = _SPACES.sub(" ", text)
            if not self._pieces or self._pieces[-1].endswith(" "):
                text = text.lstrip(" ")
        if text:
            self._pieces.append(text)

    def open(self, tag: str, attributes: str) -> None:
        if tag == "p":
            # Outlook makes each line a paragraph without margins.
            self._is_spaced = "Mso" not in attributes
        self._break_at(tag)
        if tag == "br":
            self.end_line(even_if_empty=True)
        elif tag == "blockquote":
            # Gmail's indent button makes a blockquote too, but one without the bar.
            is_indent = _NO_BORDER.search(attributes) and "border-left" not in attributes
            self._quote_depths.append(self._quote_depths[-1] + (not is_indent))
        elif tag == "a":
            link = _HREF.search(attributes)
            self._link, self._link_text = link[1].replace("&amp;", "&") if link else "", []
        elif tag in ("td", "th") and self._pieces:
            self.write(" | ")
        elif tag == "hr":
            self._add_line("_" * 32)
        elif tag == "pre":
            self._preformatted += 1
        elif tag in ("ul", "ol"):
            self._lists.append(0 if tag == "ol" else None)
        elif tag == "li":
            self._start_item()

    def close(self, tag: str) -> None:
        self._break_at(tag)
        if tag == "blockquote" and len(self._quote_depths) > 1:
            self._quote_depths.pop()
        elif tag == "a" and self._link:
            text = "".join(self._link_text).strip()
            if text and self._link.rstrip("/").partition("//")[2] not in text:
                self._pieces.append(f" <{self._link}>")
            self._link = ""
        elif tag == "pre" and self._preformatted:
            self._preformatted -= 1
        elif tag in ("ul", "ol") and self._lists:
            self._lists.pop()

    def end_line(self, *, even_if_empty: bool = False) -> None:
        if self._pieces or even_if_empty:
            line = "".join(self._pieces).replace("\xa0", " ")
            self._pieces.clear()
            self._add_line(line if line == "-- " else line.rstrip())

    def _add_line(self, line: str) -> None:
        if line:
            line, self._bullet = self._bullet + line, ""
        if line or not self._after_blank or self._preformatted:
            depth = min(self._quote_depths[-1], _MAX_INDENT)
            self.lines.append(f"{'>' * depth} {line}" if depth else line)
        self._after_blank = not line

    def _break_at(self, tag: str) -> None:
        if tag in _BLOCKS or tag in _PARAGRAPHS:
            self.end_line()
            if tag in _PARAGRAPHS and (tag != "p" or self._is_spaced):
                self._add_line("")

    def _start_item(self) -> None:
        marker = "- "
        if self._lists and (number := self._lists[-1]) is not None:
            self._lists[-1] = number + 1
            marker = f"{number + 1}. "
        self._bullet = "  " * min(len(self._lists) - 1, _MAX_INDENT) + marker
