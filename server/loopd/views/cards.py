"""What a card is, and how cards add up to the pill."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from loopd.discovery import import_all
from loopd.domain.callers import Caller
from loopd.domain.runs import Questions
from loopd.domain.state import State
from loopd.domain.text import count, one_line
from loopd.domain.usage import Usage
from loopd.protocol.views import CardChange, Node, Pill

_CARDS: dict[str, "Card"] = {}
_ORDER = ("inbox", "progress", "tasks", "jobs", "goals", "commands")

BARS = "▁▂▃▄▅▆▇█"


class PillPart(NamedTuple):
    text: str
    state: Literal["idle", "running", "waiting", "attention"]
    tooltip: str = ""


@dataclass(frozen=True)
class Card:
    """Making one adds it to those that clients can subscribe to."""

    name: str
    title: str
    empty: str
    actions: list[str]
    nodes: Callable[[State, Caller], Iterable[Node]]
    pill: Callable[[State, Caller], Iterable[PillPart]] = lambda state, caller: ()
    unseen: Callable[[State, Caller], int] = lambda state, caller: 0

    def __post_init__(self) -> None:
        _CARDS[self.name] = self


def cards() -> dict[str, Card]:
    import_all("loopd.views")
    return {name: _CARDS[name] for name in _ORDER if name in _CARDS}


def render_pill(state: State, caller: Caller) -> Pill:
    parts = [part for card in cards().values() for part in card.pill(state, caller)]
    if state.storage_fault:
        parts = [PillPart("Can't write: all work stands still", "attention", state.storage_fault)]
    questions = [question for question in state.of(Questions).open.values() if caller.sees(question.owner)]
    attention = len(questions) + sum(part.state == "attention" for part in parts)
    if questions:
        parts.insert(0, PillPart(count(len(questions), "question"), "attention", one_line(questions[0].text)))
    states = {part.state for part in parts}
    return Pill(
        text=" · ".join(part.text for part in parts),
        state=next((name for name in ("attention", "waiting", "running") if name in states), "idle"),
        tooltip="\n".join(part.tooltip or part.text for part in parts),
        attention=attention,
        unseen=sum(card.unseen(state, caller) for card in cards().values()),
    )


def storage_nodes(state: State) -> list[Node]:
    label, text = "All work stands still", state.storage_fault
    return (
        [Node(id="storage", label=label, description=text, tooltip=text, state="failed", attention=True)]
        if text
        else []
    )


def question_nodes(state: State, subject: str) -> list[Node]:
    """As children of the node whose id is the subject's."""
    return [
        Node(
            id=question.id,
            parent=subject,
            label=one_line(question.text),
            description="needs your answer" if question.kind == "question" else "needs your permission",
            state="blocked",
            tooltip=question.text,
            actions=["answer_question"],
            open="answer_question",
            args={"question_id": question.id},
            attention=True,
        )
        for question in state.of(Questions).about(subject)
    ]


def change_between(old: Mapping[str, Node], new: Mapping[str, Node]) -> CardChange | None:
    upsert = [node for key, node in new.items() if (was := old.get(key)) is not node and was != node]
    remove = [key for key in old if key not in new]
    implied = [key for key in old if key in new] + [node.id for node in upsert if node.id not in old]
    order = list(new)
    if not upsert and not remove and order == implied:
        return None
    return CardChange(upsert=upsert, remove=remove, order=None if order == implied else order)


def joined(parts: Sequence[str | None]) -> str:
    return " · ".join(filter(None, parts))


def clock_time(moment: float) -> str:
    return datetime.fromtimestamp(moment).strftime("%H:%M")


def spend(usage: Usage) -> str:
    """Empty when nothing was spent."""
    about = "~" if usage.estimated else ""
    cost = f"{about}${usage.cost:.2f}" if usage.cost else None
    tokens = f"{usage.tokens / 1000:,.0f}k" if usage.tokens >= 10_000 else f"{usage.tokens:,}"
    return joined([cost, f"{about}{tokens} tokens" if usage.tokens else None])
