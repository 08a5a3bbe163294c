"""Trying a Matrix account out. It never syncs, since a sync would take the device's room keys."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from uuid import uuid4

from attrs import evolve
from mautrix.api import Method

from threadwise.adapters.checks import causes, failure
from threadwise.adapters.http import open_session
from threadwise.adapters.matrix.api import CLIENT, Api, ServerError
from threadwise.adapters.matrix.login import Login, log_in, login_slot
from threadwise.adapters.matrix.rooms import is_encrypted, read_room
from threadwise.adapters.matrix.settings import MatrixSettings
from threadwise.domain.chat.policy import CHANNEL_SETTINGS
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import dict_at, list_at, text_at
from threadwise.domain.matrix.policy import USER_ID
from threadwise.domain.routing.keys import digest
from threadwise.ports.checks import Finding
from threadwise.ports.transport import AccountRefused, TransportError, Vault

MAX_ROOMS = 200
_ROOMS_AT_ONCE = 10
_SHORT_SECONDS = 5
_PASSING_DEVICE = "THREADWISECHECK"
_OWN_DEVICE = "log in with password instead of access_token, so that the bot gets its own device"


async def check(account: MatrixSettings, vault: Vault) -> AsyncIterator[Finding]:
    """What is saved to `vault` must not reach the gateway's."""
    async with AsyncExitStack() as stack:
        session = open_session(account.homeserver, account.ca_file)
        api = Api(account.homeserver, await stack.enter_async_context(session))
        try:
            login = await _log_in(api, account, vault, stack)
        except TransportError as error:
            yield failure("login", error, key="homeserver", otherwise=_login_fix(account, error))
            return
        is_saved = account.password and not login.device_id.startswith(_PASSING_DEVICE)
        how = " with the gateway's saved token; the password was not tried" if is_saved else ""
        yield Finding("ok", "login", f"logged in as {login.user_id}{how}")
        if account.encryption and account.access_token:
            yield await _device(api, login, vault)
        async for finding in _people(api, account):
            yield finding
        async for finding in _rooms(api, account, login):
            yield finding


async def _log_in(api: Api, account: MatrixSettings, vault: Vault, stack: AsyncExitStack) -> Login:
    """Logins are rationed, so the gateway's token is used if it works. Its device is never."""
    if account.access_token:
        return await log_in(api, account, vault)
    saved = await vault.load(login_slot(account)) or {}
    if saved.get("homeserver") == account.homeserver:
        with suppress(AccountRefused):
            by_token = evolve(account, password=None, access_token=saved["access_token"])
            return await log_in(api, by_token, vault)
    api.token, device = "", f"{_PASSING_DEVICE}{uuid4().hex[:8].upper()}"
    await vault.save(login_slot(account), {"device_id": device})
    stack.push_async_callback(_log_out, api, device)
    return await log_in(api, account, vault)


async def _log_out(api: Api, device: str) -> None:
    """That deletes the device."""
    try:
        if api.token:
            async with asyncio.timeout(_SHORT_SECONDS):
                await api.call(Method.POST, f"{CLIENT}/logout", body={})
    except (TransportError, TimeoutError):
        raise TransportError(f"could not log out; remove the device {device} by hand") from None


def _login_fix(account: MatrixSettings, error: TransportError) -> str:
    answer = next((e for e in causes(error) if isinstance(e, ServerError)), None)
    if answer is None and isinstance(error, AccountRefused):
        return "correct user_id, or give that user's own login"
    if answer and answer.retry_after_seconds is not None:
        return f"there were too many logins: wait {answer.retry_after_seconds:.0f} s"
    if answer and answer.errcode and answer.status in (400, 401, 403):
        if account.access_token:
            return "set access_token to a current token; logging out of a client ends its token"
        return "correct password or user_id; with single sign-on, give access_token instead"
    return "set homeserver to the client API's URL, which Element shows under Help & About"


async def _device(api: Api, login: Login, vault: Vault) -> Finding:
    if not login.device_id:
        return Finding("fault", "encryption", "the token has no device", _OWN_DEVICE)
    query = {"device_keys": {login.user_id: [login.device_id]}}
    known = await api.call(Method.POST, f"{CLIENT}/keys/query", body=query)
    has_keys = dict_at(known, "device_keys", login.user_id, login.device_id)
    if has_keys and not await vault.load(f"olm-account {digest(login.user_id, login.device_id)}"):
        detail = f"the device {login.device_id} has keys from another client or an earlier state"
        return Finding("fault", "encryption", detail, _OWN_DEVICE)
    return Finding("ok", "encryption", f"no other client has keys on the device {login.device_id}")


async def _people(api: Api, account: MatrixSettings) -> AsyncIterator[Finding]:
    """Only those on the bot's own server: asking about others would wait for theirs."""
    own_server = account.user_id.partition(":")[2]
    for key in ("allow", "allow_bots"):
        for user in filter(USER_ID.fullmatch, getattr(account, key)):
            if user.partition(":")[2] == own_server and await _is_unknown(api, user):
                # A warning, since a user without a profile gets the same answer.
                detail = f"the homeserver knows no {user}"
                yield Finding("warning", key, detail, f"correct the id in {key}; case matters")


async def _is_unknown(api: Api, user: str) -> bool:
    try:
        await api.get(f"{CLIENT}/profile", user)
    except ServerError as error:
        return error.status == 404
    return False


async def _rooms(api: Api, account: MatrixSettings, login: Login) -> AsyncIterator[Finding]:
    joined = list_at(await api.get(f"{CLIENT}/joined_rooms"), "joined_rooms")
    yield Finding("ok", "rooms", f"the bot is in {len(joined)} room{'s' * (len(joined) != 1)}")
    for key in CHANNEL_SETTINGS:
        for room_id in getattr(account, key):
            if room_id not in joined:
                fix = f"have someone in allow invite it while the gateway runs, or correct {key}"
                yield Finding("fault", key, f"the bot is not in {room_id}", fix)
    if account.encryption:
        return
    for start in range(0, min(len(joined), MAX_ROOMS), _ROOMS_AT_ONCE):
        some = joined[start : start + _ROOMS_AT_ONCE]
        for finding in await asyncio.gather(*(_unreadable(api, account, login, r) for r in some)):
            if finding:
                yield finding
    if len(joined) > MAX_ROOMS:
        detail = f"only {MAX_ROOMS} rooms were looked at"
        yield Finding("warning", "encryption", detail, "if another is encrypted, set encryption")


async def _unreadable(
    api: Api, account: MatrixSettings, login: Login, room_id: str
) -> Finding | None:
    if not await is_encrypted(api, room_id):
        return None
    room = await read_room(api, room_id)
    is_listed = not account.allow_channels or room_id in account.allow_channels
    if not (is_listed or room.is_direct_for(login.user_id)):
        return None
    title = one_line(room.title_for(login.user_id), 60)
    return Finding(
        "fault",
        "encryption",
        f'the room "{title}" ({room_id}) is encrypted, and encryption is off',
        'set encryption = true, which needs the "e2ee" extra, or take the bot out of the room',
    )


async def discover(server_name: str, ca_file: Path | None) -> str:
    """The client API's URL, as the server in a user id publishes it, or else that server's own."""
    url = f"https://{server_name}"
    with suppress(TransportError, TimeoutError):
        async with asyncio.timeout(_SHORT_SECONDS), open_session(url, ca_file) as session:
            published = await Api(url, session).get(".well-known/matrix/client")
        if (found := text_at(published, "m.homeserver", "base_url")).startswith("https://"):
            return found.rstrip("/")
    return url
