"""The agent's loop: ask the model, run the tools that it calls, and repeat until it calls none."""

from dataclasses import dataclass
from typing import Literal

from pydantic_ai.messages import ModelResponse

from loopd.agents.builtin.compaction import compact
from loopd.agents.builtin.faults import failure
from loopd.agents.builtin.history import CHARACTERS_PER_TOKEN, History, prompt_of
from loopd.agents.builtin.instructions import instructions
from loopd.agents.builtin.model import BudgetSpent, ModelCaller
from loopd.agents.builtin.reporter import Reporter
from loopd.agents.builtin.tools.toolbox import Toolbox
from loopd.agents.contract import AgentError

StopReason = Literal["end_turn", "max_tokens", "refusal", "cancelled"]

_COMPACT_AT = 0.8
# A result that fills the context would be summarised before the model has read it.
_SHARE_OF_ONE_RESULT = 0.25
_CUT_OFF = "Not run: your reply reached the output limit in the middle of this call. Work in smaller pieces."
_STOP_REASONS: dict[str | None, StopReason] = {"length": "max_tokens", "content_filter": "refusal"}


@dataclass
class Conversation:
    history: History
    model: ModelCaller
    toolbox: Toolbox
    reporter: Reporter

    async def turn(self, prompt: str) -> StopReason:
        self.history.repair()
        try:
            if prompt.strip() == "/compact":
                await self._compact(mid_turn=False)
                return "end_turn"
            self.history.add_prompt(prompt)
            return await self._work()
        except BudgetSpent as spent:
            await self.reporter.note(f"Stopped: {spent}.")
            return "cancelled"

    async def _work(self) -> StopReason:
        system = instructions(self.toolbox.cwd, read_only=self.toolbox.read_only)
        while True:
            response = await self._ask(system)
            self.history.add_response(response)
            calls = response.tool_calls
            if not calls:
                return _STOP_REASONS.get(response.finish_reason, "end_turn")
            room = int(await self.model.context_window() * _SHARE_OF_ONE_RESULT * CHARACTERS_PER_TOKEN)
            for call in calls:
                cut_off = response.finish_reason == "length" and call is calls[-1]
                self.history.add_result(call, _CUT_OFF if cut_off else await self.toolbox.run(call, room))
            # The host checks this only when the turn ends, which no budget could then bring about.
            if reason := self.model.unmeasured(response):
                await self.reporter.note(f"Stopped: {reason}.")
                return "end_turn"

    async def _ask(self, system: str) -> ModelResponse:
        tools = self.toolbox.definitions()
        window = await self.model.context_window()
        if self.history.tokens() < _COMPACT_AT * window or not self._has_past():
            try:
                return await self.model.ask(system, self.history.messages, tools)
            except AgentError as error:
                if error.fault.kind != "overflow" or not self._has_past():
                    raise
        await self._compact(mid_turn=True)
        response = await self.model.ask(system, self.history.messages, tools)
        if response.tool_calls and response.usage.input_tokens >= _COMPACT_AT * window:
            needed = (
                f"{response.usage.input_tokens:,} of its {window:,} tokens are taken right after a summary"
            )
            raise failure(
                "overflow", f"{self.model.name} has no room to work ({needed}): use a larger context."
            )
        return response

    async def _compact(self, *, mid_turn: bool) -> None:
        if self._has_past():
            await self.reporter.note("Summarising the history to make room.")
            await compact(self.history, self.model, mid_turn=mid_turn)

    def _has_past(self) -> bool:
        return len(self.history.messages) > 1

    async def replay(self) -> None:
        for message in self.history.messages:
            if prompt := prompt_of(message):
                await self.reporter.heard(prompt)
            elif isinstance(message, ModelResponse) and message.text:
                await self.reporter.say(message.text)
