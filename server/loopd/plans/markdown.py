"""Markdown plans: a checklist, or a progress file, which has named sections and no boxes."""

import re
import textwrap
from itertools import takewhile

from loopd.plans.checklist import has_boxes, read_checklist
from loopd.plans.drafts import Draft, finish
from loopd.plans.model import Plan, check_size
from loopd.plans.outline import BOX, BULLET, Section, indent_of, outline, words_of

_ROLES = {
    "goal": "goal",
    "verify": "verify",
    "verify command": "verify",
    "failed approaches": "failed",
    "progress": "progress",
    "progress log": "progress",
    "next chunk": "next",
}
_ITEM = re.compile(rf"\s*+{BULLET}\s++(.*)")
_PLACEHOLDER = re.compile(r"\W*+(?:(?:none|nothing|n/a|tbd|empty)(?: yet| so far)?\W*+)?", re.IGNORECASE)
# Only a sentence that says so outright: "stop when the goal is met" is still work.
_FINISHED = re.compile(
    r"(?:(?:the )?goal (?:is |has been )?(?:met|achieved|reached|complete)|nothing(?: left| to do)+"
    r"|(?:all (?:\w+ ){0,6}?)?(?:done|completed?|finished))"
)


def read_markdown(text: str, *, ordered: bool) -> Plan:
    sections = outline(text)
    is_checklist = any(has_boxes(section) for section in sections)
    roles = {"goal", "verify", "failed"} if is_checklist else set(_ROLES.values())
    parts = {role: Section(role, 0) for role in _ROLES.values()}
    warnings: list[str] = []
    role, role_level = None, 0
    for index, section in enumerate(sections):
        own_role = _ROLES.get(words_of(section.heading.partition("(")[0]))
        is_title = section.level == 1 and index == 1 and sum(other.level == 1 for other in sections) == 1
        if own_role in roles:
            role, role_level = own_role, section.level
        elif section.level <= role_level or role_level == 1:
            role = None
        if has_boxes(section):
            if own_role == "goal":
                parts["goal"].lines += takewhile(lambda line: not BOX.match(line.text), section.lines)
        elif role:
            parts[role].lines += section.lines
        elif section.text and section.level and not is_title:
            warnings.append(f'The section "{section.heading}" was not understood, so it was left out.')
    if is_checklist:
        drafts = read_checklist(sections, warnings, ordered=ordered)
    else:
        drafts = _progress_tasks(parts["progress"], parts["next"], warnings)
    return Plan(
        format="checklist" if is_checklist else "progress",
        tasks=finish(drafts, warnings),
        goal=parts["goal"].text or None,
        verify_command=_command(parts["verify"], warnings),
        failed_approaches=_items(parts["failed"]) or _prose(parts["failed"]),
        warnings=warnings,
    )


def _progress_tasks(progress: Section, next_chunk: Section, warnings: list[str]) -> list[Draft]:
    steps = _items(progress)
    check_size(len(steps))
    pending = _prose(next_chunk)
    if pending and _says_finished(pending[0]):
        warnings.append('"Next chunk" says that the work is finished, so it gave no task.')
        pending = []
    drafts = []
    for position, step in enumerate(steps + pending, 1):
        title, _, description = step.partition("\n")
        if item := _ITEM.match(title):
            title, description = item[1], step if description else ""
        drafts.append(Draft(str(position), title, description, done=position <= len(steps)))
    return drafts


def _says_finished(text: str) -> bool:
    sentences = [words_of(part) for part in re.split(r"[.!\n]|\s[-–—]\s", text[:5000])]
    first = next(filter(None, sentences), "")
    return bool(_FINISHED.fullmatch(first)) or any("goal" in s and _FINISHED.fullmatch(s) for s in sentences)


def _prose(section: Section) -> list[str]:
    return [] if _PLACEHOLDER.fullmatch(section.text) else [section.text]


def _items(section: Section) -> list[str]:
    """The outermost bullets, each with the lines under it."""
    items: list[tuple[str, list[str]]] = []
    outermost: int | None = None
    for line in section.lines:
        item = None if line.code else _ITEM.match(line.text)
        if item and (outermost is None or indent_of(line.text) <= outermost):
            outermost = indent_of(line.text)
            items.append((item[1], []))
        elif items:
            items[-1][1].append(line.text)
    texts = ["\n".join([first, textwrap.dedent("\n".join(rest))]).strip() for first, rest in items]
    return [text for text in texts if not _PLACEHOLDER.fullmatch(text)]


def _command(section: Section, warnings: list[str]) -> str | None:
    """The first fence, or else the first code span, or else the text."""
    fence: list[str] = []
    for line in section.lines:
        if line.code and line.text.lstrip().startswith(("```", "~~~")):
            if fence:
                break
        elif line.code:
            fence.append(line.text)
    if script := textwrap.dedent("\n".join(fence)).strip():
        # After prompts, the other lines are what the commands printed.
        typed = re.findall(r"(?m)^\$ (.*(?:(?<=\\)\n.*)*)", script)
        return " && ".join(typed) if script.startswith("$ ") else script
    spans: list[str] = re.findall(r"`([^`\n]+)`", section.text)
    if len(spans) > 1:
        warnings.append(f"The verify command was read as `{spans[0]}` alone. Join several with &&.")
    return next(iter(spans or _prose(section)), None)
