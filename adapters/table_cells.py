"""Markdown drops the cells of a row that has more than its header. Here the extra bars become text."""

import re

from markdown_it import MarkdownIt

_BAR = re.compile(r"(?<!\\)\|")
_CODE_OR_FORMULA = re.compile(r"`[^`]++`|\$(?!\s)[^$]++(?<!\s)\$")
_LINE_BREAK = re.compile(r"\r\n?|\n")


def with_every_cell(markdown: str, parser: MarkdownIt) -> str:
    if "|" not in markdown:
        return markdown
    lines, columns = _LINE_BREAK.split(markdown), 0
    for token in parser.parse(markdown):
        if token.type in ("table_open", "th_open"):
            columns = columns + 1 if token.type == "th_open" else 0
        elif token.type == "tr_open" and token.map and columns:
            lines[token.map[0]] = _within(lines[token.map[0]], columns)
    return "\n".join(lines)


def _within(row: str, columns: int) -> str:
    """Bars in code or a formula are the likeliest to be text. Failing that, the last cell grows."""
    if len(_dividers(row)) >= columns:
        row = _CODE_OR_FORMULA.sub(lambda span: _BAR.sub(r"\\|", span[0]), row)
    extra = set(_dividers(row)[columns - 1 :])
    return _BAR.sub(lambda bar: "\\|" if bar.start() in extra else "|", row)


def _dividers(row: str) -> list[int]:
    """Where the bars between cells are: not those at the row's ends."""
    first, last = len(row) - len(row.lstrip("> \t")), len(row.rstrip()) - 1
    return [bar.start() for bar in _BAR.finditer(row) if first < bar.start() < last]
