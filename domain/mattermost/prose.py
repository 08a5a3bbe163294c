"""The part of a post in which the server looks for mentions.

Its Markdown is not quite CommonMark: only quotes, lists and code are blocks, a fence may be
indented at will below a paragraph, and a bare URL is a link. Where it is not certain that the
server skips something, it counts as prose.
"""

import re
from collections.abc import Iterator

from threadwise.domain.inputs.text import unescaped

PADDING = "\0"
"""Follows a character that was spelled as an entity or with a backslash, up to that length."""

_QUOTE = 0  # among open containers; a list item is the width by which its lines are indented
_MAX_DEPTH = 15
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_ITEM = re.compile(r"(?:[-+*]|([0-9]{1,9})[.)])(?= |$)")
_FENCE = re.compile(r"(`{3,}+|~{3,}+)[^`]*$")
_BACKTICKS = re.compile("`+")
_REST_OF_URL = re.compile(r"[^ \t\r\n<>]+")
_MARKUP = re.compile(
    r"""
      (?P<spelled> \\[!-/:-@[-`{-~] | &\#?[A-Za-z0-9]{1,32}; )
    | (?P<backticks> `+ )
    | (?P<opening> !?\[ )
    | (?P<destination> \]\( (?> (?: [^\s()<>`\\] | \([^\s()<>`\\]*+\) )* )
                       (?:[ ]"[^"`\\\n]*+")? \) )
    | (?P<unclear> \]\( | \]\[[^][`]*+` | ://[^ \t\r\n`]{0,2000}+` )
    | (?P<closing> \] )
    | (?P<url> (?: (?<![A-Za-z0-9])(?i:https?|ftp):// | (?<![^ \t\r\n*_~)<])www[0-9]{0,3}\. )
               [^\W_] (?> (?:[^\W_]|[.-]){0,255} ) (?=[/:?\#]) )
    | (?P<emoji> (?<![A-Za-z0-9_]) :[a-z0-9_+-]++: (?![A-Za-z0-9_]) )
    """,
    re.VERBOSE,
)


def prose_of(text: str) -> str:
    """The text with all else blanked, so that each character is still in its place."""
    text = text.replace(PADDING, "\1")
    pieces, done = [], 0
    for start, end in _paragraphs(text):
        pieces += [" " * (start - done), *_inline(text[start:end])]
        done = end
    return "".join(pieces).ljust(len(text))


def _paragraphs(text: str) -> list[tuple[int, int]]:
    found: list[tuple[int, int]] = []
    containers: list[int] = []
    fence, in_paragraph = "", False
    for line in _LINE.finditer(text):
        rest, kept = _inside(line[0].rstrip().replace("\t", "    "), containers)
        if fence and kept == len(containers):
            closing = rest.lstrip(" ")
            if _indent(rest) < 4 and closing.startswith(fence) and not closing.strip(fence[0]):
                fence = ""
            continue
        follows_item = kept < len(containers) and containers[kept] != _QUOTE
        interrupts = in_paragraph and kept == len(containers)
        rest, opened = _opened(rest, _MAX_DEPTH - kept, follows_item, interrupts)
        in_paragraph = in_paragraph and not opened
        is_indented_code = _indent(rest) >= 4 and not in_paragraph
        opening = None if is_indented_code else _FENCE.match(rest.lstrip(" "))
        is_prose = bool(rest) and not (is_indented_code or opening)
        if is_prose and in_paragraph:
            found[-1] = (found[-1][0], line.end())
        else:
            containers[kept:] = opened
            found += [line.span()] if is_prose else []
        fence, in_paragraph = opening[1] if opening else "", is_prose
    return found


def _inside(line: str, containers: list[int]) -> tuple[str, int]:
    """The line less the marks of the containers that it continues, and how many those are."""
    for kept, width in enumerate(containers):
        if width == _QUOTE and _is_quote(line):
            line = line.lstrip(" ")[1:].removeprefix(" ")
        elif width != _QUOTE and (not line or _indent(line) >= width):
            line = line[width:]
        else:
            return line, kept
    return line, len(containers)


def _opened(line: str, most: int, follows_item: bool, interrupts: bool) -> tuple[str, list[int]]:
    """The line less the marks of the containers that it opens, and those."""
    opened: list[int] = []
    while len(opened) < most:
        item = _ITEM.match(line, _indent(line)) if follows_item or _indent(line) < 4 else None
        if _is_quote(line):
            opened.append(_QUOTE)
            line = line.lstrip(" ")[1:].removeprefix(" ")
        elif item and not (interrupts and (item.end() == len(line) or int(item[1] or 1) != 1)):
            gap = _indent(line[item.end() :])
            opened.append(item.end() + (gap if 0 < gap < 5 else 1))
            line = line[opened[-1] :]
        else:
            break
        follows_item = interrupts = False
    return line, opened


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _is_quote(line: str) -> bool:
    return line.startswith((">", " >", "  >", "   >"))


def _inline(paragraph: str) -> Iterator[str]:
    """Its pieces, with code spans, links' addresses and emojis blanked."""
    last_runs = {run[0]: run.start() for run in _BACKTICKS.finditer(paragraph)}
    brackets: list[str] = []
    # A link's definition may hold a backtick that opens nothing.
    is_certain = not (last_runs and paragraph.lstrip(" >").startswith("[") and "]:" in paragraph)
    done = 0
    while markup := _MARKUP.search(paragraph, done):
        yield paragraph[done : markup.start()]
        kind, piece, is_hidden = markup.lastgroup, markup[0], False
        if kind == "spelled":
            piece = _decoded(piece)
        elif kind == "backticks" and is_certain and last_runs.get(piece, 0) > markup.end():
            runs = _BACKTICKS.finditer(paragraph, markup.end())
            closing = next(run for run in runs if run[0] == piece)
            piece, is_hidden = paragraph[markup.start() : closing.end()], True
        elif kind == "opening":
            brackets.append(piece)
        elif kind == "unclear":
            piece, is_certain = piece[0], False
        elif kind == "destination" and is_certain and brackets:
            is_hidden = True
            if brackets.pop() == "[":  # no link holds another
                brackets, is_certain = [], "![" not in brackets
        elif kind in ("destination", "closing"):
            piece, brackets = "]", brackets[:-1]
        elif kind == "url" and is_certain and not brackets:
            url = _REST_OF_URL.match(paragraph, markup.start())
            is_certain = is_hidden = url is not None and "`" not in url[0]
            piece = url[0] if url and is_hidden else piece
        elif kind == "emoji":
            is_hidden = True
        done = markup.start() + len(piece)
        yield " " * len(piece) if is_hidden else piece
    yield paragraph[done:]


def _decoded(spelled: str) -> str:
    character = spelled[1] if spelled.startswith("\\") else unescaped(spelled)
    is_plain = len(character) == 1 and character.isascii()
    return character.ljust(len(spelled), PADDING) if is_plain else " " * len(spelled)
