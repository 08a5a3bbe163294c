"""Markdown as HTML that is safe to show. HTML inside the Markdown stays text."""

import nh3
from markdown_it import MarkdownIt

from threadwise.adapters.formulas import keep_formulas

# Images would make the reader's client fetch a URL of the agent's choosing.
_markdown = (
    MarkdownIt("commonmark", {"html": False, "breaks": True})
    .enable(["table", "strikethrough"])
    .disable("image")
    .use(keep_formulas)
)
_TAGS = "a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s strong table tbody td th thead tr ul"
_cleaner = nh3.Cleaner(
    tags=set(_TAGS.split()),
    attributes={"a": {"href"}, "code": {"class"}, "ol": {"start"}},
    url_schemes={"http", "https", "mailto", "ftp", "magnet"},
    url_relative="deny",
    link_rel=None,
)


def to_html(markdown: str) -> str:
    return _cleaner.clean(_markdown.render(markdown)).strip()
