"""What the user has seen or dismissed on the inbox card."""

from loopd.domain.callers import USER
from loopd.domain.errors import Refusal
from loopd.domain.inbox import Message, MessagesRead
from loopd.domain.seen import MessagesSeen, Seen, kept_messages
from loopd.operations.dispatch import Call, handles
from loopd.protocol.morning import DISMISS, DISMISS_ALL, MARK_SEEN, MessageParams, SeenParams
from loopd.protocol.rows import Done, Params, Result
from loopd.views.inbox import is_open_question


@handles(MARK_SEEN)
async def mark_seen(call: Call, params: SeenParams) -> Result:
    named, seen = set(params.model_dump().values()), call.state.of(Seen).is_dismissed
    messages = (each for each in kept_messages(call.state) if {each.id, each.subject} & named)
    if ids := [message.id for message in messages if message.id not in seen]:
        await call.engine.journal.commit(MessagesSeen(ids=ids))
    return Result()


@handles(DISMISS)
async def dismiss(call: Call, params: MessageParams) -> Done:
    messages = kept_messages(call.state)
    alike = {(each.subject, each.kind) for each in messages if each.id == params.message_id}
    if not alike:
        raise Refusal("not_found", "That message is no longer in the inbox.")
    await _dismiss(call, [each for each in messages if (each.subject, each.kind) in alike])
    return Done(message="Dismissed.")


@handles(DISMISS_ALL)
async def dismiss_all(call: Call, params: Params) -> Done:
    await _dismiss(call, kept_messages(call.state))
    return Done(message="Dismissed all messages.")


async def _dismiss(call: Call, messages: list[Message]) -> None:
    if ids := [message.id for message in messages if not is_open_question(call.state, message)]:
        await call.engine.journal.commit(
            MessagesRead(owner=USER, ids=ids), MessagesSeen(ids=ids, dismissed=True)
        )
