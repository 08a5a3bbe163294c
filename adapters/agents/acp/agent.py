"""An agent that speaks the Agent Client Protocol on its standard input and output."""

from collections.abc import AsyncGenerator, Iterator, Mapping
from typing import Any, Self

from attrs import field, frozen

from threadwise.adapters.agents.acp.supervisor import Supervisor
from threadwise.adapters.agents.acp.turns import Turns
from threadwise.adapters.agents.extras import missing_extra
from threadwise.adapters.agents.processes import Program, startup_fault
from threadwise.domain.conversation.turn import Turn
from threadwise.domain.inputs.settings import Fault, as_tuple
from threadwise.ports.agent import AgentError, Output
from threadwise.ports.checks import CheckedAgent, Finding


@frozen(kw_only=True)
class AcpAgent(Program, CheckedAgent):
    """Runs `argv` once for all sessions. Use it inside `async with`, as the gateway does."""

    approvers: tuple[str, ...] = field(default=(), converter=as_tuple)

    _entered: list[Turns] = field(init=False, factory=list, repr=False, eq=False)

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        yield from super().faults(values)
        yield from missing_extra("acp", "acp")

    async def __aenter__(self) -> Self:
        self._entered.append(Turns(Supervisor(self)))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._entered.pop().supervisor.close()

    def __call__(self, turn: Turn) -> AsyncGenerator[Output]:
        if not self._entered:
            raise RuntimeError("use AcpAgent inside `async with`")
        return self._entered[-1].run(turn)

    def held(self) -> Mapping[str, str]:
        return self._entered[-1].held() if self._entered else {}

    def let_go(self, question_id: str) -> None:
        for turns in self._entered:
            turns.let_go(question_id)

    async def check(self) -> Finding:
        """Opens no session, which the agent would keep."""
        if fault := startup_fault(self):
            return fault
        supervisor = Supervisor(self)
        try:
            connection = await supervisor.connection()
        except AgentError as error:
            fix = "see that argv starts it in ACP mode, and that env has what it needs"
            return Finding("fault", "protocol", str(error), fix)
        finally:
            await supervisor.close()
        sessions = "continues its sessions" if connection.can_reopen else "is given the history"
        detail = f"{connection.name} speaks ACP 1, and {sessions} after a restart"
        return Finding("ok", "protocol", detail)
