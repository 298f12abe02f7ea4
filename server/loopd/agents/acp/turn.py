"""One turn as it streams in: the transcript, the tool calls that are running, and signs of trouble."""

import asyncio
from typing import Any, Literal

from loopd.agents.acp.messages import Json, dig, string
from loopd.agents.acp.tool_calls import Repeats, describe, merged, output_of
from loopd.agents.contract import Listener
from loopd.domain.text import duration, excerpt, one_line
from loopd.domain.turns import Fault, TranscriptEntry, TurnResult

RETRY_PATIENCE_SECONDS = 60.0
"""An agent may sit out short limits, and so keep its context. Longer waits are the engine's, and shown."""
MOST_REPEATS = 50
MOST_TOOL_CALLS = 1000
"""A model that goes in circles or on for ever is never silent. Without a budget only these two stop it."""
_TOOL_OUTPUT_CHARACTERS = 2000
_TEXT_CHARACTERS = 2**21
_STOP_REASONS = {
    "max_turn_requests": "reached its limit of model calls in one turn",
    "max_tokens": "ran out of output tokens",
    "refusal": "refused to go on",
}


class Turn:
    def __init__(self, listener: Listener) -> None:
        self.running: dict[str, Json] = {}
        self.tool_ended = False
        """Since the last usage figure, so that the next one is of another model call."""
        self.fault: Fault | None = None
        """From a side channel, which knows more than the answer to the prompt will say."""
        self.cancelled = False
        self.interrupted = asyncio.Event()
        self._listener = listener
        self._text = ""
        self._message_ended = False
        self._has_output = False
        self._announced: set[str] = set()
        self._ended: set[str] = set()
        self._repeats = Repeats()
        self._calls_made = 0
        self._retry_wait = 0.0
        self._retry_timer: asyncio.TimerHandle | None = None

    @property
    def text(self) -> str:
        """The latest message."""
        return self._text.strip()

    def take(self, update: Json) -> None:
        match update.get("sessionUpdate"):
            case "agent_message_chunk":
                self._say(string(dig(update, "content", "text")))
            case "agent_thought_chunk":
                self._record("thought", string(dig(update, "content", "text")))
            case "tool_call" | "tool_call_update":
                self._follow_tool(update)
            case _:
                return
        self.stop_retry_clock()

    def note(self, text: str) -> None:
        self._record("host", text.strip())

    def interrupt(self, fault: Fault) -> None:
        if not self.interrupted.is_set():
            self.fault = fault
            self.interrupted.set()

    def retrying(self, fault: Fault, wait: float | None) -> None:
        """The agent will call its model again after `wait` seconds, or at a time that it keeps to itself."""
        self.note(f"The agent retries{f' in {duration(wait)}' if wait else ''}: {fault.message}")
        if wait is not None:
            self._retry_wait += wait
            if self._retry_wait >= RETRY_PATIENCE_SECONDS:
                self.interrupt(fault)
        elif self._retry_timer is None:
            loop = asyncio.get_running_loop()
            self._retry_timer = loop.call_later(RETRY_PATIENCE_SECONDS, self.interrupt, fault)

    def stop_retry_clock(self) -> None:
        if self._retry_timer is not None:
            self._retry_timer.cancel()
        self._retry_wait, self._retry_timer = 0.0, None

    def result(self, stop_reason: Any, error: Fault | None) -> TurnResult:
        text, fault = self.text, self.fault or error
        # A side channel that couldn't name the trouble gives way to the answer's own error.
        if fault and error and fault.kind == "passing" and not self.interrupted.is_set():
            fault = error
        if self.cancelled or (stop_reason == "cancelled" and fault is None):
            return TurnResult(status="cancelled", text=text)
        if fault is None and not self._has_output:
            reason = "" if stop_reason == "end_turn" else f" ({one_line(str(stop_reason), 40)})"
            fault = Fault(kind="empty", message=f"the agent ended its turn without a word or a deed{reason}")
        elif fault is None and stop_reason != "end_turn":
            why = _STOP_REASONS.get(string(stop_reason), "gave a reason that Loopd doesn't know")
            message = f"the agent stopped before it was done: it {why} ({one_line(str(stop_reason), 40)})"
            fault = Fault(kind="unfinished", message=message)
        if fault and self._announced:
            fault = fault.model_copy(update={"after_answers": True})
        return TurnResult(status="failed" if fault else "finished", text=text, fault=fault)

    def _say(self, text: str) -> None:
        if self._message_ended and text.strip():
            self._text, self._message_ended = "", False
        self._text = (self._text + text)[-_TEXT_CHARACTERS:]
        self._has_output |= bool(text.strip())
        self._record("assistant", text)

    def _follow_tool(self, update: Json) -> None:
        call_id = str(update.get("toolCallId"))
        if call_id in self._ended:
            if update["sessionUpdate"] != "tool_call":
                return
            self._ended.remove(call_id)  # some models use one id for every call
            self._announced.remove(call_id)
        self._has_output = self._message_ended = True
        call = self.running[call_id] = merged(self.running.get(call_id, {}), update)
        status = call.get("status")
        # A pending call's arguments may still be streaming in.
        if call_id not in self._announced and (status not in (None, "pending") or call.get("rawInput")):
            self._announced.add(call_id)
            self._record("tool", describe(call))
        if status in ("completed", "failed"):
            self._end_tool(call_id)

    def _end_tool(self, call_id: str) -> None:
        call = self.running.pop(call_id)
        self._ended.add(call_id)
        self.tool_ended = True
        output = excerpt(output_of(call).strip(), _TOOL_OUTPUT_CHARACTERS)
        if call["status"] == "failed":
            self._record("tool", f"failed: {output}")
        elif output:
            self._record("tool", f"→ {output}")
        self._repeats.add(call)
        self._calls_made += 1
        if self._repeats.in_a_row >= MOST_REPEATS:
            message = f"the agent went in circles: {MOST_REPEATS} tool calls in a row gave nothing new"
            self.interrupt(Fault(kind="passing", message=f"{message} (the last: {describe(call, 100)})"))
        elif self._calls_made >= MOST_TOOL_CALLS:
            message = f"the agent made {MOST_TOOL_CALLS:,} tool calls without ending its turn"
            self.interrupt(Fault(kind="passing", message=message))

    def _record(self, role: Literal["assistant", "thought", "tool", "host"], content: str) -> None:
        if content:
            self._listener.said(TranscriptEntry(role=role, content=content))
