"""The tasks of a Markdown plan, which are boxes and task headings, and the text that belongs to each."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from loopd.plans import marks
from loopd.plans.containers import dissolve, mark_containers
from loopd.plans.drafts import Draft, make_ids_unique, paragraphs
from loopd.plans.headings import task_headings
from loopd.plans.model import check_size
from loopd.plans.order import chain, read_stated_needs
from loopd.plans.outline import (
    BOX,
    BULLET,
    DEEPEST_LIST,
    DONE_MARKS,
    Line,
    Section,
    indent_of,
    label_of,
    text_of,
    too_deep,
)
from loopd.plans.roles import role_named

_LOOKS_LIKE_A_BOX = re.compile(
    rf"\s*+(?:{BULLET}\s*+)?(?:[☐☑☒⬜]|［.?］|(?i:\[(?:done|todo|wip)\])(?!\())|.*\|\s*+\[[ xX]\][^(\[]"
)
_PARALLEL = re.compile(r"(?<!\S)\[P\](?!\S)")
_ALL_BOLD = re.compile(r"\*\*([^*]++)\*\*")


class Checklist:
    """Gives each line to one task, to the tasks under one heading, or to the whole plan."""

    def __init__(self, sections: list[Section], warnings: list[str]) -> None:
        self._sections, self._warnings = sections, warnings
        self._boxes = {
            line.number: box
            for section in sections
            for line in section.lines
            if not line.code and (box := BOX.match(line.text))
        }
        check_size(len(self._boxes))
        self.has_boxes = bool(self._boxes)
        texts = {number: box["text"] for number, box in self._boxes.items()}
        self.task_headings, criteria = task_headings(sections, texts)
        self._criteria = {number: self._boxes.pop(number) for number in criteria}
        self._drafts: list[Draft] = []
        self._own_lines: dict[Draft, list[Line]] = defaultdict(list)
        """Those indented under a box, or below a task heading. Only they can state dependencies."""
        self._more_lines: dict[Draft, list[Line]] = defaultdict(list)
        self._owners: dict[Section, Draft] = {}
        self.general: list[Section] = []
        """After `read`, the sections that speak of the whole plan, without their tasks."""

    def read(self, *, ordered: bool) -> list[Draft]:
        holders = [s for s in self._sections if s in self.task_headings or self._has_boxes(s)]
        held = Counter(above for section in holders for above in section.upwards())
        shared: set[Section] = set()
        general: dict[Section, list[Line]] = {}
        for section in held:
            in_task = not self.task_headings.isdisjoint(section.upwards())
            if in_task or (held[section] < len(holders) and role_named(section.heading) != "goal"):
                shared.add(section)
        for section in filter(held.__contains__, self._sections):
            draft = self._owners[section] = self._heading(section)
            lines = self._read_lines(section, draft)
            if section in shared:
                self._own_lines[draft] = lines
            else:
                general[section] = lines
        self._place_other_sections(shared, general)
        return self._finish(ordered=ordered)

    def _has_boxes(self, section: Section) -> bool:
        return any(line.number in self._boxes for line in section.lines)

    def _add(self, draft: Draft) -> Draft:
        self._drafts.append(draft)
        return draft

    def _heading(self, section: Section) -> Draft:
        parent = self._owners[section.parent] if section.parent else None
        if section in self.task_headings:
            draft = _task(section.heading, section.line, parent)
        else:
            draft = Draft("", section.heading, line=section.line, parent=parent, group=True)
        draft.optional |= marks.is_optional_heading(section.heading)
        return self._add(draft)

    def _read_lines(self, section: Section, heading: Draft) -> list[Line]:
        """Takes the boxes and their text. Returns the lines that are the section's own."""
        own: list[Line] = []
        open_boxes: list[tuple[int, Draft]] = []
        outermost: list[Draft] = []
        parent, below, optional = heading, own, False
        in_task = not self.task_headings.isdisjoint(section.upwards())
        filled = [line.number for line in section.lines if line.text]
        before_box = {line for line, following in pairwise(filled) if following in self._boxes}
        for line in section.lines:
            box = self._boxes.get(line.number)
            indent = _indent(box) if box else indent_of(line.text)
            was_in_box = bool(open_boxes)
            while line.text and open_boxes and indent <= open_boxes[-1][0]:
                open_boxes.pop()
            self._warn_if_no_task(line, box)
            if box and box["text"]:
                draft = self._box(line, box, open_boxes[-1][1] if open_boxes else parent)
                draft.optional |= optional
                if not open_boxes:
                    outermost.append(draft)
                    below = self._more_lines[draft]
                open_boxes.append((indent, draft))
                if len(open_boxes) > DEEPEST_LIST:
                    raise too_deep(line.number)
            elif open_boxes and not box:
                self._own_lines[open_boxes[-1][1]].append(line)
            elif not box:
                label = label_of(line)
                optional = marks.is_optional_heading(label) if label else optional
                if label and line.number in before_box:
                    parent = self._add(Draft("", label, parent=heading, group=True))
                    continue
                if not in_task and (label or role_named(marks.field_of(line)[0])):
                    below = own
                below += [Line(line.number - 1, ""), line] if was_in_box else [line]
        # After a plain list, closing words are about the whole list.
        if outermost and not in_task and not any(self._more_lines[draft] for draft in outermost[:-1]):
            own += self._more_lines.pop(outermost[-1])
        return sorted(own)

    def _warn_if_no_task(self, line: Line, box: re.Match[str] | None) -> None:
        if box and not box["text"]:
            self._warnings.append(f"The box on line {line.number} has no text and was left out.")
        elif not (box or line.code or line.number in self._criteria) and _LOOKS_LIKE_A_BOX.match(line.text):
            self._warnings.append(
                f"Line {line.number} was not read as a task. To make it one, start it with `- [ ]`."
            )

    def _box(self, line: Line, box: re.Match[str], parent: Draft) -> Draft:
        draft = _task(box["text"].replace("**", "", 1) if box["bold"] else box["text"], line.number, parent)
        draft.done = _is_ticked(box)
        draft.optional |= bool(box["star"])
        if not draft.done and (mark := box["mark"].strip().removesuffix("\ufe0f")):
            self._warnings.append(f"The box [{mark}] on line {line.number} was read as not done.")
        return self._add(draft)

    def _place_other_sections(self, shared: set[Section], general: dict[Section, list[Line]]) -> None:
        """A section without tasks explains the task that it names, or else the tasks that it stands among."""
        named = {name: d for d in self._drafts if not d.group and (name := d.id or marks.name_of(d.title))}
        owners = {section: self._owners[section] for section in shared}
        for section in self._sections:
            if section in general:
                self.general.append(
                    Section(section.heading, section.level, general[section], section.parent, section.line)
                )
            elif section not in shared:
                inherited = owners.get(section.parent) if section.parent else None
                if owner := named.get(marks.name_of(section.heading) or "", inherited):
                    owners[section] = owner
                    self._more_lines[owner] += section.with_heading
                else:
                    self.general.append(section)

    def _finish(self, *, ordered: bool) -> list[Draft]:
        parents = {draft.parent for draft in self._drafts}
        headings = {self._owners[section] for section in self.task_headings}
        statements = {}
        for draft in self._drafts:
            own, more = self._own_lines[draft], self._more_lines[draft]
            statements[draft] = (
                "" if draft.group else "\n".join([draft.title, *(n.text for n in own if not n.code)])
            )
            if draft in headings and draft not in parents:
                ticks = [
                    _is_ticked(self._criteria[n.number]) for n in own + more if n.number in self._criteria
                ]
                draft.done = marks.is_marked_done(draft.title, own) or (bool(ticks) and all(ticks))
            parts = [marks.take_checks(lines, self._warnings) for lines in (own, more)]
            draft.checks = [command for commands, _ in parts for command in commands]
            draft.description = paragraphs(*(text_of(lines) for _, lines in parts))
        mark_containers(self._drafts, self._warnings, without_state=headings)
        read_stated_needs(statements)
        make_ids_unique(self._drafts, self._warnings)
        tasks, too_long = dissolve(self._drafts)
        self.general.append(Section("", 0, [Line(0, too_long, code=True)]))
        if ordered:
            chain(tasks)
        return tasks


def _task(text: str, line: int, parent: Draft | None) -> Draft:
    text, parallel = _PARALLEL.subn("", text, count=1)
    text = text.strip()
    own_id = marks.OWN_ID.match(text)
    title = text[own_id.end() :] if own_id else text
    title = bold[1] if (bold := _ALL_BOLD.fullmatch(title)) else title
    return Draft(
        id=own_id[1] if own_id else "",
        title=title,
        optional=marks.is_optional_task(title),
        line=line,
        parent=parent,
        parallel=bool(parallel),
    )


def _is_ticked(box: re.Match[str]) -> bool:
    mark = box["mark"].strip().removesuffix("\ufe0f")
    return bool(mark) and mark in DONE_MARKS


def _indent(box: re.Match[str]) -> int:
    """A box in a heading holds the lists below it, as if they were indented."""
    hashes = len(box.string) - len(box.string.lstrip("#"))
    return hashes - 7 if hashes else len(box["indent"].expandtabs(4))
