"""Which headings are tasks, and which boxes only say when a task is done."""

import re
from collections.abc import Collection

from loopd.plans.marks import NUMBER, NUMBERED_TASK, name_of
from loopd.plans.outline import Section, label_of, words_of

_CLEARLY_A_TASK = re.compile(rf"{NUMBERED_TASK.pattern}\**\s*+(?:[-–—:.)(\[]|$)", re.IGNORECASE)
_PIECE_OF_WORK = re.compile(
    rf"[\W_]*+(?:(?:task|step|phase|stage|milestone|(?:user )?story) #?|T|(?:US|TASK|STORY)-){NUMBER}",
    re.IGNORECASE,
)
_NUMBERED = re.compile(rf"\W*+{NUMBER}[.)]? ")
_LIST_OF_WORK = re.compile(r"\b(?:tasks|steps|todos?|to dos?|changes)$|^implementation(?: plan)?$")
_CRITERIA = re.compile(
    r"(?:\d+ ){0,4}(?:(?:\w+ ){0,2}criteria|definition of done|done when|acceptance"
    r"|(?:final )?verification(?: checklist)?)"
)


def task_headings(sections: list[Section], boxes: dict[int, str]) -> tuple[set[Section], set[int]]:
    """The headings that are tasks, and the lines of the boxes that are only their criteria.

    `boxes` has each box's text by its line. "Task 1:" is always a task, unless a box has the same number.
    "Step 1" and its like often head other things, so they count only in a plan that has no box to work on.
    """
    criteria = _criteria(sections, boxes)
    named = {name_of(text) for line, text in boxes.items() if line not in criteria}
    with_work = {
        above
        for section in sections
        if any(line.number in boxes and line.number not in criteria for line in section.lines)
        for above in section.upwards()
    }
    tasks = {
        section
        for section in sections
        if _CLEARLY_A_TASK.match(section.heading)
        and (section in with_work or name_of(section.heading) not in named)
    }
    if not with_work:
        tasks |= {
            section for section in sections if _is_work(section) and tasks.isdisjoint(section.upwards())
        }
    return tasks, criteria if tasks - with_work else set()


def _is_work(section: Section) -> bool:
    listed = (
        section.parent and section.parent.level > 1 and _LIST_OF_WORK.search(words_of(section.parent.heading))
    )
    # "Changes" under a phase only explain that phase.
    in_work = any(_PIECE_OF_WORK.match(above.heading) for above in section.upwards())
    return bool(
        _PIECE_OF_WORK.match(section.heading) or (listed and not in_work and _NUMBERED.match(section.heading))
    )


def _criteria(sections: list[Section], boxes: Collection[int]) -> set[int]:
    found = set()
    for section in sections:
        by_heading = any(_CRITERIA.fullmatch(words_of(above.heading)) for above in section.upwards())
        by_label = False
        for line in section.lines:
            if line.number in boxes and (by_heading or by_label):
                found.add(line.number)
            elif label := label_of(line):
                by_label = bool(_CRITERIA.fullmatch(words_of(label)))
    return found
