"""What each task of a list waits for: what its words say, or else the tasks before it."""

import re
from collections import Counter

from loopd.plans.drafts import Draft, check_links
from loopd.plans.marks import ID, NUMBER, name_of

_DEPENDS = re.compile(
    r"(?<!not )(?<!n't )(?<!no longer )"
    r"\b(?i:depends(?: on)?|depends_on|dependencies(?=\**:)|blocked by)[:*\s]{1,6}+"
    rf"((?:(?:{ID}|and\b|through\b|to\b|(?i:none|nothing)\b)[\s,&+–`*-]*+){{1,10000}})"
)
_REFERENCE = re.compile(rf"({ID})(?:\s*+(?:[-–]|to|through)\s*+({ID}))?")
_TASK_NUMBERS = re.compile(
    rf"\b[Tt]asks? #?({NUMBER}(?:(?:,? and |, | ?[-–&] ?| to | through ){NUMBER}){{0,100}})"
)


def read_stated_needs(texts: dict[Draft, str]) -> None:
    """Takes every task in order, each with the words in which it may name others."""
    drafts = list(texts)
    names = [name_of(draft.title) for draft in drafts]
    uses = Counter(names)
    positions = {name: position for position, name in enumerate(names) if name and uses[name] == 1}
    positions |= {draft.id: position for position, draft in enumerate(drafts)}
    families = {draft.id.partition("-")[0] for draft in drafts}

    def as_ids(numbers: re.Match[str]) -> str:
        ids = re.sub(NUMBER, r"T\g<0>", numbers[1])
        return ids if all(name in positions for name in re.findall(ID, ids)) else numbers[0]

    links = 0
    for draft, text in texts.items():
        for statement in _DEPENDS.findall(_TASK_NUMBERS.sub(as_ids, text)):
            draft.states_needs |= statement.lower().startswith(("none", "nothing"))
            for first, last in _REFERENCE.findall(statement):
                if "-" in first and first.partition("-")[0] not in families:
                    continue  # "depends on SHA-256"
                ends = [
                    drafts[positions[end]].id if end in positions else end for end in (first, last) if end
                ]
                span = drafts[positions[first] : positions[last]] if {first, last} <= positions.keys() else []
                draft.needs += [ends[0], *(other.id for other in span if not other.group), ends[-1]]
                draft.states_needs = True
                links += len(span)
                check_links(links, draft)


def chain(drafts: list[Draft]) -> None:
    """Makes each task need what comes before it, unless it says otherwise."""
    before: list[Draft] = []  # the last required task, and the [P] tasks since
    before_optional: list[Draft] = []  # the same, for an optional task, which may follow any other
    unfinished: list[Draft] = []  # open tasks above a ticked box, whose order must survive it
    settled: set[str] = set()
    for draft in drafts:
        follows = not (draft.parallel or draft.states_needs)
        if follows and draft.optional:
            draft.needs += [earlier.id for earlier in before_optional]
        elif follows:
            draft.needs += [earlier.id for earlier in (before if draft.done else unfinished + before)]
        if not settled.issuperset(draft.needs):
            continue  # It waits for a task further down, so waiting for it in turn could close a cycle.
        settled.add(draft.id)
        if not draft.parallel:
            before_optional = []
        before_optional.append(draft)
        if draft.optional:
            continue
        if draft.parallel:
            before.append(draft)
            continue
        if draft.done:
            unfinished += [earlier for earlier in before if not earlier.done]
        elif follows:
            unfinished = []
        before = [draft]
