"""An agent that is started for a single prompt."""

from collections.abc import Mapping

from loopd.agents.contract import AgentError
from loopd.domain.turns import Fault, TurnResult
from loopd.domain.usage import Usage
from loopd.engine.runs import Assignment
from loopd.engine.workdirs.workdir import Workdir


class OneTurn:
    """What it got to is kept even when it is cancelled."""

    def __init__(self) -> None:
        self.result = TurnResult(status="cancelled")
        self.usage = Usage()

    async def take(
        self, workdir: Workdir, assignment: Assignment, variables: Mapping[str, str], prompt: str
    ) -> None:
        try:
            async with workdir.open_run(assignment, variables) as run:
                try:
                    self.result = await run.turn(prompt)
                    if self.result.status == "cancelled" and not run.over_budget():
                        self.fail(Fault(kind="passing", message="the agent cancelled its own turn"))
                finally:
                    self.usage = run.usage
        except AgentError as error:
            self.fail(error.fault)

    def fail(self, fault: Fault) -> None:
        self.result = TurnResult(status="failed", fault=fault)
