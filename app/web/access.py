"""Programs show the token as a bearer token. People trade it for a cookie that opens only pages.

Nothing is stored: the cookie is its own expiry time, signed with the token. A form carries a
signature of the cookie, which another site can neither read nor make.
"""

import hmac
import re

from aiohttp import web
from aiohttp.typedefs import Handler

from threadwise.app.web import pages
from threadwise.app.web.reading import form
from threadwise.ports.clock import Clock

LOGIN_SECONDS = 12 * 3600
# A name and a query, so that a login leads to no other host, nor out of a proxy's prefix.
_OWN_PAGE = re.compile(r"[a-z-]*(\?[!-~]*)?")


class Access:
    def __init__(self, token: str, port: int, clock: Clock) -> None:
        self._token = token
        self._clock = clock
        self._cookie = f"threadwise-{port}"  # browsers share a host's cookies among its ports

    def for_programs(self, handler: Handler) -> Handler:
        async def guarded(request: web.Request) -> web.StreamResponse:
            if self._has_token(request):
                return await handler(request)
            error = {"error": "the token is missing or wrong; send `Authorization: Bearer TOKEN`"}
            return web.json_response(error, status=401, headers={"WWW-Authenticate": "Bearer"})

        return guarded

    def for_people(self, handler: Handler) -> Handler:
        async def guarded(request: web.Request) -> web.StreamResponse:
            if self._has_token(request):
                return await handler(request)
            if not self._is_logged_in(request):
                link = request.raw_path.removeprefix("/") if request.method == "GET" else ""
                return _login_page(link, was_wrong=False)
            if request.method == "POST":
                signature = (await form(request)).get("signature", "")
                if not _same(signature, self.form_signature(request)):
                    raise web.HTTPForbidden(text="This form is not from here. Reload the page.")
            return await handler(request)

        return guarded

    async def log_in(self, request: web.Request) -> web.Response:
        fields = await form(request)
        link = fields.get("next", "")
        if not _same(fields.get("token", "").strip(), self._token):
            return _login_page(link, was_wrong=True)
        until = str(int(self._clock.now() + LOGIN_SECONDS))
        response = pages.see_other(f"./{link}" if _OWN_PAGE.fullmatch(link) else "./")
        response.set_cookie(
            self._cookie,
            f"{until}.{self._signed('login', until)}",
            httponly=True,
            samesite="Strict",
            secure=request.headers.get("Origin", "").startswith("https:"),
        )
        return response

    async def log_out(self, _: web.Request) -> web.Response:
        response = pages.see_other("./")
        response.del_cookie(self._cookie)
        return response

    def form_signature(self, request: web.Request) -> str:
        return self._signed("form", request.cookies.get(self._cookie, ""))

    def _has_token(self, request: web.Request) -> bool:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        return scheme.lower() == "bearer" and _same(token.strip(), self._token)

    def _is_logged_in(self, request: web.Request) -> bool:
        until, _, signature = request.cookies.get(self._cookie, "").partition(".")
        return _same(signature, self._signed("login", until)) and int(until) > self._clock.now()

    def _signed(self, purpose: str, text: str) -> str:
        return hmac.digest(self._token.encode(), _bytes(f"{purpose} {text}"), "sha256").hex()


def _login_page(link: str, *, was_wrong: bool) -> web.Response:
    response = pages.render("login.html", link=link, was_wrong=was_wrong)
    response.set_status(401)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _same(given: str, right: str) -> bool:
    return hmac.compare_digest(_bytes(given), _bytes(right))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
