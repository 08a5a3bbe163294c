"""Settings that check themselves and report every fault at once."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, get_args, get_origin
from urllib.parse import urlsplit

from attrs import fields, frozen, has

Fault = tuple[str, str]
"""A key and what is wrong with its value."""

VERBATIM = "verbatim"
"""In a field's metadata: the items of this list are neither split nor stripped."""

PolicyFunction = Callable[[Any, Any], Any]
"""A pure function of a message and the policy."""


class ConfigError(ValueError):
    """The settings cannot be used. `faults` holds each key with what is wrong."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = tuple(faults)
        super().__init__("\n".join(f"{key}: {problem}" for key, problem in self.faults))


@frozen(kw_only=True)
class Settings:
    """A table of the configuration file. It can be built in Python too, under the same checks."""

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        """What is wrong with `values`. Keys whose values could not be read are absent."""
        yield from ()

    def __attrs_post_init__(self) -> None:
        values = {field.name: getattr(self, field.name) for field in fields(type(self))}
        mistyped = [
            (field.name, f"must be {wanted}")
            for field in fields(type(self))
            if (wanted := _wanted_instead(values[field.name], field.type))
        ]
        if faults := mistyped or list(self.faults(values)):
            raise ConfigError(faults)


def _wanted_instead(value: object, kind: Any) -> str | None:
    """Text from an environment variable, such as "false", must not pass for a flag."""
    if kind is bool and not isinstance(value, bool):
        return "True or False"
    if kind in (int, float) and not isinstance(value, int | float):
        return "a number"
    if get_origin(kind) is Literal and value not in get_args(kind):
        return f"one of {', '.join(map(repr, get_args(kind)))}"
    return None


@frozen(kw_only=True)
class AccountSettings(Settings):
    """The name of an account is part of its session keys, so a new name needs `threadwise rename`."""

    name: str
    admission: PolicyFunction | None = None
    session_key: PolicyFunction | None = None

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        if "name" in values and not is_name(values["name"]):
            yield "name", NO_NAME
        for key in ("admission", "session_key"):
            if values.get(key) is not None and not callable(values[key]):
                yield key, "must be a function"
        if "allow" in values and not values["allow"]:
            yield (
                "allow",
                'is empty, so nobody could use the bot; list senders, or "*" for everyone',
            )


NO_NAME = "must be 1 to 64 letters, digits, dashes or underscores"


def is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", text))


def as_tuple(entries: Iterable[str]) -> tuple[str, ...]:
    """A lone string is one entry, not a list of its characters."""
    return (entries,) if isinstance(entries, str) else tuple(entries)


def at_least(minimum: float, values: Mapping[str, Any], *keys: str) -> Iterator[Fault]:
    for key in keys:
        if values.get(key) is not None and not values[key] >= minimum:
            yield key, f"must be at least {minimum:g}, not {values[key]:g}"


def url_faults(values: Mapping[str, Any], key: str, *schemes: str) -> Iterator[Fault]:
    """The URL is never repeated in the fault, since it may hold a password."""
    if values.get(key) is None:
        return
    try:
        url = urlsplit(values[key])
        usable = url.scheme in schemes and bool(url.hostname) and url.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"\s", values[key]):
        yield (
            key,
            f"must be a URL that starts with {' or '.join(f'{s}://' for s in schemes)} and a host",
        )
    elif "@" in url.netloc:
        yield key, "must not hold a user or password; those have keys of their own"


def token_faults(values: Mapping[str, Any], key: str) -> Iterator[Fault]:
    if values.get(key) and not re.fullmatch(r"[!-~]+", values[key]):
        yield key, "has a space, a line break or a character that no token has"
    elif re.fullmatch(r"\$[A-Z_]+", values.get(key) or ""):
        yield key, 'looks like a variable; write those with braces, as "${NAME}"'


def secrets_of(*tables: Any) -> set[str]:
    """The values that settings keep out of their `repr`."""
    hidden = [
        getattr(t, f.name) for t in tables if has(type(t)) for f in fields(type(t)) if not f.repr
    ]
    # A table of variables also holds the likes of "1" and "debug", which would garble every error.
    hidden += [v for t in hidden if isinstance(t, Mapping) for v in t.values() if len(str(v)) > 5]
    return {value for value in hidden if isinstance(value, str) and value}


def redacted(text: str, secrets: Iterable[str]) -> str:
    """A short secret is hidden only as a whole word. One or two characters are in any text, and
    the gaps would spell them out."""
    patterns = [
        re.escape(secret) if len(secret) > 5 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        for secret in sorted(secrets, key=len, reverse=True)
        if len(secret) > 2
    ]
    return re.sub("|".join(patterns), "[secret]", text) if patterns else text
