"""Rendering the templates. Everything in them is escaped, and no page has a script."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from threadwise.app.operations import reports
from threadwise.domain.audit.terms import excerpt
from threadwise.domain.inputs.text import encodable, one_line, shorten

_STYLE = files(__package__).joinpath("templates/style.css").read_text("utf-8")
STYLE_HASH = f"sha256-{b64encode(sha256(_STYLE.encode()).digest()).decode()}"

_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
)
_templates.globals["style"] = Markup(_STYLE)
_templates.filters.update(
    duration=reports.duration,
    excerpt=excerpt,
    flat=reports.flat,
    iso=reports.time,
    one_line=one_line,
    shorten=shorten,
)


def render(template: str, **values: object) -> web.Response:
    html = _templates.get_template(template).render(values)
    return web.Response(text=encodable(html), content_type="text/html")


def see_other(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})
