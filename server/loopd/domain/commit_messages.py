"""The messages of the commits on an isolated branch."""

import re
from dataclasses import dataclass

from loopd.domain.agents import Identity
from loopd.domain.errors import Refusal
from loopd.domain.text import excerpt, one_line, plain

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_NAMES = ("title", "id")
_LONGEST_SUMMARY = 4000
# To git, a line of dashes or a diff's header ends the message.
_ENDS_MESSAGE = re.compile(r"^(?=---|diff -|Index: )", re.MULTILINE)
_SKIPS_CI = re.compile(r"\[((?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]", re.IGNORECASE)
# A forge closes an issue that follows one of these words, but not one in brackets.
_CLOSES_ISSUE = re.compile(
    r"\b((?:clos|fix|resolv|implement)\w*:?\s+(?:issues?\s+)?)((?:[\w./-]*#|GH-|https?://\S+/issues/)\d+)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class CommitMessage:
    title: str
    summary: str = ""
    """What the worker said that it did."""
    task_id: str | None = None
    agent: str | None = None
    template: str | None = None

    def text(self, subject: str, note: str = "") -> str:
        """`subject` is the id of the loop or goal."""
        values = {"title": _inert(one_line(self.title)), "id": self.task_id or subject}
        heading = _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), self.template or "{title}")
        kind = "Goal" if subject.startswith("goal") else "Loop"
        trailers = {kind: subject, "Task": self.task_id, "Agent": self.agent}
        paragraphs = [
            plain(heading),
            _CLOSES_ISSUE.sub(r"\1(\2)", _inert(excerpt(plain(self.summary).strip(), _LONGEST_SUMMARY))),
            note,
            "\n".join(f"Loopd-{name}: {one_line(value)}" for name, value in trailers.items() if value),
        ]
        return "\n\n".join(filter(None, paragraphs))


def public_name(identity: Identity) -> str:
    """A worker's command line may hold private paths or keys, so it is never published."""
    return "command" if identity.worker else " ".join(filter(None, (identity.agent, identity.model)))


def _inert(text: str) -> str:
    return _SKIPS_CI.sub(r"(\1)", _ENDS_MESSAGE.sub(" ", text))


def check_template(template: str) -> None:
    if unknown := [name for name in _PLACEHOLDER.findall(template) if name not in _NAMES]:
        message = f"A commit message can have {{title}} and {{id}}, but not {{{one_line(unknown[0], 40)}}}."
        raise Refusal("invalid_arguments", message)
