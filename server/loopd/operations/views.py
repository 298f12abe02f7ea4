"""Subscriptions to cards, and what front ends ask in order to build their prompts."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from loopd.domain.errors import Refusal
from loopd.domain.inbox import MessagePosted
from loopd.domain.state import Event
from loopd.domain.validation import suggestion
from loopd.operations.dispatch import Call, handles
from loopd.protocol.inbox import INBOX_MESSAGE
from loopd.protocol.registry import operations, params_schema
from loopd.protocol.rows import Params
from loopd.protocol.views import (
    LIST_CHOICES,
    LIST_OPERATIONS,
    SUBSCRIBE,
    VIEW_CHANGED,
    CardContent,
    Choices,
    ChoicesParams,
    Node,
    OperationInfo,
    Operations,
    Pill,
    SubscribeParams,
    Views,
    ViewsChanged,
)
from loopd.views.cards import Card, cards, change_between, render_pill

_SHORTEST_PAUSE_SECONDS = 0.05
# Rendering gets at most about a twentieth of the server's time, however long the plan.
_PAUSE_PER_RENDER_SECOND = 20

ChoiceSource = Callable[[Call, dict[str, Any]], Awaitable[Choices]]
_SOURCES: dict[str, ChoiceSource] = {}


def offers_choices(source: str) -> Callable[[ChoiceSource], ChoiceSource]:
    def register(function: ChoiceSource) -> ChoiceSource:
        _SOURCES[source] = function
        return function

    return register


class _Subscription:
    def __init__(self, call: Call, chosen: Sequence[Card]) -> None:
        self._call = call
        self._cards = chosen
        self.nodes, self.pill = self._render()

    def _render(self) -> tuple[dict[str, dict[str, Node]], Pill]:
        state, caller = self._call.state, self._call.caller
        nodes = {card.name: {node.id: node for node in card.nodes(state, caller)} for card in self._cards}
        return nodes, render_pill(state, caller)

    async def push(self) -> None:
        engine, peer = self._call.engine, self._call.peer
        now = asyncio.get_running_loop().time
        stale = asyncio.Event()
        stale.set()
        with (
            engine.changed.listening(lambda _: stale.set()),
            engine.journal.committed.listening(self._announce),
        ):
            pause = _SHORTEST_PAUSE_SECONDS
            while True:
                await asyncio.sleep(pause)
                await stale.wait()
                await peer.drained()  # a client that stopped reading gets one change when it is back
                stale.clear()
                started = now()
                self._send_change()
                pause = max(_SHORTEST_PAUSE_SECONDS, (now() - started) * _PAUSE_PER_RENDER_SECOND)

    def _send_change(self) -> None:
        nodes, pill = self._render()
        changes = {
            name: change for name in nodes if (change := change_between(self.nodes[name], nodes[name]))
        }
        if changes or pill != self.pill:
            self._call.peer.notify(VIEW_CHANGED, ViewsChanged(cards=changes, pill=pill))
        self.nodes, self.pill = nodes, pill

    def _announce(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, MessagePosted) and self._call.caller.sees(event.owner):
                self._call.peer.notify(INBOX_MESSAGE, event.message())


@handles(SUBSCRIBE)
async def subscribe(call: Call, params: SubscribeParams) -> Views:
    known = cards()
    names = list(known) if params.cards is None else params.cards
    for name in set(names) - known.keys():
        raise Refusal("invalid_arguments", f"There is no card `{name}`.{suggestion(name, known)}")
    chosen = [known[name] for name in names]
    subscription = _Subscription(call, chosen)
    call.peer.push("views", subscription.push())
    contents = {
        card.name: CardContent(
            title=card.title,
            empty=card.empty,
            actions=card.actions,
            nodes=list(subscription.nodes[card.name].values()),
        )
        for card in chosen
    }
    return Views(cards=contents, pill=subscription.pill)


@handles(LIST_OPERATIONS)
async def list_operations(call: Call, params: Params) -> Operations:
    return Operations(
        operations=[
            OperationInfo(
                tool=row.tool,
                method=row.method,
                title=row.title,
                summary=row.summary,
                params=params_schema(row),
                binding=row.binding,
            )
            for row in operations().values()
            if call.caller.role in row.roles
        ]
    )


@handles(LIST_CHOICES)
async def list_choices(call: Call, params: ChoicesParams) -> Choices:
    if params.source not in _SOURCES:
        raise Refusal("invalid_arguments", f"Unknown source of choices.{suggestion(params.source, _SOURCES)}")
    return await _SOURCES[params.source](call, params.args)
