"""`python -m ... PORT DIRECTORY`: an AG-UI agent on the SDK's encoder that keeps to the specification.

/ follows the contract suite's script. /replay sends the text of the file `reply` as it is.
Each request is added to the file `requests`.
"""

import asyncio
import os
import sys
from base64 import b64decode, b64encode
from pathlib import Path
from uuid import uuid4

from ag_ui import core
from ag_ui.encoder import EventEncoder
from aiohttp import web
from pydantic import ValidationError

DIRECTORY = Path(sys.argv[2])


def log(line, name="log"):
    with (DIRECTORY / name).open("a") as file:
        print(line, file=file)


def say(*pieces):
    id_ = str(uuid4())
    yield core.TextMessageStartEvent(message_id=id_)
    for piece in pieces:
        yield core.TextMessageContentEvent(message_id=id_, delta=piece)
    yield core.TextMessageEndEvent(message_id=id_)


def call(id_, name):
    yield core.ToolCallStartEvent(tool_call_id=id_, tool_call_name=name)
    for piece in ('{"version":', ' "2.4"}'):
        yield core.ToolCallArgsEvent(tool_call_id=id_, delta=piece)
    yield core.ToolCallEndEvent(tool_call_id=id_)


def result(id_, content):
    return core.ToolCallResultEvent(message_id=str(uuid4()), tool_call_id=id_, content=content)


def text_of(part):
    return part.text if part.type == "text" else b64decode(part.source.value).decode()


def answer(run, word, id_):
    match word:
        case "count":
            return say(f"turn {sum(message.role == 'user' for message in run.messages)}")
        case "stream":
            return say("one", " two", " three")
        case "tool":
            return [*call(id_, "Searching"), result(id_, "a page"), *say("found")]
        case "file":
            source = core.DataSource(value=b64encode(b"the report"), mime_type="text/plain")
            report = core.DocumentPart(source=source, metadata={"filename": "report.txt"})
            return [*call(id_, "Writing"), result(id_, [report])]
        case "echo":
            return say("\n".join(map(text_of, run.messages[-1].content)))
        case "deploy":
            return call(id_, "Deploy")
        case "hang" | "crash":
            return say("working")
    return say("pardon?")


async def events(run):
    ids = {"thread_id": run.thread_id, "run_id": run.run_id}
    yield core.RunStartedEvent(**ids)
    pending = DIRECTORY / f"pending-{run.thread_id}"
    open_ids = [pending.read_text()] if pending.exists() else []
    if [entry.interrupt_id for entry in run.resume or ()] != open_ids:
        yield core.RunErrorEvent(message="resume must address exactly the pending interrupts")
        return
    id_, word, outcome = str(uuid4()), None, None
    if run.resume:
        pending.unlink()
        text = "deployed" if run.resume[0].payload["approved"] is True else "not deployed"
        log(text)
        said = [result(open_ids[0], text), *say(text)]
    else:
        word = run.messages[-1].content[-1].text.split()[-1]
        said = answer(run, word, id_)
    for event in said:
        yield event
    if word == "deploy":
        pending.write_text(id_)
        interrupt = core.Interrupt(id=id_, reason="tool_call", tool_call_id=id_)
        outcome = core.RunFinishedInterruptOutcome(interrupts=[interrupt])
    elif word == "crash":
        os._exit(1)
    elif word == "hang":
        try:
            await asyncio.Future()
        finally:
            log("cancelled")
    yield core.RunFinishedEvent(**ids, outcome=outcome)


async def handle(request):
    try:
        run = core.RunAgentInput.model_validate(await request.json())
    except ValidationError as error:
        return web.Response(status=422, text=str(error))
    log(await request.text(), "requests")
    if request.path == "/replay":
        return web.Response(
            body=(DIRECTORY / "reply").read_bytes(), content_type="text/event-stream"
        )
    encoder = EventEncoder(accept=request.headers["Accept"])
    response = web.StreamResponse(headers={"Content-Type": encoder.get_content_type()})
    await response.prepare(request)
    async for event in events(run):
        await response.write(encoder.encode(event).encode())
    return response


site = web.Application(client_max_size=2**24)
site.add_routes([web.post("/", handle), web.post("/replay", handle)])
web.run_app(site, host="127.0.0.1", port=int(sys.argv[1]), handler_cancellation=True, print=None)
