"""An account while the gateway runs."""

from attrs import define

from threadwise.ports.transport import Rules, Transport


@define
class Link:
    name: str
    platform: str
    transport: Transport
    rules: Rules | None = None
    """None until the bot knows its own identity."""
    is_listening: bool = False
