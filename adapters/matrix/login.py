"""Logging in once and staying on one device: transaction ids and keys belong to a device."""

from uuid import uuid4

from attrs import frozen
from mautrix.api import Method

from threadwise.adapters.matrix.api import CLIENT, Api, ServerError
from threadwise.adapters.matrix.settings import MatrixSettings
from threadwise.domain.inputs.wire import text_at
from threadwise.ports.transport import AccountRefused, Vault


@frozen
class Login:
    user_id: str
    """As the server spells it."""
    device_id: str


async def log_in(api: Api, account: MatrixSettings, vault: Vault) -> Login:
    try:
        if account.access_token:
            login = await _who_am_i(api, account.access_token)
        else:
            login = await _with_password(api, account, vault)
    except ServerError as error:
        if error.status == 404 and error.is_final:
            raise AccountRefused(f"{account.homeserver} is not a homeserver's address") from None
        if error.errcode and error.status in (400, 401, 403):
            secret = "access_token" if account.access_token else "password"
            raise AccountRefused(f"the homeserver refused the {secret}: {error}") from None
        raise
    if login.user_id.lower() != account.user_id.lower():
        raise AccountRefused(f"the login is {login.user_id}'s, but user_id is {account.user_id}")
    return login


def login_slot(account: MatrixSettings) -> str:
    return f"login {account.user_id.lower()}"


async def _who_am_i(api: Api, token: str) -> Login:
    api.token = token
    me = await api.get(f"{CLIENT}/account/whoami")
    return Login(text_at(me, "user_id"), text_at(me, "device_id"))


async def _with_password(api: Api, account: MatrixSettings, vault: Vault) -> Login:
    slot = login_slot(account)
    saved = await vault.load(slot) or {"device_id": f"THREADWISE{uuid4().hex[:8].upper()}"}
    if saved.get("homeserver") == account.homeserver:  # a token goes only where it came from
        try:
            return await _who_am_i(api, saved["access_token"])
        except ServerError as error:
            if error.status != 401:
                raise
    await vault.save(slot, {"device_id": saved["device_id"]})
    api.token = ""
    login = await api.call(
        Method.POST,
        f"{CLIENT}/login",
        body={
            "type": "m.login.password",
            "identifier": {"type": "m.id.user", "user": account.user_id},
            "password": account.password,
            "device_id": saved["device_id"],
            "initial_device_display_name": "threadwise",
        },
    )
    api.token = text_at(login, "access_token")
    await vault.save(slot, saved | {"access_token": api.token, "homeserver": account.homeserver})
    return Login(text_at(login, "user_id"), text_at(login, "device_id"))
