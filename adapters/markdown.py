"""Markdown as HTML that is safe to show. HTML inside the Markdown stays text."""

from collections.abc import Sequence

import nh3
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from markdown_it.token import Token

from threadwise.adapters.formulas import keep_formulas
from threadwise.adapters.table_cells import with_every_cell

_SCHEMES = {"http", "https", "mailto", "ftp", "magnet"}


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Any other link stays as it was written, so its address is not lost."""
        scheme, colon, _ = url.partition(":")
        return bool(colon) and scheme.lower() in _SCHEMES


def _source(_: object, tokens: Sequence[Token], index: int, *__: object) -> str:
    """A line such as "[1]: https://…" is meant to be read, though Markdown hides it."""
    label, url, title = (escapeHtml(tokens[index].meta[key]) for key in ("label", "url", "title"))
    return f'<p>[{label}]: <a href="{url}">{url}</a>{title and " " + title}</p>\n'


# Images would make the reader's client fetch a URL of the agent's choosing.
_markdown = (
    _Markdown("commonmark", {"html": False, "breaks": True, "inline_definitions": True})
    .enable(["table", "strikethrough"])
    .disable("image")
    .use(keep_formulas)
)
_markdown.add_render_rule("definition", _source)
_TAGS = "a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s strong table tbody td th thead tr ul"
_cleaner = nh3.Cleaner(
    tags=set(_TAGS.split()),
    attributes={"a": {"href"}, "code": {"class"}, "ol": {"start"}},
    url_schemes=_SCHEMES,
    url_relative="deny",
    link_rel=None,
)


def to_html(markdown: str) -> str:
    return _cleaner.clean(_markdown.render(with_every_cell(markdown, _markdown))).strip()
