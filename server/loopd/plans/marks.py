"""What a task's own words say about it: its id, whether it is optional or done, and its check."""

import re
from collections.abc import Sequence

from loopd.plans.outline import BULLET, Line, words_of

_OPTIONAL_HEADING = re.compile(
    r"(?:(?:phase|part|step) \w+ |\d+ ){0,5}(?:optional|future|nice to haves?|stretch|out of scope)"
    r"(?: (?:and|or|optional|future|nice to haves?|work|tasks?|items?|steps?|ideas?|plans?|goals?|extras?"
    r"|enhancements?|improvements?|features?|extensions?|considerations?|polish|later)){0,9}"
)
_OPTIONAL = r"(?i:[(\[](?:optional|nice[ -]to[ -]have))\s*+"
_OPTIONAL_MARK = re.compile(rf"{_OPTIONAL}(?:[)\],:;—–]|- )")
# Before a title or after it. Within one, it is about the thing that the task makes.
_OPTIONAL_TASK = re.compile(
    rf"^(?:\[\w{{1,20}}\]|[^\w(\[])*{_OPTIONAL_MARK.pattern}"
    rf"|{_OPTIONAL}(?:(?:[,:;—–]|- )(?![^)\]]{{0,200}}default)[^)\]]{{0,200}}+)?[)\]](?!\s*+\w)"
)
_CODE_SPAN = re.compile(r"`[^`]*+`")
ID = r"(?:T\d{1,9}[a-z]?(?:\.\d{1,9})?|[A-Z]{1,10}-\d{1,9})\b"
# SHA-256 or UTF-8 can start a title, so an id of that shape needs a colon, brackets or bold.
OWN_ID = re.compile(rf"(?:\*\*|\[|`|(?=T\d)|(?={ID}:))({ID}):?(?:\*\*|\]|`)?[:.]?\s*+(?:[-–—]\s+)?")
NUMBER = r"\d{1,9}[a-z]?(?:\.\d{1,9}){0,3}\b"
NUMBERED_TASK = re.compile(rf"[\W_]*+task #?({NUMBER})", re.IGNORECASE)
_DONE = r"(?:done|completed?|finished)"
_DONE_HEADING = re.compile(
    rf"[✅✔✓☑]|~~|\[[xX]\]|(?i:[(\[]{_DONE}[)\]]|\s[-–—] {_DONE}$)|\b(?:DONE|COMPLETED?)\W*+$"
)
_DONE_STATUS = re.compile(rf"(?:\W*+{_DONE}\b|\W*?[✅✔✓☑])", re.IGNORECASE)
_FIELD = re.compile(
    rf"[\s>]*+(?:{BULLET}\s++)?[*_]{{0,2}}([A-Za-z][A-Za-z ]{{0,30}})[*_]{{0,2}}:[*_]{{0,2}}\s*+(.*)"
)
_ONLY_CODE = re.compile(r"(?i:run )?(?:`([^`]++)`|``(.+)``)\.?")


def is_optional_heading(heading: str) -> bool:
    before_remark = words_of(re.split(r"\(| [-–—] ", heading)[0])
    return bool(_OPTIONAL_HEADING.fullmatch(before_remark) or _OPTIONAL_MARK.search(heading))


def is_optional_task(title: str) -> bool:
    return bool(_OPTIONAL_TASK.search(_CODE_SPAN.sub("code", title)))


def is_marked_done(heading: str, lines: Sequence[Line]) -> bool:
    statuses = [value for name, value in map(field_of, lines) if name == "status"]
    return bool(
        _DONE_HEADING.search(_CODE_SPAN.sub("code", heading)) or any(map(_DONE_STATUS.match, statuses))
    )


def name_of(title: str) -> str | None:
    """What other tasks call this one. "Task 3" is T3."""
    if own_id := OWN_ID.match(title):
        return own_id[1]
    return f"T{numbered[1]}" if (numbered := NUMBERED_TASK.match(title)) else None


def field_of(line: Line) -> tuple[str, str]:
    """The name and value of a line such as `**Goal:** Ship it`, or two empty strings."""
    match = None if line.code else _FIELD.fullmatch(line.text)
    return (words_of(match[1]), match[2]) if match else ("", "")


def command_in(value: str) -> str | None:
    """Only a code span that stands alone: "`a.py` exists" must not be run."""
    match = _ONLY_CODE.fullmatch(value)
    return (match[1] or match[2]).strip() or None if match else None


def take_checks(lines: Sequence[Line], warnings: list[str]) -> tuple[list[str], list[Line]]:
    """The commands of the `Check:` lines, and the other lines."""
    commands, others = [], []
    for line in lines:
        name, value = field_of(line)
        if name == "check" and (command := command_in(value)):
            commands.append(command)
            continue
        others.append(line)
        if name == "check" and "`" in value:
            warnings.append(f"Line {line.number} gives no check. Put only one `command` after Check:.")
    return commands, others
