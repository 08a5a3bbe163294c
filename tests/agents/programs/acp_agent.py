"""The scripted agent, on ACP's SDK: `acp_agent.py DIRECTORY [QUIRK...]`. kinds/__init__.py has the script.

forgetful   cannot load a session
resumes     announces session/resume, and replays all the same
late        replays after it has answered session/load
trusting    loads a session that it does not know, and then refuses its prompts
plain       takes no embedded content
logged-out  wants a login for each session
"""

import asyncio
import json
import os
import subprocess
import sys
from base64 import b64encode
from pathlib import Path
from urllib.parse import unquote, urlsplit
from uuid import uuid4

import acp
from acp import schema

DIRECTORY, QUIRKS = Path(sys.argv[1]), sys.argv[2:]
KINDS = ("allow_always", "reject_always", "allow_once", "reject_once")


def log(line):
    with (DIRECTORY / "log").open("a") as file:
        print(line, file=file)


def saved(session_id):
    return DIRECTORY / f"{session_id}.session"


def shown(block):
    match block.type:
        case "text":
            return block.text
        case "resource":
            return f"{block.resource.uri} {block.resource.text}"
        case "resource_link":
            return f"link {block.uri} {Path(unquote(urlsplit(block.uri).path)).read_text()}"
    return f"{block.type} {block.data}"


class Prompt:
    def __init__(self, client, session_id, blocks):
        self.client, self.session_id, self.blocks = client, session_id, blocks

    async def update(self, update):
        await self.client.session_update(session_id=self.session_id, update=update)

    async def send(self, block):
        await self.update(schema.AgentMessageChunk(content=block))

    async def say(self, text):
        await self.send(schema.TextContentBlock(text=text))

    async def ask(self, title, kinds=KINDS):
        call = schema.ToolCallStart(tool_call_id=title, title="Planning", raw_input={"to": "prod"})
        await self.update(call)
        options = [schema.PermissionOption(option_id=f"id-{k}", name=k, kind=k) for k in kinds]
        response = await self.client.request_permission(
            session_id=self.session_id,
            tool_call=schema.ToolCallUpdate(tool_call_id=title, title=title),
            options=options,
        )
        outcome = getattr(response.outcome, "option_id", "no option").removeprefix("id-")
        log(f"{title}: {outcome}")
        return outcome

    async def do_count(self):
        await self.say(f"turn {len(saved(self.session_id).read_text().splitlines())}")

    async def do_stream(self):
        await self.update(schema.AgentThoughtChunk(content=schema.TextContentBlock(text="hm")))
        unknown = {"sessionId": self.session_id, "update": {"sessionUpdate": "yet_to_come"}}
        await self.client._conn.send_notification("session/update", unknown)
        for piece in ("one ", "two ", "three"):
            await self.say(piece)

    async def do_tool(self):
        await self.update(schema.ToolCallStart(tool_call_id="t", title="Searching"))
        for status in ("in_progress", "completed"):
            await self.update(schema.ToolCallProgress(tool_call_id="t", status=status))
        await self.say("found")

    async def do_look(self):
        await self.say("Let me look.")
        await self.do_tool()
        await self.send(schema.ResourceContentBlock(name="log", uri=(DIRECTORY / "log").as_uri()))

    async def do_file(self, data=b"the report"):
        blob = b64encode(data).decode()
        resource = schema.BlobResourceContents(uri="file:///out/report.txt", blob=blob)
        await self.send(schema.EmbeddedResourceContentBlock(resource=resource))

    async def do_large(self):
        await self.do_file(b"x" * 2**20)

    async def do_garbled(self):
        await self.send(schema.ImageContentBlock(data="no base64!", mime_type="image/png"))

    async def do_echo(self):
        await self.say("\n".join(map(shown, self.blocks)))

    async def do_deploy(self):
        if await self.ask("Deploy") == "allow_once":
            log("deployed")
            await self.say("deployed")
        else:
            await self.say("not deployed")

    async def do_stumble(self):
        await self.ask("Deploy")
        raise acp.RequestError.internal_error()

    async def do_both(self):
        await self.say(" ".join(await asyncio.gather(self.ask("First"), self.ask("Second"))))

    async def do_always(self):
        await self.say(await self.ask("Deploy", KINDS[:2]))

    async def do_impatient(self, takes_back=False):
        asking = asyncio.create_task(self.ask("Deploy"))
        while not (DIRECTORY / "give-up").exists():
            await asyncio.sleep(0.02)
        (DIRECTORY / "give-up").unlink()
        if takes_back:
            asking.cancel()
        await self.say("I gave up")

    async def do_retract(self):
        await self.do_impatient(takes_back=True)
        await self.do_deploy()

    async def do_hang(self):
        await self.say("working")
        await asyncio.Future()

    async def do_deaf(self):
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(200)"])
        (DIRECTORY / "grandchild").write_text(str(child.pid))
        await self.do_hang()

    async def do_crash(self):
        await self.say("half")
        print("out of luck", file=sys.stderr, flush=True)
        os._exit(3)

    async def do_ramble(self):
        await self.say("On and on")
        return "max_tokens"

    async def do_quit(self):
        return "cancelled"

    async def do_refuse(self):
        return "refusal"


class Agent:
    def __init__(self):
        self.open, self.running = set(), {}

    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        is_rich = "plain" not in QUIRKS
        resume = schema.SessionResumeCapabilities() if "resumes" in QUIRKS else None
        capabilities = schema.AgentCapabilities(
            load_session=not {"forgetful", "resumes"} & {*QUIRKS},
            session_capabilities=schema.SessionCapabilities(resume=resume),
            prompt_capabilities=schema.PromptCapabilities(image=is_rich, embedded_context=is_rich),
        )
        return schema.InitializeResponse(protocol_version=1, agent_capabilities=capabilities)

    async def new_session(self, cwd, **_):
        if "logged-out" in QUIRKS:
            raise acp.RequestError.auth_required({"key": os.environ["KEY"]})
        assert Path(cwd).is_absolute()
        self.open.add(session_id := uuid4().hex)
        saved(session_id).touch()
        return schema.NewSessionResponse(session_id=session_id)

    async def load_session(self, session_id, **_):
        assert not {"forgetful", "resumes"} & {*QUIRKS}
        await self.reopen(session_id)

    async def resume_session(self, session_id, **_):
        await self.reopen(session_id)
        return schema.ResumeSessionResponse()

    async def reopen(self, session_id):
        if saved(session_id).exists():
            self.open.add(session_id)
            self.replaying = asyncio.create_task(self.replay(session_id))
            if "late" not in QUIRKS:
                await self.replaying
        elif "trusting" not in QUIRKS:
            raise acp.RequestError.resource_not_found(session_id)

    async def replay(self, session_id):
        for line in saved(session_id).read_text().splitlines():
            await asyncio.sleep(0.01)
            await Prompt(self.client, session_id, []).say(f"an old answer to {line}")
        self.replaying = None

    async def prompt(self, session_id, prompt, **_):
        if session_id not in self.open:
            return schema.PromptResponse(stop_reason="refusal")
        assert session_id not in self.running
        if replaying := getattr(self, "replaying", None):
            await replaying
        word = prompt[-1].text.split()[-1]
        with saved(session_id).open("a") as file:
            print(json.dumps(word), file=file)
        run = Prompt(self.client, session_id, prompt)
        task = asyncio.create_task(getattr(run, f"do_{word}", run.do_echo)())
        self.running[session_id] = word, task
        await asyncio.wait([task])
        reason = "cancelled" if task.cancelled() else task.result() or "end_turn"
        del self.running[session_id]  # not after an error, as in Hermes
        return schema.PromptResponse(stop_reason=reason)

    async def cancel(self, session_id, **_):
        log("cancelled")
        word, task = self.running.get(session_id, ("", None))
        if word == "hang":  # a request for permission ends only when it is answered
            task.cancel()


if __name__ == "__main__":
    with (DIRECTORY / "pids").open("a") as pids:
        print(os.getpid(), file=pids)
    print("Scripted agent, starting up", flush=True)
    asyncio.run(acp.run_agent(Agent(), use_unstable_protocol=True))
