"""The parts of a Markdown plan that have a meaning of their own, such as its goal, and the other prose."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Collection

from loopd.plans.drafts import paragraphs
from loopd.plans.marks import command_in, field_of
from loopd.plans.outline import BULLET, Line, Section, indent_of, label_of, text_of, words_of

_ROLES = {
    "goal": "goal",
    "objective": "goal",
    "verify": "verify",
    "verify with": "verify",
    "verify command": "verify",
    "verification command": "verify",
    "failed approaches": "failed",
    "progress": "progress",
    "progress log": "progress",
    "next chunk": "next",
}
ITEM = re.compile(rf"\s*+{BULLET}\s++(.*)")
_PLACEHOLDER = re.compile(r"\W*+(?:(?:none|nothing|n/a|tbd|empty)(?: yet| so far)?\W*+)?", re.IGNORECASE)
# A span in the middle of a sentence is more often a file's name than a command.
_COMMAND_SPAN = re.compile(rf"(?i:^\s*+(?:{BULLET}\s++)?|\b(?:run|and|then) |: )`([^`]++)`")
_FENCE = ("```", "~~~")


def role_named(heading: str) -> str | None:
    return _ROLES.get(words_of(heading.partition("(")[0]).lstrip("0123456789 "))


class Parts:
    """Divides sections among the roles that are wanted."""

    def __init__(self, sections: list[Section], wanted: Collection[str]) -> None:
        self.lines: dict[str, list[Line]] = defaultdict(list)
        self._rest: list[Section] = []
        self._verify_sections: set[Section] = set()
        self._names_a_command = False
        for section in sections:
            # A first-level heading is often the only one, so it doesn't claim the sections after it.
            claiming = (above for above in section.upwards() if above is section or above.level > 1)
            role = next((r for above in claiming if (r := role_named(above.heading)) in wanted), None)
            if role:
                self.lines[role] += section.lines
            if role == "verify":
                self._verify_sections.add(section)
                self._names_a_command |= "command" in words_of(section.heading)
            if role in (None, "verify"):
                self._rest.append(section)

    def take_goal(self) -> str | None:
        return text_of(self.lines["goal"]) or text_of(self._take_field("goal")) or None

    def take_verify_command(self, warnings: list[str]) -> str | None:
        lines = self.lines["verify"]
        if not lines:
            lines = self._take_field("verify", only_commands=True)
            return _command(lines, warnings)
        command = _command(lines, warnings)
        text = "".join(sentences(lines))
        if not command and self._names_a_command and "\n" not in text:
            command = text or None
        if text == command or _is_only_a_command(lines):
            self._rest = [section for section in self._rest if section not in self._verify_sections]
        return command

    def prose(self) -> str:
        """What no role took. A heading stays only if there is text under it."""
        with_text = {above.line for section in self._rest if section.text for above in section.upwards()}
        titles = [s for s in self._rest if s.level == 1]
        return paragraphs(
            *(
                section.text if [section] == titles else text_of(section.with_heading)
                for section in self._rest
                if section.line in with_text
            )
        )

    def _take_field(self, role: str, *, only_commands: bool = False) -> list[Line]:
        """The paragraph or fence after `Goal:` or the like."""
        for section in self._rest:
            for start, line in enumerate(section.lines):
                label = label_of(line)
                name, value = (label, "") if label else field_of(line)
                if role_named(name) != role:
                    continue
                end = _end_of_field(section.lines, start, has_value=bool(value), goes_on=not only_commands)
                lines = [Line(line.number, value), *section.lines[start + 1 : end]]
                if not only_commands or _is_only_a_command(lines):
                    del section.lines[start:end]
                    return lines
        return []


def _end_of_field(lines: list[Line], start: int, *, has_value: bool, goes_on: bool) -> int:
    end = start + 1
    if has_value and not goes_on:
        return end
    while not has_value and end < len(lines) and not lines[end].text:
        end += 1
    while end < len(lines) and (lines[end].text or lines[end].code) and not field_of(lines[end])[0]:
        end += 1
    return end


def _is_only_a_command(lines: list[Line]) -> bool:
    words = text_of(line for line in lines if not line.code)
    fences = sum(line.code and line.text.lstrip().startswith(_FENCE) for line in lines)
    return (fences == 2 and not words) or (not fences and bool(command_in(words)))


def sentences(lines: list[Line]) -> list[str]:
    """The text as one item, or none if it only holds a place."""
    text = text_of(lines)
    return [] if _PLACEHOLDER.fullmatch(text) else [text]


def bullets(lines: list[Line]) -> list[str]:
    """The outermost bullets, each with the lines under it."""
    items: list[tuple[str, list[str]]] = []
    outermost: int | None = None
    for line in lines:
        item = None if line.code else ITEM.match(line.text)
        if item and (outermost is None or indent_of(line.text) <= outermost):
            outermost = indent_of(line.text)
            items.append((item[1], []))
        elif items:
            items[-1][1].append(line.text)
    texts = ["\n".join([first, textwrap.dedent("\n".join(rest))]).strip() for first, rest in items]
    return [text for text in texts if not _PLACEHOLDER.fullmatch(text)]


def _command(lines: list[Line], warnings: list[str]) -> str | None:
    """The first fence, or else the first code span that is given as a command."""
    fence: list[str] = []
    for line in lines:
        if line.code and line.text.lstrip().startswith(_FENCE):
            if fence:
                break
        elif line.code:
            fence.append(line.text)
    if script := textwrap.dedent("\n".join(fence)).strip():
        # After prompts, the other lines are what the commands printed.
        typed = re.findall(r"(?m)^\$ (.*(?:(?<=\\)\n.*)*)", script)
        if script.startswith("$ "):
            return " && ".join(typed)
        return f"set -e\n{script}" if "\n" in script else script  # or only the last line would count
    spans = [match[1] for line in lines for match in _COMMAND_SPAN.finditer(line.text)]
    if len(spans) > 1:
        warnings.append(f"The verify command was read as `{spans[0]}` alone. Join several with &&.")
    return next(iter(spans), None)
