"""Access tokens for XOAUTH2, by a refresh token or, without one, the client's own credentials."""

import asyncio

from threadwise.adapters.email.settings import EmailSettings
from threadwise.adapters.tls import tls_context
from threadwise.domain.email.refusals import token_refusal_passes
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json, dict_at, text_at
from threadwise.domain.routing.keys import digest
from threadwise.ports.clock import Clock
from threadwise.ports.transport import AccountRefused, TransportError, Vault

_RENEW_EARLY_SECONDS = 60


class Tokens:
    def __init__(self, account: EmailSettings, vault: Vault, clock: Clock) -> None:
        self._account = account
        self._vault = vault
        self._clock = clock
        self._token = ""
        self._valid_until = 0.0
        self._lock = asyncio.Lock()

    def discard(self) -> None:
        """A server refused the token."""
        self._valid_until = 0.0

    async def get(self) -> str:
        async with self._lock:
            if self._clock.now() >= self._valid_until:
                await self._renew()
            return self._token

    async def _renew(self) -> None:
        account = self._account
        # Microsoft hands out a new refresh token each time. One newly configured replaces ours.
        slot = f"refresh-token {digest(account.oauth_refresh_token or '')}"
        refresh_token = await self._vault.load(slot) or account.oauth_refresh_token
        form = {
            "grant_type": "refresh_token" if refresh_token else "client_credentials",
            "refresh_token": refresh_token,
            "client_id": account.oauth_client_id,
            "client_secret": account.oauth_client_secret,
            "scope": account.oauth_scope,
        }
        status, grant = await self._request({key: value for key, value in form.items() if value})
        if not text_at(grant, "access_token"):
            error = text_at(grant, "error")
            passes = token_refusal_passes(status, error, text_at(grant, "error_description"))
            failure = TransportError if passes else AccountRefused
            raise failure(f"no OAuth token: HTTP {status} {one_line(error)}")
        if text_at(grant, "refresh_token") not in ("", refresh_token):
            await self._vault.save(slot, grant["refresh_token"])
        lifetime = str(grant.get("expires_in", ""))
        self._token = grant["access_token"]
        self._valid_until = (
            self._clock.now()
            + (int(lifetime) if lifetime.isdecimal() else 600)
            - _RENEW_EARLY_SECONDS
        )

    async def _request(self, form: dict[str, str]) -> tuple[int, Json]:
        import aiohttp  # a mail bot with a password has no other use for it

        from threadwise.adapters.http import new_session

        account = self._account
        try:
            async with (
                new_session(timeout=aiohttp.ClientTimeout(account.timeout_seconds)) as session,
                session.post(
                    str(account.oauth_token_url),
                    data=form,
                    ssl=tls_context(account.ca_file),
                    allow_redirects=False,
                ) as response,
            ):
                return response.status, dict_at(await response.json(content_type=None))
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise TransportError(f"no OAuth token: {str(error) or type(error).__name__}") from None
