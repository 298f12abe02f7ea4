"""Tasks as a file states them, and the checks that turn them into a plan's tasks."""

import re
from collections import Counter
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from loopd.domain.loops.plan import MOST_TASKS
from loopd.domain.text import one_line, plain
from loopd.plans.model import PlanError, PlanTask, check_size

_LONGEST_TITLE = 200


@dataclass(eq=False)
class Draft:
    id: str
    title: str
    description: str = ""
    needs: list[str] = field(default_factory=list)
    done: bool = False
    optional: bool = False
    line: int | None = None
    checks: list[str] = field(default_factory=list)
    headings: list[str] = field(default_factory=list)
    parent: "Draft | None" = None
    group: bool = False
    """It only gathers other tasks, as a heading does."""
    parallel: bool = False
    states_needs: bool = False


def check_links(links: int, draft: Draft) -> None:
    if links > 20 * MOST_TASKS:
        raise PlanError("its tasks have too many dependencies. Split the plan.", draft.line)


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def all_of(commands: list[str]) -> str | None:
    """One command that passes when each of these does."""
    if len(commands) > 1:
        commands = [
            f"({command})" if re.search(r";|\|\||\bcd\b", command) else command for command in commands
        ]
    return " && ".join(commands) or None


def make_ids_unique(drafts: list[Draft], warnings: list[str]) -> None:
    """A repeated id gets a suffix, unless a task depends on it, which would be a guess."""
    taken = {draft.id for draft in drafts}
    needed = {need for draft in drafts for need in draft.needs}
    uses: Counter[str] = Counter()
    for draft in drafts:
        stated = draft.id
        uses[stated] += 1
        if uses[stated] == 1:
            continue
        if stated in needed:
            raise PlanError(f"two tasks have the id {stated}, which another needs. Rename one.", draft.line)
        while (renamed := f"{stated}-{uses[stated]}") in taken:
            uses[stated] += 1
        draft.id = renamed
        taken.add(renamed)
        warnings.append(f"The id {stated} is used again; that task is now {renamed}.")


def finish(drafts: list[Draft], warnings: list[str]) -> list[PlanTask]:
    """Takes drafts whose ids are unique."""
    check_size(len(drafts))
    by_id = {draft.id: draft for draft in drafts}
    for draft in drafts:
        needs = []
        for need in dict.fromkeys(draft.needs):
            if need not in by_id:
                raise PlanError(
                    f"task {draft.id} depends on {need}, which is not in the plan. Correct or remove that.",
                    draft.line,
                )
            if by_id[need].optional and not draft.optional:
                warnings.append(f"Task {draft.id} won't wait for {need}, which is optional.")
            else:
                needs.append(need)
        draft.needs = needs
    try:
        TopologicalSorter({draft.id: draft.needs for draft in drafts}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise PlanError(
            f"tasks depend on each other in a cycle ({one_line(' → '.join(cycle), 120)}). Remove one link.",
            by_id[cycle[0]].line,
        ) from None
    return [_task(draft) for draft in drafts]


def _task(draft: Draft) -> PlanTask:
    title, description = " ".join(plain(draft.title).split()), plain(draft.description).strip()
    if len(title) > _LONGEST_TITLE:
        description = f"{title}\n\n{description}".strip()
    return PlanTask(
        id=draft.id,
        title=one_line(title, _LONGEST_TITLE) or f"Task {draft.id}",
        description=description,
        headings=draft.headings,
        check=all_of([plain(check) for check in draft.checks]),
        needs=draft.needs,
        done=draft.done,
        optional=draft.optional,
    )
