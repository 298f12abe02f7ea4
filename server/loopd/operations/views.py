"""Subscriptions to cards, and what front ends ask in order to build their prompts."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from loopd.client.places import checkout_root
from loopd.domain.errors import Refusal
from loopd.domain.inbox import MessagePosted
from loopd.domain.state import Event
from loopd.domain.validation import suggestion
from loopd.engine.core import Engine
from loopd.engine.unattended.jobs import refresh_jobs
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
from loopd.views.inbox import as_notice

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


class _Drawings:
    """What subscribers share, so that ten of them cost little more than one."""

    def __init__(self, engine: Engine) -> None:
        self.rests_until = 0.0
        self._nodes: dict[tuple[str, str, str], dict[str, Node]] = {}
        self._current: set[tuple[str, str, str]] = set()
        self._pills: dict[tuple[str, str], Pill] = {}
        engine.changed.connect(lambda _: self.outdate())

    def outdate(self) -> None:
        self._pills.clear()
        if self._current:
            self._nodes = {key: self._nodes[key] for key in self._current}
            self._current.clear()

    def of(self, card: Card, call: Call) -> dict[str, Node]:
        key = (card.name, call.caller.role, call.caller.owner)
        if key not in self._current:
            old = self._nodes.get(key, {})
            # A node that is as it was stays the same object, which is quick to compare.
            self._nodes[key] = {
                node.id: was
                if (was := old.get(node.id)) is not None and (was is node or was == node)
                else node
                for node in card.nodes(call.state, call.caller)
            }
            self._current.add(key)
        return self._nodes[key]

    def pill(self, call: Call) -> Pill:
        key = (call.caller.role, call.caller.owner)
        if key not in self._pills:
            self._pills[key] = render_pill(call.state, call.caller)
        return self._pills[key]


_drawings_of: WeakKeyDictionary[Engine, _Drawings] = WeakKeyDictionary()


class _Subscription:
    def __init__(self, call: Call, chosen: Sequence[Card]) -> None:
        self._call = call
        self._cards = chosen
        if call.engine not in _drawings_of:
            _drawings_of[call.engine] = _Drawings(call.engine)
        self._drawings = _drawings_of[call.engine]
        self._drawings.outdate()
        self.nodes, self.pill = self._render()

    def _render(self) -> tuple[dict[str, dict[str, Node]], Pill]:
        nodes = {card.name: self._drawings.of(card, self._call) for card in self._cards}
        return nodes, self._drawings.pill(self._call)

    async def push(self) -> None:
        engine, peer, drawings = self._call.engine, self._call.peer, self._drawings
        now = asyncio.get_running_loop().time
        stale = asyncio.Event()
        stale.set()
        with (
            engine.changed.listening(lambda _: stale.set()),
            engine.journal.committed.listening(self._announce),
        ):
            await asyncio.sleep(_SHORTEST_PAUSE_SECONDS)
            while True:
                await stale.wait()
                await asyncio.sleep(drawings.rests_until - now())  # all wake together
                await peer.drained()  # a client that stopped reading gets one change when it is back
                stale.clear()
                started = time.thread_time()
                self._send_change()
                pause = max(
                    _SHORTEST_PAUSE_SECONDS, (time.thread_time() - started) * _PAUSE_PER_RENDER_SECOND
                )
                drawings.rests_until = max(drawings.rests_until, now() + pause)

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
                self._call.peer.notify(INBOX_MESSAGE, as_notice(self._call.state, event.message()))


@handles(SUBSCRIBE)
async def subscribe(call: Call, params: SubscribeParams) -> Views:
    known = cards()
    names = list(known) if params.cards is None else params.cards
    for name in set(names) - known.keys():
        raise Refusal("invalid_arguments", f"There is no card `{name}`.{suggestion(name, known)}")
    chosen = [known[name] for name in names]
    if "jobs" in names:
        with contextlib.suppress(Refusal):  # the card shows it
            refresh_jobs(call.engine, checkout_root(call.caller.folder))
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
