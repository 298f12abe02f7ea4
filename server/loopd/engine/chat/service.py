"""What the user can do to a chat, and keeping a process for each one that has something to do."""

from collections.abc import Sequence

from loopd.client.places import checkout_root
from loopd.domain.agents import Identity
from loopd.domain.callers import Caller
from loopd.domain.chat import (
    HOST_BLOCK,
    MOST_QUEUED,
    Chat,
    ChatCleared,
    ChatCompacted,
    ChatCompactionAsked,
    ChatCreated,
    ChatIdentified,
    ChatInterrupted,
    ChatMessageQueued,
    Chats,
    ChatTurnEnded,
    chat_id_for,
)
from loopd.domain.environments import StoredEnvironment
from loopd.domain.errors import Refusal
from loopd.domain.runs import QuestionAsked, Questions
from loopd.domain.state import Event
from loopd.domain.turns import TranscriptEntry
from loopd.domain.usage import Budget
from loopd.engine.chat.conversation import Conversation
from loopd.engine.core import Engine, Service
from loopd.engine.documents import Documents
from loopd.engine.identities import choose_identity
from loopd.engine.loops.service import LoopService
from loopd.engine.questions import NO, YES, QuestionService, is_consent
from loopd.engine.runs import Runs

_DENIALS = (NO.lower(), "no", "n")


class ChatService(Service):
    def __init__(
        self, engine: Engine, documents: Documents, runs: Runs, questions: QuestionService, loops: LoopService
    ) -> None:
        super().__init__(engine)
        self._documents = documents
        self._runs = runs
        self._questions = questions
        self._loops = loops
        self._conversations: dict[str, Conversation] = {}
        engine.journal.committed.connect(self._show_questions)

    def reconcile(self) -> None:
        for chat in self.engine.state.of(Chats).by_id.values():
            if (conversation := self._conversation(chat)).is_due:
                self.engine.background.ensure(chat.id, conversation.serve, self.engine.reconcile)
            if chat.retry_at is not None:
                key = chat.id, "wait"
                self.engine.background.ensure(key, conversation.wait_for_provider, self.engine.reconcile)

    def busy(self) -> bool:
        chats = self.engine.state.of(Chats).by_id.values()
        return any(chat.has_work(self.engine.state) or chat.retry_at is not None for chat in chats)

    async def chat_of(self, caller: Caller) -> Chat:
        checkout = str(checkout_root(caller.folder))
        chat_id, chats = chat_id_for(checkout), self.engine.state.of(Chats).by_id
        created = ChatCreated(chat_id=chat_id, checkout=checkout)
        await self.engine.journal.transact(lambda _: [] if chat_id in chats else [created])
        return chats[chat_id]

    async def identify(self, chat: Chat, caller: Caller, asked: Identity) -> None:
        """Who it talks to, and in whose environment, from its next process on."""
        config = self.engine.config(checkout_root(caller.folder))
        identity, agent = choose_identity(asked, caller, config, Budget())
        if agent.protocol != "acp":
            raise Refusal(
                "missing_agent",
                f"`{agent.name}` is an exec agent, which can't hold a conversation. "
                "Give the chat another: `loopd chat --agent NAME`.",
            )
        self.engine.remember_environment(chat.id, caller.env)
        environment = StoredEnvironment.of(caller.env)
        if (asked, identity, environment) != (chat.asked, chat.identity, chat.environment):
            await self.engine.journal.commit(
                ChatIdentified(chat_id=chat.id, asked=asked, identity=identity, environment=environment)
            )

    async def send(self, chat: Chat, text: str) -> list[str]:
        """Returns what the user must be told."""
        if await self._answers_question(chat, text):
            return []
        if len(chat.queued) >= MOST_QUEUED:
            raise Refusal("too_many", f"{MOST_QUEUED} messages are waiting. Interrupt the chat to drop them.")
        conversation, warnings = self._conversation(chat), []
        # Held, so that the loop's outcome comes with these words instead of waking the chat before them.
        with conversation.held():
            shown = f" {text}" if text.startswith(HOST_BLOCK) else text
            conversation.record(TranscriptEntry(role="user", content=shown))
            for loop in chat.armed_loops(self.engine.state):
                await self._loops.disarm(loop, "The user took over by typing in the chat.")
                warnings.append(
                    f"You took over, so the loop {loop.id} has stopped. Its plan is kept. "
                    f"To go on, ask the chat to resume it, or run `loopd resume {loop.id}`."
                )
                conversation.note(warnings[-1])
            await self.engine.journal.commit(ChatMessageQueued(chat_id=chat.id, text=text))
            await self._deny_questions(chat)
        return warnings

    async def interrupt(self, chat: Chat) -> bool:
        """Whether there was anything to interrupt."""
        state, conversation = self.engine.state, self._conversation(chat)
        if not chat.has_work(state) and chat.retry_at is None:
            return await self._deny_questions(chat)
        with conversation.held():
            was_asked = chat.queued or chat.unanswered or chat.compaction_wanted
            was_woken = not was_asked and (chat.wakes or not chat.in_turn)
            await self.engine.journal.commit(ChatInterrupted(chat_id=chat.id))
            if conversation.run is None:
                await self.engine.background.cancel(chat.id)
                conversation.note("Interrupted.")
                await self.engine.journal.commit(ChatTurnEnded(chat_id=chat.id))
            else:
                # The agent is told first, or it would take the refusals below as a cue to try something else.
                cancelling = self.engine.background.spawn(conversation.run.session.cancel())
                await self._deny_questions(chat)
                await cancelling
                await self.engine.journal.until(lambda: not chat.in_turn)
            await self._deny_questions(chat)
            if was_woken:
                await conversation.pause("You interrupted a wake-up", announce=False)
        return True

    async def compact(self, chat: Chat) -> None:
        """After the turn that is under way."""
        if chat.session_id is None:
            raise Refusal("nothing_to_compact", "The chat's agent holds no conversation yet.")
        events: list[Event] = []
        with self.engine.journal.committed.listening(events.extend):
            await self.engine.journal.commit(ChatCompactionAsked(chat_id=chat.id))
            await self.engine.journal.until(lambda: not chat.compaction_wanted)
        if not any(isinstance(event, ChatCompacted) and event.chat_id == chat.id for event in events):
            raise Refusal(
                "not_compacted", f"The chat was not compacted. {chat.trouble or 'It was interrupted.'}"
            )

    async def clear(self, chat: Chat) -> None:
        conversation = self._conversation(chat)
        with conversation.held():
            await self.engine.background.cancel(chat.id)
            await self._deny_questions(chat)
            conversation.note("The chat was cleared. Open it again for the new conversation.")
            await self.engine.journal.commit(ChatCleared(chat_id=chat.id))

    async def _answers_question(self, chat: Chat, text: str) -> bool:
        questions = self.engine.state.of(Questions).about(chat.id)
        if not questions or not (is_consent(text) or text.strip().rstrip(".!").lower() in _DENIALS):
            return False
        if len(questions) > 1:
            message = "The chat has several questions open, so it isn't clear which you mean. Answer each"
            raise Refusal("invalid_arguments", f"{message} by its buttons, or with `loopd answer`.")
        await self._questions.answer(questions[0].id, YES if is_consent(text) else NO)
        return True

    async def _deny_questions(self, chat: Chat) -> bool:
        questions = self.engine.state.of(Questions).about(chat.id)
        for question in questions:
            try:
                await self._questions.answer(question.id, NO)
            except Refusal:
                continue  # it closed meanwhile
        return bool(questions)

    def _show_questions(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, QuestionAsked) and event.question.subject in self._conversations:
                text = f"Allow this? Type yes or no.\n{event.question.text}"
                self._conversations[event.question.subject].note(text)

    def _conversation(self, chat: Chat) -> Conversation:
        if chat.id not in self._conversations:
            self._conversations[chat.id] = Conversation(self.engine, self._documents, self._runs, chat)
        return self._conversations[chat.id]
