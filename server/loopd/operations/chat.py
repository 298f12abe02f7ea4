"""Talking to the owner chat."""

import asyncio
import contextlib

from loopd.domain.agents import Identity
from loopd.domain.chat import Chat
from loopd.domain.runs import Questions
from loopd.engine.chat.service import ChatService
from loopd.operations.dispatch import Call, handles
from loopd.operations.documents import open_document
from loopd.protocol import chat as rows
from loopd.protocol.chat import ChatIdentity, ChatInfo, ChatResult, Consent, SendParams, Sent, SwitchParams
from loopd.protocol.rows import Done, Params, Result


@handles(rows.OPEN_CHAT)
async def open_chat(call: Call, params: ChatIdentity) -> ChatResult:
    chats, chat = await _find(call)
    if params.agent or params.model:
        await chats.identify(chat, call.caller, _asked(chat, params))
    return _opened(call, chat)


@handles(rows.SEND_CHAT_MESSAGE)
async def send_chat_message(call: Call, params: SendParams) -> Sent:
    chats, chat = await _find(call)
    await chats.identify(chat, call.caller, _asked(chat, params))
    warnings = await chats.send(chat, params.message)
    return Sent(chat=_info(call, chat), warnings=warnings)


@handles(rows.SWITCH_CHAT)
async def switch_chat(call: Call, params: SwitchParams) -> Done:
    chats, chat = await _find(call)
    await chats.identify(chat, call.caller, Identity(agent=params.agent, model=params.model))
    return Done(message=f"The chat now talks to {chat.identity}.")


@handles(rows.CANCEL_CHAT_TURN)
async def cancel_chat_turn(call: Call, params: Params) -> Done:
    chats, chat = await _find(call)
    return Done(message="Interrupted the chat." if await chats.interrupt(chat) else "The chat is idle.")


@handles(rows.COMPACT_CHAT)
async def compact_chat(call: Call, params: Params) -> Done:
    chats, chat = await _find(call)
    call.engine.remember_environment(chat.id, call.caller.env)
    await chats.compact(chat)
    return Done(message="Compacted the chat.")


@handles(rows.CLEAR_CHAT)
async def clear_chat(call: Call, params: Params) -> ChatResult:
    chats, chat = await _find(call)
    await chats.clear(chat)
    return _opened(call, chat)


@handles(rows.FOLLOW_CHAT)
async def follow_chat(call: Call, params: Params) -> Result:
    _, chat = await _find(call)

    async def push() -> None:
        changed, told = asyncio.Event(), None
        with call.engine.changed.listening(lambda _: changed.set()):
            while True:
                changed.clear()
                if (info := _info(call, chat)) != told:
                    call.peer.notify(rows.CHAT_CHANGED, told := info)
                await changed.wait()
                await call.peer.drained()

    call.peer.push("chat", push())
    return Result()


async def _find(call: Call) -> tuple[ChatService, Chat]:
    chats = call.services.chats
    return chats, await chats.chat_of(call.caller)


def _asked(chat: Chat, params: ChatIdentity) -> Identity:
    """A model belongs to its agent, so it is kept only together with it."""
    kept = chat.asked.model if params.agent in (None, chat.identity.agent) else None
    return Identity(agent=params.agent or chat.asked.agent, model=params.model or kept)


def _opened(call: Call, chat: Chat) -> ChatResult:
    return ChatResult(
        chat=_info(call, chat), document=open_document(call.services.documents, chat.transcript, "Chat")
    )


def _info(call: Call, chat: Chat) -> ChatInfo:
    questions, end = call.state.of(Questions).about(chat.id), 0
    with contextlib.suppress(FileNotFoundError):
        end = call.services.documents.path(chat.transcript).stat().st_size
    return ChatInfo(
        id=chat.id,
        owner=chat.id,
        agent=chat.identity.agent,
        model=chat.identity.model,
        busy=chat.has_work(call.state),
        read_only=bool(chat.armed_loops(call.state)),
        question=questions[0].text if questions else None,
        questions=[Consent(id=each.id, text=each.text, options=each.options) for each in questions],
        trouble=chat.trouble,
        document_id=chat.transcript,
        document_end=end,
    )
