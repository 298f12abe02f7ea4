"""State is a fold of events. Each area keeps one section of it."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

from pydantic import BaseModel

from loopd.domain.errors import Refusal


class Writer(NamedTuple):
    """Whoever holds a checkout's one slot for writing."""

    subject: str
    checkout: str
    description: str
    cure: str


class Section(BaseModel):
    kinds: ClassVar[dict[str, type["Section"]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        Section.kinds[cls.__name__] = cls

    def writers(self) -> Iterable[Writer]:
        return ()


SectionT = TypeVar("SectionT", bound=Section)


class SetupStep(NamedTuple):
    subject: str
    doing: str
    last_line: str


class State:
    def __init__(self, sections: Iterable[Section] = ()) -> None:
        self.sections = {type(section).__name__: section for section in sections}
        self.held: dict[str, str] = {}
        """The checkouts that an operation is changing just now, and what it does. It is never stored."""
        self.setting_up: dict[str, SetupStep] = {}
        """The worktrees that are being made fit for work just now. It is never stored."""
        self.storage_fault: str | None = None
        """For the user, while the state folder can't be written."""

    def of(self, kind: type[SectionT]) -> SectionT:
        if kind.__name__ not in self.sections:
            self.sections[kind.__name__] = kind()
        return cast(SectionT, self.sections[kind.__name__])

    def become(self, other: "State") -> None:
        """Its objects change in place, since running work holds on to them."""
        for name, section in self.sections.items():
            _made_like(section, other.sections.get(name) or type(section)())

    def writer_of(self, checkout: str) -> Writer | None:
        writers = (writer for section in self.sections.values() for writer in section.writers())
        return next((writer for writer in writers if writer.checkout == checkout), None)

    def require_free(
        self, checkout: str, subject: str | None = None, *, isolate_with: str | None = None
    ) -> None:
        """`isolate_with` is the tool that could start the new work in a worktree instead."""
        if checkout in self.held:
            raise Refusal("already active", f"Loopd is {self.held[checkout]} in this checkout. Try again.")
        writer = self.writer_of(checkout)
        if writer is not None and writer.subject != subject:
            reason = f"{writer.description} is already writing in this checkout. {writer.cure}"
            if isolate_with is None:
                raise Refusal("already active", f"{reason}.")
            offer = {"title": "Isolate it", "tool": isolate_with, "args": {"isolate": True}}
            message = f"{reason}, or isolate the new work in a worktree of its own."
            raise Refusal("already active", message, offers=[offer])


class Event(BaseModel):
    """The class name and the fields are the stored format: add fields with defaults, rename nothing.

    `apply` runs after the commit and again at every replay, so it must not fail or look outside the state.
    """

    kinds: ClassVar[dict[str, type["Event"]]] = {}
    at: float = 0
    """Set at the commit."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        known = Event.kinds.setdefault(cls.__name__, cls)
        assert known is cls, f"two events are called {cls.__name__}"

    def apply(self, state: State) -> None:
        raise TypeError(f"{type(self).__name__} is only a base for other events")


def _made_like(own: Any, other: Any) -> Any:
    if own == other:
        return own
    if isinstance(own, dict) and isinstance(other, dict):
        return {key: _made_like(own.get(key), value) for key, value in other.items()}
    if type(own) is not type(other) or not (isinstance(own, BaseModel) or is_dataclass(own)):
        return other
    if isinstance(own, BaseModel) and own.model_config.get("frozen"):
        return other
    for name in type(own).model_fields if isinstance(own, BaseModel) else (each.name for each in fields(own)):
        object.__setattr__(own, name, _made_like(getattr(own, name), getattr(other, name)))
    return own
