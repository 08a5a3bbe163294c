"""The settings of an agent that is a program on this machine, and how that is started."""

import errno
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import field, frozen

from threadwise.adapters.agents.children import Child
from threadwise.domain.inputs.settings import VERBATIM, Fault, Settings, as_tuple, secrets_of
from threadwise.domain.inputs.text import encodable, one_line
from threadwise.ports.agent import AgentAway, AgentRefused
from threadwise.ports.checks import Finding

__all__ = ["Child", "Program", "start_child", "startup_fault"]

# Anything else may be a secret of the gateway's. A proxy's URL can hold a password, too.
_INHERITED = frozenset(
    {"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR"}
    | {"LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_NUMERIC"}
    | {"LC_TIME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"}
)


@frozen(kw_only=True)
class Program(Settings):
    """`argv` runs in `cwd` without a shell. It gets `env`, and few of the gateway's variables."""

    argv: tuple[str, ...] = field(converter=as_tuple, repr=False, metadata={VERBATIM: True})
    cwd: Path = field(default=Path(), converter=Path)
    env: Mapping[str, str] = field(factory=dict, repr=False, hash=False)

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        if "argv" in values:
            if not all(map(_is_passable, values["argv"])):
                yield "argv", "must hold only texts, with no NUL character"
            elif not values["argv"] or not values["argv"][0]:
                yield "argv", 'must start with a program, as in ["hermes", "acp"]'
        env = values.get("env", {})
        if not isinstance(env, Mapping):
            yield "env", "must map names to texts"
            return
        for name, value in env.items():
            if not _is_passable(name) or not name or "=" in name:
                yield "env", "has a name that is empty, or holds = or a NUL character"
            elif not _is_passable(value):
                yield "env", f"{one_line(name, 40)} must be text with no NUL character"


def startup_fault(program: Program) -> Finding | None:
    """Why the program cannot be started, as far as that shows without a try."""
    name = one_line(program.argv[0])
    if not os.path.isdir(program.cwd):  # noqa: PTH112  (this one never raises)
        return Finding("fault", "program", f"cwd {program.cwd} is no folder", "Create it.")
    if _executable(program):
        return None
    if " " in name and not _executable(program, os.F_OK):
        fix = 'No shell splits it: give each argument by itself, as in ["hermes", "acp"].'
        return Finding("fault", "program", f"{name.split()[0]} … is not found", fix)
    if found := _executable(program, os.F_OK):
        fix = "Run chmod +x on it, or put its interpreter first in argv."
        return Finding("fault", "program", f"{found} is not executable", fix)
    where = f"from {program.cwd.absolute()}" if os.sep in name else "on PATH"
    fix = "Install it, or give its path in argv, such as ./agent for one in cwd."
    return Finding("fault", "program", f"{name} is not found {where}", fix)


async def start_child(
    program: Program,
    arguments: Sequence[str] | None = None,
    variables: Mapping[str, str] | None = None,
    folders: Sequence[Path] = (),
) -> Child:
    """`arguments` replace those in `argv`, and `variables` add to `env`. See `Child.start`."""
    if fault := startup_fault(program):
        raise AgentRefused(f"{fault.detail}. {fault.fix}")
    argv = [_executable(program) or "", *(program.argv[1:] if arguments is None else arguments)]
    env = {**_environment(program), **(variables or {})}
    try:
        return await Child.start(argv, program.cwd, env, secrets_of(program), folders)
    except OSError as error:
        problem = f"{argv[0]} cannot be started: {error.strerror}"
        if error.errno in (errno.ENOENT, errno.ENOEXEC):
            hint = "Its first line must be #! and an interpreter, and not end in CRLF."
            raise AgentRefused(f"{problem}. {hint}") from None
        if error.errno in (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ETXTBSY):
            raise AgentAway(problem, was_reached=False) from None
        raise AgentRefused(problem) from None


def _environment(program: Program) -> dict[str, str]:
    return {name: os.environ[name] for name in _INHERITED & os.environ.keys()} | {**program.env}


def _executable(program: Program, mode: int = os.X_OK) -> str | None:
    """Where a shell in `cwd` would find it."""
    cwd, name = program.cwd.absolute(), os.path.expanduser(program.argv[0])  # noqa: PTH111
    path = os.pathsep.join(str(cwd / each) for each in os.get_exec_path(_environment(program)))
    return shutil.which(str(cwd / name) if os.sep in name else name, mode, path)


def _is_passable(text: object) -> bool:
    return isinstance(text, str) and encodable(text) == text
