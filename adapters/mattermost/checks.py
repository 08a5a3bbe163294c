"""Trying a Mattermost account out."""

from collections.abc import AsyncIterator

from threadwise.adapters.checks import failure
from threadwise.adapters.http import open_session
from threadwise.adapters.mattermost.api import Api, ServerError
from threadwise.adapters.mattermost.settings import MattermostSettings
from threadwise.adapters.mattermost.socket import open_socket
from threadwise.domain.chat.policy import CHANNEL_SETTINGS
from threadwise.domain.inputs.wire import text_at
from threadwise.domain.mattermost.policy import WEBHOOK
from threadwise.ports.checks import Finding
from threadwise.ports.clock import Clock
from threadwise.ports.transport import TransportError

_HELLO_SECONDS = 5
_NEW_TOKEN = "set token to a current one, from Integrations > Bot Accounts > Create New Token"
_RIGHT_URL = "set url to the server's own address, with its sub-path but without a team's name"


async def check(account: MattermostSettings, clock: Clock) -> AsyncIterator[Finding]:
    headers = {"Authorization": f"Bearer {account.token}"}
    async with open_session(account.url, account.ca_file, headers) as session:
        api = Api(account.url, session, clock)
        try:
            me = await api.get("users", "me")
        except TransportError as error:
            if isinstance(error, ServerError) and error.id and error.status in (401, 403):
                yield Finding(
                    "fault", "login", f"the server refused the token: {error}", _NEW_TOKEN
                )
            else:
                yield failure("login", error, key="url", otherwise=_RIGHT_URL)
            return
        if not text_at(me, "id"):
            yield Finding("fault", "login", "the answer is not a Mattermost server's", _RIGHT_URL)
            return
        yield Finding("ok", "login", f"logged in as @{text_at(me, 'username')}")
        async for finding in _people(api, account):
            yield finding
        async for finding in _channels(api, account):
            yield finding
        yield await _websocket(api)


async def _people(api: Api, account: MattermostSettings) -> AsyncIterator[Finding]:
    named = await _users(api, "usernames", account.usernames())
    resolved = account.with_ids({user["username"]: user["id"] for user in named})
    entries = {key: getattr(resolved, key) for key in ("allow", "allow_bots")}
    ids = {entry.removeprefix(WEBHOOK) for listed in entries.values() for entry in listed}
    ids = {each for each in ids if len(each) == 26 and each.isalnum()}
    known = {"*", *(user["id"] for user in await _users(api, "ids", ids))}
    for key, listed in entries.items():
        for entry in listed:
            if entry.removeprefix(WEBHOOK) not in known:
                fix = f"correct it in {key}: give the name that follows the @, or the user's id"
                yield Finding("fault", key, f"there is no user {entry}", fix)


async def _users(api: Api, by: str, wanted: set[str]) -> list[dict[str, str]]:
    return list(await api.call("POST", "users", by, json=sorted(wanted))) if wanted else []


async def _channels(api: Api, account: MattermostSettings) -> AsyncIterator[Finding]:
    joined = {c["id"] for c in await api.own_channels() if not c.get("delete_at")}
    yield Finding(
        "ok", "channels", f"the bot is in {len(joined)} channel{'s' * (len(joined) != 1)}"
    )
    for key in CHANNEL_SETTINGS:
        for channel in getattr(account, key):
            if channel not in joined:
                fix = f"add it to the team, then /invite it to the channel, or correct {key}"
                yield Finding("fault", key, f"the bot is not in {channel}", fix)


async def _websocket(api: Api) -> Finding:
    try:
        async with open_socket(api, {}, _HELLO_SECONDS) as frames:
            while text_at(frame := await frames.get(), "event") != "hello":
                if isinstance(frame, TransportError):
                    raise frame
    except TransportError as error:
        fix = "have the proxy in front of Mattermost pass websocket upgrades to /api/v4/websocket"
        return Finding("fault", "websocket", str(error), fix)
    return Finding("ok", "websocket", "new posts are pushed")
