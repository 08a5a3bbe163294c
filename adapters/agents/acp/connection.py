"""One process of the agent, with its sessions and open prompts. It speaks version 1 of ACP."""

import asyncio
import json
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import acp.connection
from acp import RequestError, schema
from acp.utils import validate_model
from pydantic import BaseModel, ValidationError

from threadwise.adapters.agents.acp import content
from threadwise.adapters.agents.acp.pipes import Pipes
from threadwise.adapters.agents.acp.prompts import Prompt
from threadwise.adapters.agents.acp.updates import Updates
from threadwise.adapters.agents.processes import Child, Program, start_child
from threadwise.domain.conversation.turn import File
from threadwise.domain.inputs.settings import redacted, secrets_of
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json
from threadwise.ports.agent import AgentAway, AgentError, AgentRefused

T = TypeVar("T")
Response = TypeVar("Response", bound=BaseModel)

SETUP_SECONDS = 120
CANCEL_SECONDS = 5
_QUIET_SECONDS = 0.2
_PROTOCOL_VERSION = 1
_LOGIN_REQUIRED = RequestError.auth_required().code


class _Declined(AgentError):
    """The agent answered with an error, and lives."""


@asynccontextmanager
async def connected(program: Program) -> AsyncIterator["Connection"]:
    connection = Connection(await start_child(program), program)
    try:
        await connection.initialize()
        yield connection
    finally:
        await connection.close()


class Connection:
    def __init__(self, child: Child, program: Program) -> None:
        self.name = "it"
        self.was_prompted = False
        self._child, self._pipes = child, Pipes(child)
        self._cwd, self._secrets = str(program.cwd.resolve()), secrets_of(program)
        self._rpc = acp.connection.Connection(self._handle, self._pipes)
        self._capabilities = schema.AgentCapabilities()
        self._sessions: set[str] = set()
        self._spoiled: set[str] = set()
        self._reopening: dict[str, asyncio.Task[bool]] = {}
        self._replaying: set[str] = set()
        self._prompts: dict[str, Updates] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    async def initialize(self) -> None:
        """The agent is offered neither the gateway's files nor a terminal."""
        client = schema.Implementation(name="threadwise", version=version("threadwise"))
        request = schema.InitializeRequest(protocol_version=_PROTOCOL_VERSION, client_info=client)
        response = await self._set_up("initialize", request, schema.InitializeResponse)
        if (spoken := response.protocol_version) != _PROTOCOL_VERSION:
            raise AgentRefused(f"the agent speaks version {spoken} of ACP, and not version 1")
        self._capabilities = response.agent_capabilities or self._capabilities
        if info := response.agent_info:
            self.name = one_line(f"{info.name} {info.version}", 80)

    @property
    def has_ended(self) -> bool:
        return self._pipes.is_closed or self._child.returncode is not None

    async def wait(self) -> None:
        await self._child.wait()

    async def close(self) -> None:
        await self._rpc.close()
        if self._tasks:
            await asyncio.wait(self._tasks)

    @property
    def can_reopen(self) -> bool:
        return self._can_resume or bool(self._capabilities.load_session)

    @property
    def _can_resume(self) -> bool:
        sessions = self._capabilities.session_capabilities
        return sessions is not None and sessions.resume is not None

    def has_session(self, session_id: str) -> bool:
        """For certain. Some agents load a session that they do not know without a complaint."""
        return session_id in self._sessions

    async def new_session(self) -> str:
        request = schema.NewSessionRequest(cwd=self._cwd, mcp_servers=[])
        opening = self._own(self._set_up("session/new", request, schema.NewSessionResponse))
        session_id = (await asyncio.shield(opening)).session_id
        self._sessions.add(session_id)
        return session_id

    async def reopen(self, session_id: str) -> bool:
        """Whether the session can be prompted. A prompt that was cancelled in it ends first."""
        if earlier := self._prompts.get(session_id):
            earlier.prompt.cancel()
            await earlier.prompt.ended.wait()
        if self.has_ended:
            raise AgentAway(await self._obituary(), was_reached=False)
        if session_id in self._spoiled:
            return False
        if self.has_session(session_id) or not self.can_reopen:
            return self.has_session(session_id)
        if session_id not in self._reopening:  # it outlasts a turn that is stopped
            self._reopening[session_id] = self._own(self._reopen(session_id))
        return await asyncio.shield(self._reopening[session_id])

    async def prompt(
        self, session_id: str, preamble: str, files: Sequence[File], text: str
    ) -> Prompt:
        accepted = self._capabilities.prompt_capabilities or schema.PromptCapabilities()
        with ExitStack() as stack:
            attached = []
            if files:
                folder = Path(
                    stack.enter_context(
                        TemporaryDirectory(prefix="threadwise-", ignore_cleanup_errors=True)
                    )
                )
                attached = await asyncio.to_thread(content.attached, files, accepted, folder)
            blocks = [*content.texts(preamble), *attached, *content.texts(text)]
            request = schema.PromptRequest(session_id=session_id, prompt=blocks)
            prompt, self.was_prompted = Prompt(session_id), True
            self._prompts[session_id] = Updates(prompt)
            self._own(self._run(prompt, request, stack.pop_all()))
        return prompt

    async def _reopen(self, session_id: str) -> bool:
        method = "session/resume" if self._can_resume else "session/load"
        request = schema.LoadSessionRequest(session_id=session_id, cwd=self._cwd, mcp_servers=[])
        try:
            await self._set_up(method, request, schema.LoadSessionResponse)
            # The replay is dropped, since no prompt is open. It may go on after the response.
            for _ in range(int(SETUP_SECONDS / _QUIET_SECONDS)):
                self._replaying.discard(session_id)
                await asyncio.sleep(_QUIET_SECONDS)
                if session_id not in self._replaying:
                    break
        except _Declined:
            return False
        finally:
            del self._reopening[session_id]
        return True

    async def _run(self, prompt: Prompt, request: schema.PromptRequest, files: ExitStack) -> None:
        cancelling = self._own(self._cancel_when_asked(prompt))
        try:
            with files:
                response = await self._call("session/prompt", request, schema.PromptResponse)
            prompt.stop_reason = response.stop_reason
            if response.stop_reason != "refusal":
                self._sessions.add(prompt.session_id)
        except Exception as error:
            prompt.error = prompt.error or error
            # Hermes fails if it is cancelled in a tool call, and that session stays busy for ever.
            if prompt.cancelled.is_set():
                self._spoiled.add(prompt.session_id)
        finally:
            cancelling.cancel()
            del self._prompts[prompt.session_id]
            prompt.end()

    async def _cancel_when_asked(self, prompt: Prompt) -> None:
        await prompt.cancelled.wait()
        with suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(CANCEL_SECONDS):
                await self._rpc.send_notification(
                    "session/cancel", {"sessionId": prompt.session_id}
                )
                await prompt.ended.wait()
                return
        await self._end(f"did not stop within {CANCEL_SECONDS} s of a cancel")

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        """It never waits before an event is added, so that events keep their order."""
        match method, params:
            case "session/update", {"sessionId": str(session_id), "update": dict(update)}:
                if updates := self._prompts.get(session_id):
                    updates.take(update)
                elif session_id in self._reopening:
                    self._replaying.add(session_id)
            case "session/request_permission", _ if not is_notification:
                request = validate_model(params, schema.RequestPermissionRequest)
                updates = self._prompts.get(request.session_id)
                if updates and (option_id := await updates.ask(request)) is not None:
                    return {"outcome": {"outcome": "selected", "optionId": option_id}}
                return {"outcome": {"outcome": "cancelled"}}
            case _ if not is_notification:
                raise RequestError.method_not_found(method)
        return None

    async def _set_up(self, method: str, request: BaseModel, kind: type[Response]) -> Response:
        """A call that comes before the prompt, so the agent is away if it dies or hangs."""
        try:
            async with asyncio.timeout(SETUP_SECONDS):
                return await self._call(method, request, kind)
        except TimeoutError:
            await self._end(f"did not answer {method} within {SETUP_SECONDS} s")
        except AgentError:
            if not self.has_ended:
                raise
        raise AgentAway(await self._obituary(), was_reached=False)

    async def _call(self, method: str, request: BaseModel, kind: type[Response]) -> Response:
        params = request.model_dump(mode="json", by_alias=True, exclude_none=True)
        try:
            # Unlike `model_validate`, it passes over values that are newer than the SDK.
            return validate_model(await self._rpc.send_request(method, params) or {}, kind)
        except ConnectionError:
            raise AgentError(await self._obituary()) from None
        except ValidationError:
            raise AgentRefused(f"the agent's answer to {method} is not valid ACP") from None
        except RequestError as error:
            said = self._shown(f"{error} {json.dumps(error.data) if error.data else ''}")
            if error.code == _LOGIN_REQUIRED:
                hint = "log in with its own command, or put its key in env"
                raise AgentRefused(f"the agent refused {method}: {said}; {hint}") from None
            raise _Declined(f"the agent answered {method} with an error: {said}") from None

    async def _end(self, fault: str) -> None:
        self._pipes.fault = self._pipes.fault or fault
        await self._pipes.close()

    async def _obituary(self) -> str:
        await self._pipes.close()
        text = f"the agent {self._pipes.fault or self._child.obituary()}"
        if not self.was_prompted and (stray := self._pipes.stray_line):
            text += f"; it wrote {self._shown(stray.decode(errors='replace'))!r}, which is not ACP"
        return text

    def _shown(self, text: str) -> str:
        return one_line(redacted(text, self._secrets), 300)

    def _own(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        # The turn that waited for it may have been stopped, and then its error concerns nobody.
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        return task
