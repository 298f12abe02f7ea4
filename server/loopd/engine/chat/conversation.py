"""One chat's agent process: started for a turn, kept while it is in use, and given its session back."""

import asyncio
import contextlib
from collections.abc import Iterator
from pathlib import Path

from loopd.agents.contract import AgentError
from loopd.agents.prompts.chat import chat_prompt
from loopd.domain.callers import USER
from loopd.domain.caps import Caps
from loopd.domain.chat import (
    HOST_BLOCK,
    MOST_WAKES_IN_A_ROW,
    Chat,
    ChatCompacted,
    ChatPaused,
    ChatTurnEnded,
    ChatTurnStarted,
    ChatWaited,
    ChatWaitEnded,
)
from loopd.domain.environments import Redactor
from loopd.domain.errors import Refusal
from loopd.domain.inbox import Message, MessagePosted, MessagesRead, Offer
from loopd.domain.outages import Course, after_answer, after_setback, in_words, was_served, why_given_up
from loopd.domain.state import Event, State
from loopd.domain.text import duration, one_line
from loopd.domain.tool_calls import next_batch
from loopd.domain.transcripts import read_messages
from loopd.domain.turns import LASTING_FAULTS, Fault, TranscriptEntry
from loopd.engine.core import Engine, new_id
from loopd.engine.documents import Documents
from loopd.engine.faults import reason_to_block
from loopd.engine.racing import first_of
from loopd.engine.runs import Run, RunRequest, Runs

_MOST_IDLE_SECONDS = 120
# A chat has no time budget. This many tries take about a day.
_MOST_TRIES = 50
_EARLIER_BYTES = 2**18
_SPEAKERS = {"user": "User", "assistant": "You"}


class Conversation:
    def __init__(self, engine: Engine, documents: Documents, runs: Runs, chat: Chat) -> None:
        self.chat = chat
        self.run: Run | None = None
        self._engine = engine
        self._documents = documents
        self._runs = runs
        self._holds = 0

    @property
    def is_due(self) -> bool:
        return not self._holds and self.chat.has_work(self._engine.state)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """No turn starts meanwhile."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            self._engine.reconcile()

    def record(self, entry: TranscriptEntry) -> None:
        if self.run is not None:
            self.run.said(entry)
            return
        redact = Redactor(self._engine.environment(self.chat.id, self.chat.environment))
        entry = entry.model_copy(update={"content": redact(entry.content)})
        self._documents.transcript(self.chat.transcript).add(entry)

    def note(self, text: str) -> None:
        self.record(TranscriptEntry(role="host", content=text))

    async def serve(self) -> None:
        """Returns when its process is idle, outdated or broken. The service starts the next."""
        if self.chat.in_turn:
            self.note("The last turn was cut short. Its loops, goals and commands are not affected.")
            await self._engine.journal.commit(ChatTurnEnded(chat_id=self.chat.id))
        if not self.is_due or await self._stops_at_bound():
            return
        try:
            idle_seconds = min(_MOST_IDLE_SECONDS, self._engine.config().server.idle_seconds)
            async with self._runs.open(self._request()) as run:
                self.run = run
                while await self._is_wanted(run, idle_seconds) and not await self._stops_at_bound():
                    if not await (self._compact(run) if self.chat.compaction_wanted else self._turn(run)):
                        break
        except (AgentError, Refusal) as error:
            await self.pause(f"Its agent can't start: {one_line(str(error), 500)}")
        except Exception as error:  # or its agent would be started again and again
            await self.pause(reason_to_block(self._engine, self.chat.id, error))
        finally:
            self.run = None

    async def wait_for_provider(self) -> None:
        chat, journal, clock = self.chat, self._engine.journal, self._engine.clock
        if (until := chat.retry_at) is not None:
            await first_of(clock.sleep_until(until), journal.until(lambda: chat.retry_at != until))
            ended = ChatWaitEnded(chat_id=chat.id)
            await journal.transact(lambda _: [ended] if chat.retry_at == until else [])

    async def pause(self, reason: str, *, announce: bool = True) -> None:
        text = (
            f"{reason.rstrip('.')}. Nothing wakes the chat until you send a message; what is unread is kept."
        )
        self.note(text)
        events: list[Event] = [ChatPaused(chat_id=self.chat.id, reason=text)]
        if announce:
            events.append(
                MessagePosted(
                    owner=USER,
                    subject=self.chat.id,
                    kind="chat_paused",
                    level="warning",
                    text=f"The chat has paused. {text}",
                    offers=[Offer(title="Open the chat", tool="open_chat")],
                )
            )
        await self._engine.journal.commit(*events)

    async def _stops_at_bound(self) -> bool:
        chat = self.chat
        if spent := self._engine.state.of(Caps).spent():
            await self.pause(f"It stopped because {spent}")
            return True
        if chat.queued or chat.compaction_wanted or chat.wakes < MOST_WAKES_IN_A_ROW:
            return False
        await self.pause(f"It was woken {chat.wakes} times in a row, and more news has come")
        return True

    def _request(self) -> RunRequest:
        chat = self.chat
        env = self._engine.environment(chat.id, chat.environment)
        if missing := chat.environment.missing_from(env):
            raise Refusal("missing_key", f"the server restarted without {', '.join(missing)}")
        return RunRequest(
            run_id=new_id("run"),
            subject=chat.id,
            owner=chat.id,
            role="owner",
            identity=chat.identity,
            cwd=Path(chat.checkout),
            env=env,
            transcript=chat.transcript,
            silence_timeout=self._engine.config(Path(chat.checkout)).limits.silence_timeout,
            read_only=self._is_armed(),
            session_id=chat.session_id,
            # The turn that arms a loop goes on in a process that was started to write.
            forbids=self._is_armed,
        )

    def _is_armed(self) -> bool:
        return bool(self.chat.armed_loops(self._engine.state))

    def _is_outdated(self, run: Run) -> bool:
        return (run.request.identity, run.request.read_only) != (self.chat.identity, self._is_armed())

    async def _is_wanted(self, run: Run, idle_seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(idle_seconds):
                await self._engine.changed.until(lambda: self.is_due or self._is_outdated(run))
        return self.is_due and not self._is_outdated(run)

    async def _turn(self, run: Run) -> bool:
        """Whether the process is fit for another."""
        chat, prompt = self.chat, ""
        news: list[Message] = []
        words: list[str] = []

        def start(state: State) -> list[Event]:
            nonlocal prompt, news
            if self._holds or self._is_outdated(run) or not chat.wants_turn(state):
                return []
            news, is_new = next_batch(state, chat.id), run.session.session_id != chat.session_id
            words.extend(chat.queued)
            earlier = self._earlier() if is_new else ""
            prompt = chat_prompt(state, chat, news, briefing=is_new or not chat.briefed, earlier=earlier)
            read = [MessagesRead(owner=chat.id, ids=[message.id for message in news])] if news else []
            return [ChatTurnStarted(chat_id=chat.id, session_id=run.session.session_id), *read]

        if not await self._engine.journal.transact(start):
            return True
        if news:
            run.note("\n".join(message.text for message in news))
        result = await run.turn(prompt)
        if result.status == "cancelled":
            run.note("Interrupted.")
        # An agent may have nothing to say to a piece of news.
        fault = None if result.fault and result.fault.kind == "empty" and chat.wakes else result.fault
        state, now, identity = self._engine.state, self._engine.clock.now(), run.request.identity
        events: list[Event] = []
        if was_served(result):
            events, _ = after_answer(state, chat.id, [identity], identity, now)
        elif course := fault and after_setback(state, chat.id, [identity], identity, fault, now):
            await self._sit_out(course, words, news)
        elif fault and fault.kind in LASTING_FAULTS and not chat.queued:
            await self.pause(_advice(fault))
        trouble = fault and (chat.trouble or fault.message)
        await self._engine.journal.commit(*events, ChatTurnEnded(chat_id=chat.id, trouble=trouble))
        return result.status == "finished"

    async def _sit_out(self, course: Course, words: list[str], news: list[Message]) -> None:
        """The provider failed, so the turn's news is unread again, and the turn is taken anew later."""
        chat, setback = self.chat, course.setback
        is_last = course.gives_up or setback.tries >= _MOST_TRIES
        unread = [MessagePosted(**each.model_dump(exclude={"id", "at"})) for each in news]
        wait = ChatWaited(chat_id=chat.id, until=setback.until, unanswered=words)
        await self._engine.journal.transact(
            lambda _: [*course.events, *unread, *([] if chat.queued or is_last else [wait])]
        )
        if chat.retry_at is not None:
            left = duration(max(0, setback.until - self._engine.clock.now()))
            self.note(f"{in_words(setback)}. The chat tries again in {left}, or when you send a message.")
        elif not chat.queued:
            await self.pause(why_given_up(setback))

    async def _compact(self, run: Run) -> bool:
        is_same = run.session.session_id == self.chat.session_id
        compacted = is_same and (await run.compact()).status == "finished"
        if not self.chat.compaction_wanted:
            return False
        how = (
            ""
            if compacted
            else " The agent can't do that itself, so a new session gets the last few messages."
        )
        run.note(f"Compacted.{how}")
        session_id = run.session.session_id if compacted and not self._is_outdated(run) else None
        await self._engine.journal.commit(ChatCompacted(chat_id=self.chat.id, session_id=session_id))
        return compacted

    def _earlier(self) -> str:
        """What was said before the messages that are queued."""
        data, _ = self._documents.read(self.chat.transcript, None, _EARLIER_BYTES)
        said = [line for line in read_messages(data) if line.role in _SPEAKERS]
        said = [line for line in said if not line.content.startswith(HOST_BLOCK)]
        typed = [index for index, line in enumerate(said) if line.role == "user"]
        waiting = typed[-len(self.chat.queued) :] if self.chat.queued else []
        return "\n".join(
            f"{_SPEAKERS[line.role]}: {line.content}"
            for index, line in enumerate(said)
            if index not in waiting
        )


def _advice(fault: Fault) -> str:
    if fault.kind == "overflow":
        return "The conversation is too long for the model: compact or clear the chat"
    return f"Its agent can't work: {one_line(fault.message, 500)}"
