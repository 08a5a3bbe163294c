"""Rules for markdown-it that leave formulas as written, with their stars and backslashes."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

_INLINE = re.compile(
    r"""
      \$\$ [^$`]++ \$\$
    | (?<![A-Za-z0-9]) \$ (?!\s) [^$`\n]++ (?<!\s) \$ (?![A-Za-z0-9{(])  # no price or variable
    | \\\( (?> (?: [^\\`] | \\[^()] )+ ) \\\)
    | \\\[ (?=[^][]*?[-+*=^_]|\s|[^][]*?\\[A-Za-z]) (?> (?: [^\\`] | \\[^][] )+ ) \\\]  # not \[1\]
    | (?<=[A-Za-z0-9)]) (?: \*(?=[A-Za-z0-9(]) | \*\*(?=[0-9]) )  # a product or a power
    """,
    re.VERBOSE,
)
_CLOSED_BY = {"$$": "$$", "\\[": "\\]"}


def keep_formulas(markdown: MarkdownIt) -> None:
    markdown.inline.ruler.before("escape", "formula", _inline)
    markdown.block.ruler.before("fence", "formula", _block, {"alt": ["paragraph"]})


def _inline(state: StateInline, silent: bool) -> bool:
    if not (formula := _INLINE.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += formula[0]
    state.pos = formula.end()
    return True


def _block(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """On lines of its own, where a leading "-" would begin a list and a "=" make a heading."""

    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].strip()

    if not (closing := _CLOSED_BY.get(line(first))):
        return False
    ends = (n for n in range(first + 1, end) if line(n) in ("", closing, *_CLOSED_BY))
    if (last := next(ends, None)) is None or line(last) != closing:
        return False
    if not silent:
        state.push("code_block", "code", 0).content = state.getLines(
            first, last + 1, state.blkIndent, True
        )
        state.line = last + 1
    return True
