"""Setting up the bot's device: its keys on the server, and its cross-signature."""

import logging

from mautrix.api import Method
from mautrix.crypto import OlmMachine
from mautrix.crypto.cross_signing_key import CrossSigningSeeds
from mautrix.errors import MatrixError

from threadwise.adapters.matrix.api import CLIENT, Api, ServerError
from threadwise.adapters.matrix.encryption import Encryption
from threadwise.domain.inputs.wire import dict_at, text_at
from threadwise.ports.transport import AccountRefused, Vault

logger = logging.getLogger(__name__)


async def register_device(
    api: Api, encryption: Encryption, vault: Vault, recovery_key: str | None
) -> None:
    login, machine, user_id = encryption.login, encryption.machine, encryption.login.user_id
    if not login.device_id:
        raise AccountRefused("encryption needs a token that has a device; log in with password")
    known = await api.call(Method.POST, f"{CLIENT}/keys/query", body={"device_keys": {user_id: []}})
    device = dict_at(known, "device_keys", user_id, login.device_id)
    if not device:
        assert machine.account is not None
        machine.account.shared = False
        await encryption.publish_keys()
    elif text_at(device, "keys", f"ed25519:{login.device_id}") != machine.own_identity.signing_key:
        raise AccountRefused(
            f"the device {login.device_id} has keys from another client or an earlier state; "
            "use password, or a token from a new login"
        )
    signers = dict_at(known, "self_signing_keys", user_id, "keys").keys()
    if not signers & dict_at(device, "signatures", user_id).keys():
        try:
            await _cross_sign(machine, vault, recovery_key, has_identity=bool(signers))
        except ServerError as error:
            if error.status >= 500 or error.status == 429:
                raise
            logger.warning(
                "clients will flag the bot's device, since it could not be signed: %s", error
            )


async def _cross_sign(
    machine: OlmMachine, vault: Vault, configured: str | None, *, has_identity: bool
) -> None:
    slot = f"recovery-key {machine.client.mxid}"
    if has_identity or configured:
        try:
            await machine.verify_with_recovery_key(configured or await vault.load(slot) or "")
        except (ValueError, MatrixError):
            if configured:
                raise AccountRefused("recovery_key is not this account's recovery key") from None
            logger.warning("clients will flag the bot's device until recovery_key is set")
        return
    # mautrix's generate_recovery_key, but with the key stored before the identity is published.
    seeds = CrossSigningSeeds.generate()
    key = await machine.ssss.generate_and_upload_key()
    await vault.save(slot, key.recovery_key)
    await machine._upload_cross_signing_keys_to_ssss(key, seeds)
    await machine.ssss.set_default_key_id(key.id)
    await machine._publish_cross_signing_keys(seeds.to_keys())
    await machine.sign_own_device(machine.own_identity)
    logger.info("set up cross-signing; the recovery key is in the state")
