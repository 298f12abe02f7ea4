"""Who may turn the sandbox off, what it protects, and how it tells of what it did."""

from collections.abc import Sequence

from loopd.domain.callers import Caller
from loopd.domain.errors import Refusal
from loopd.domain.goals.model import Goals
from loopd.domain.inbox import MessagePosted
from loopd.domain.loops.events import LoopWarned
from loopd.domain.loops.loop import Loops
from loopd.domain.settings import SandboxSettings, WorkSettings
from loopd.domain.state import Event, State


class GoalSettingsRenewed(Event):
    goal_id: str
    settings: WorkSettings

    def apply(self, state: State) -> None:
        if goal := state.of(Goals).by_id.get(self.goal_id):
            goal.contract = goal.contract.model_copy(update={"settings": self.settings})


def require_right_to_choose(caller: Caller, configured: SandboxSettings, asked: bool | None) -> None:
    if asked is False and configured.enabled and caller.role != "user":
        raise Refusal(
            "forbidden", "The sandbox is on, and only the user can turn it off. Leave out `sandbox`."
        )


def protecting(settings: WorkSettings, protect: Sequence[str], allow: Sequence[str]) -> WorkSettings:
    """What the user lets past the guard must be writable too."""
    excepted = [f"!{entry.removeprefix('protected_path:')}" for entry in allow]
    patterns = [*protect, *excepted] if protect and "protected_path" not in allow else []
    return settings.model_copy(update={"protect": patterns})


def renewed(settings: WorkSettings, configured: SandboxSettings) -> WorkSettings:
    """Work that is resumed takes up the paths that the user has opened since. Its sandbox stays on."""
    sandbox = configured.model_copy(update={"enabled": True})
    return settings.model_copy(update={"sandbox": sandbox})


def warning_about(state: State, subject: str, text: str) -> list[Event]:
    if subject in state.of(Loops).by_id:
        return [LoopWarned(loop_id=subject, text=text)]
    return private_news(state, subject, text)


def private_news(state: State, subject: str, text: str) -> list[Event]:
    work = state.of(Loops).by_id.get(subject) or state.of(Goals).by_id.get(subject)
    owner = work.owner if work else "user"
    return [MessagePosted(owner=owner, subject=subject, kind="sandbox", level="warning", text=text)]
