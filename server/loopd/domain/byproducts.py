"""The files that the checks of a loop or goal write, and that are therefore no part of the work."""

from pydantic import Field

from loopd.domain.state import Event, Section, State
from loopd.domain.text import count


class KnownByproducts(Section):
    by_subject: dict[str, list[str]] = Field(default_factory=dict)

    def of(self, subject: str) -> list[str]:
        return self.by_subject.get(subject, [])


class ByproductsChanged(Event):
    subject: str
    paths: list[str]

    def apply(self, state: State) -> None:
        state.of(KnownByproducts).by_subject[self.subject] = self.paths


def byproducts_in_words(paths: list[str]) -> str:
    more = f" and {count(len(paths) - 3, 'more file')}" if paths[3:] else ""
    return (
        f"Every verify run changed {', '.join(paths[:3])}{more}, "
        "so Loopd leaves that out of progress, its cache and diffs."
    )
