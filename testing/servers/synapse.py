"""A real Synapse on loopback, without federation."""

import json
import secrets
import sys
from base64 import b64encode
from pathlib import Path
from typing import Self

from threadwise.domain.inputs.wire import Json
from threadwise.testing.servers.process import end, free_port, launch

_UNLIMITED = {"per_second": 10_000, "burst_count": 10_000}


class Synapse:
    """Anyone on this machine can register. `settings` go into homeserver.yaml."""

    server_name = "localhost"

    def __init__(self, directory: Path, **settings: object) -> None:
        self._directory = directory
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "homeserver.yaml").write_text(json.dumps(self._defaults() | settings))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        command = [sys.executable, "-m", "synapse.app.homeserver", "-c", "homeserver.yaml"]
        self.process = launch(command, port=self._port, log=self._directory / "synapse.log")

    def stop(self) -> None:
        end(self.process)

    def _defaults(self) -> Json:
        listener = {"port": self._port, "bind_addresses": ["127.0.0.1"], "type": "http"}
        return {
            "server_name": self.server_name,
            "listeners": [listener | {"resources": [{"names": ["client"]}]}],
            "database": {"name": "sqlite3", "args": {"database": "homeserver.db"}},
            "media_store_path": "media",
            "signing_key": f"ed25519 demo {b64encode(secrets.token_bytes(32)).decode().rstrip('=')}",
            "macaroon_secret_key": secrets.token_hex(),
            "report_stats": False,
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "enable_registration": True,
            "enable_registration_without_verification": True,
            "bcrypt_rounds": 4,
            "presence": {"enabled": False},
            "rc_message": _UNLIMITED,
            "rc_registration": _UNLIMITED,
            "rc_room_creation": _UNLIMITED,
            "rc_joins_per_room": _UNLIMITED,
            "rc_joins": {"local": _UNLIMITED},
            "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), _UNLIMITED),
            "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _UNLIMITED),
        }
