"""HTML mail as the plain text that its client would have sent: quotes get ">", links their URL.

The tags are read by a pattern because `html.parser` takes quadratic time on unclosed tags, and
parsers that build a tree do on deep nesting. Nothing here needs a tree.
"""

import re
from collections.abc import Iterator

from threadwise.domain.email.decoding import decode_base64
from threadwise.domain.inputs.text import unescaped

_MAX_INDENT = 10
_MAX_HEAD_BYTES = 100_000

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
_EMBEDDED_DATA = re.compile(
    rb"data:([\w.+-]{1,40}/[\w.+-]{1,80})(?:;[\w=.-]{1,80}){0,3};base64,([A-Za-z0-9+/=\r\n]++)"
)
_CHARSET = re.compile(
    rb"""<(?:meta\s[^<>]{0,300}?charset|\?xml\s[^<>]{0,99}?encoding)\s{0,9}=[\s"']{0,9}([\w:.-]{1,40})""",
    re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""([\w:-]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_WEB_ADDRESS = re.compile(r"https?://", re.IGNORECASE)
_QUOTE_CLASS = re.compile(r"gmail_quote|yahoo_quoted|protonmail_quote|moz-cite-prefix")
_NO_BORDER = re.compile(r"border:\s?(?:medium )?none", re.IGNORECASE)
_STRETCH = re.compile(r"\S++(?>[ \t]++\S++)*+")
_EXPONENT = re.compile(r"[-+−]?\d")
_SPACES = re.compile(r"[ \t\n\f]+")

_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "table", "pre"}
_BLOCKS = {
    *("div", "tr", "li", "ul", "ol", "dl", "dt", "dd", "blockquote", "hr", "address", "center"),
    *("section", "article", "header", "footer", "aside", "figure", "caption", "form", "body"),
}


def declared_charset(html: bytes) -> str | None:
    found = _CHARSET.search(html, 0, _MAX_HEAD_BYTES)
    # Whatever could be searched as ASCII is not UTF-16, though Word says so.
    return found[1].decode() if found and b"utf-16" not in found[1].lower() else None


def without_embedded_data(html: bytes) -> tuple[bytes, Iterator[tuple[str, bytes]]]:
    """Take out pictures in data: URLs, each with its type. They would count towards the limit."""
    found = _EMBEDDED_DATA.finditer(html)
    pictures = ((each[1].decode().lower(), decode_base64(each[2])) for each in found)
    return _EMBEDDED_DATA.sub(b"", html), pictures


def read_html(html: str) -> tuple[str, list[str]]:
    """The text, and a line for each picture and link that has no place in it."""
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
    writer.end_link()
    writer.end_line()
    return "\n".join(writer.lines).strip("\n"), list(dict.fromkeys(writer.asides))


def _attributes(markup: str) -> dict[str, str]:
    found = _ATTRIBUTE.findall(markup)
    return {name.lower(): " ".join("".join(value).split()) for name, *value in reversed(found)}


def _number(attributes: str, name: str, default: int) -> int:
    value = _attributes(attributes).get(name, "")
    return int(value) if value.isdecimal() and len(value) < 10 else default


def _strikes_out(tag: str, attributes: str) -> bool:
    return tag in ("s", "strike", "del") or (tag == "span" and "line-through" in attributes)


def _filled_in(tag: str, field: dict[str, str]) -> str:
    if (kind := field.get("type", tag).lower()) in ("checkbox", "radio", "option"):
        return " [x] " if "checked" in field or "selected" in field else " [ ] "
    return "" if kind in ("hidden", "password") else field.get("value", "")


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.asides: list[str] = []
        self._pieces: list[str] = []
        self._bullet = ""
        self._after_blank = True
        self._quote_depths = [0]
        self._lists: list[int | None] = []  # the last number of each open list, if it has numbers
        self._preformatted = 0
        self._link = ""
        self._link_text: list[str] = []
        self._is_spaced = True
        self._struck: list[str] = []  # the tag that strikes out, once for each of its kind within
        self._is_raised = False
        self._has_columns = False  # a table with headings is no mere layout
        self._cells = 0

    def write(self, text: str) -> None:
        text = unescaped(text)
        if self._link:
            self._link_text.append(text)
        if self._struck:
            text = _STRETCH.sub(r"~~\g<0>~~", text)
        elif self._is_raised and _EXPONENT.match(text):
            text = f"^{text}"
        self._is_raised = False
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
        self._note_style(tag, attributes)
        self._break_at(tag)
        if tag == "br":
            self.end_line(even_if_empty=True)
        elif tag == "blockquote":
            # Gmail's indent button makes a blockquote too, but one without the bar.
            is_indent = _NO_BORDER.search(attributes) and "border-left" not in attributes
            self._quote_depths.append(self._quote_depths[-1] + (not is_indent))
        elif tag == "a":
            self.end_link()
            self._link = _attributes(attributes).get("href", "").replace("&amp;", "&")
        elif tag in ("img", "video", "audio", "iframe", "source"):
            self._add_picture(_attributes(attributes))
        elif tag in ("table", "tr", "td", "th"):
            self._open_in_table(tag)
        elif tag in ("input", "option"):
            self.write(_filled_in(tag, _attributes(attributes)))
        elif tag == "div" and _QUOTE_CLASS.search(attributes):
            self._add_line("")  # sets its attribution apart, as the client's plain text does
        elif tag == "hr":
            self._add_line("_" * 32)
        elif tag == "pre":
            self._preformatted += 1
        elif tag in ("ul", "ol"):
            self._lists.append(_number(attributes, "start", 1) - 1 if tag == "ol" else None)
        elif tag == "li":
            self._start_item(attributes)

    def _note_style(self, tag: str, attributes: str) -> None:
        if tag == "p":
            # Outlook makes each line a paragraph without margins.
            self._is_spaced = "Mso" not in attributes
        self._is_raised |= tag == "sup"
        if tag in self._struck[:1] or (not self._struck and _strikes_out(tag, attributes)):
            self._struck.append(tag)

    def close(self, tag: str) -> None:
        self._break_at(tag)
        self._is_raised = False
        if tag in self._struck[:1]:
            self._struck.pop()
        if tag == "blockquote" and len(self._quote_depths) > 1:
            self._quote_depths.pop()
        elif tag == "a":
            self.end_link()
        elif tag == "pre" and self._preformatted:
            self._preformatted -= 1
        elif tag in ("ul", "ol") and self._lists:
            self._lists.pop()

    def end_link(self) -> None:
        link, text = self._link, "".join(self._link_text).strip()
        self._link, self._link_text = "", []
        if link.startswith("#") or link.split(":", 1)[-1].strip("/") in text:
            return
        if text and _WEB_ADDRESS.match(link):
            self._pieces.append(f" <{link}>")
        else:
            self._add_aside(f"{text[:200] or 'link'} <{link}>")

    def _add_picture(self, attributes: dict[str, str]) -> None:
        alt, source = unescaped(attributes.get("alt", "")), attributes.get("src", "")
        if alt and not alt.isascii() and not any(map(str.isalnum, alt)):
            self.write(alt)  # an emoji
        elif _WEB_ADDRESS.match(source) and attributes.get("width") not in ("0", "1"):
            self._add_aside(f"[image: {alt}] <{source.replace('&amp;', '&')}>".replace(": ]", "]"))
        elif alt:
            self._add_aside(f"[image: {alt}]")

    def _add_aside(self, line: str) -> None:
        self.asides.append("> " * bool(self._quote_depths[-1]) + " ".join(line.split()))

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

    def _open_in_table(self, tag: str) -> None:
        self._has_columns = tag == "th" or (self._has_columns and tag != "table")
        self._cells = self._cells + 1 if tag in ("td", "th") else 0
        if self._cells and (self._pieces or (self._has_columns and self._cells > 1)):
            self.write(" | ")

    def _start_item(self, attributes: str) -> None:
        marker = "- "
        if self._lists and (number := self._lists[-1]) is not None:
            self._lists[-1] = _number(attributes, "value", number + 1)
            marker = f"{self._lists[-1]}. "
        self._bullet = "  " * min(len(self._lists) - 1, _MAX_INDENT) + marker
