"""Start the servers, run `threadwise run` on them, play each scene, and clean up."""

import asyncio
import signal
import sys
from contextlib import AsyncExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from textwrap import dedent

from rich.console import Console

from threadwise.testing.demo.gateway import running_gateway
from threadwise.testing.demo.scene import Scene
from threadwise.testing.servers.process import free_port

_NEEDS = ("synapse", "pymap", "aiosmtpd", "trustme")
_AGENT = """
    [agent]
    kind = "python"
    target = "threadwise.testing.demo.agent:remember"
"""
_HTTP = """
    [http]
    port = {port}
    token = "{token}"
"""


def run_demo(*, keep: bool) -> int:
    if not all(map(find_spec, _NEEDS)):
        print('threadwise: the demo needs the "demo" extra: pip install ".[demo]"', file=sys.stderr)
        return 1
    with TemporaryDirectory(prefix="threadwise-demo-") as directory:
        try:
            asyncio.run(_demo(Path(directory), keep))
        except asyncio.CancelledError:
            return 130
    return 0


async def _demo(directory: Path, keep: bool) -> None:
    # Imported late: they need the "demo" extra.
    from threadwise.testing.demo.mail import mail_scene
    from threadwise.testing.demo.matrix import matrix_scene
    from threadwise.testing.demo.mattermost import mattermost_scene

    console = Console(markup=False, highlight=False)
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    async with AsyncExitStack() as stack:
        console.print("Starting servers on 127.0.0.1 ...")
        matrix = await stack.enter_async_context(matrix_scene(directory))
        scenes: list[Scene] = [matrix]
        for start in (mattermost_scene, mail_scene):
            scenes.append(await stack.enter_async_context(start(directory)))
        config = directory / "threadwise.toml"
        port, token = free_port(), token_hex(12)
        tables = [_AGENT, _HTTP.format(port=port, token=token), *(scene.table for scene in scenes)]
        config.write_text("".join(map(dedent, tables)))
        gateway = await stack.enter_async_context(running_gateway(config))
        for scene in scenes:
            console.rule(scene.title)
            for tree in await scene.play():
                console.print(tree, "")
        console.rule("An approval that survives kill -9, on Matrix")
        console.print(await matrix.play_approval(gateway.killed), "")
        if keep:
            console.rule("Still running; Ctrl-C ends it")
            for scene in scenes:
                console.print(f"{scene.title}: {scene.login}", soft_wrap=True)
            console.print(
                f"Inspector: http://127.0.0.1:{port}/ with the token {token}", soft_wrap=True
            )
            console.print(f"The bot's configuration and log are in {directory}", soft_wrap=True)
            console.print(f"Try: threadwise status --config {config}", soft_wrap=True)
            with suppress(asyncio.CancelledError):
                await asyncio.Future()
