"""A progress file, which lists what is done and names the one next step."""

import re

from loopd.plans.drafts import Draft
from loopd.plans.model import check_size
from loopd.plans.outline import Line, words_of
from loopd.plans.roles import ITEM, bullets, sentences

# Only a sentence that says so outright: "stop when the goal is met" is still work.
_FINISHED = re.compile(
    r"(?:(?:the )?goal (?:is |has been )?(?:met|achieved|reached|complete)|nothing(?: left| to do)+"
    r"|(?:all (?:\w+ ){0,6}?)?(?:done|completed?|finished))"
)


def read_progress(progress: list[Line], next_chunk: list[Line], warnings: list[str]) -> list[Draft]:
    steps = bullets(progress)
    check_size(len(steps))
    pending = sentences(next_chunk)
    if pending and _says_finished(pending[0]):
        warnings.append('"Next chunk" says that the work is finished, so it gave no task.')
        pending = []
    drafts = []
    for position, step in enumerate(steps + pending, 1):
        title, _, description = step.partition("\n")
        if item := ITEM.match(title):
            title, description = item[1], step if description else ""
        drafts.append(Draft(str(position), title, description, done=position <= len(steps)))
    return drafts


def _says_finished(text: str) -> bool:
    said = [words_of(part) for part in re.split(r"[.!\n]|\s[-–—]\s", text[:5000])]
    first = next(filter(None, said), "")
    return bool(_FINISHED.fullmatch(first)) or any("goal" in s and _FINISHED.fullmatch(s) for s in said)
