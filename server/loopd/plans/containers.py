"""A heading, an epic or a box with boxes under it is no work of its own: the tasks in it are."""

from collections import defaultdict
from collections.abc import Collection

from loopd.domain.text import one_line
from loopd.plans.drafts import Draft, check_links, paragraphs
from loopd.plans.model import PlanError
from loopd.plans.outline import DEEPEST_LIST

_DEEPEST = DEEPEST_LIST + 8  # with headings and a label above the list
_MOST_REPEATED_CHARACTERS = 100_000


def ancestors(draft: Draft) -> list[Draft]:
    """Outermost first."""
    found: list[Draft] = []
    while parent := (found[-1] if found else draft).parent:
        found.append(parent)
        if len(found) > _DEEPEST:
            raise PlanError(
                f"task {draft.id} is inside itself, or nested too deeply. Correct it.", draft.line
            )
    return found[::-1]


def mark_containers(
    drafts: list[Draft], warnings: list[str], *, without_state: Collection[Draft] = ()
) -> None:
    """Sets `group`, hands `optional` down, and numbers the drafts that have no id."""
    above = {draft: ancestors(draft) for draft in drafts}
    for draft in drafts:
        draft.optional |= any(parent.optional for parent in above[draft])
    finished: dict[Draft, bool] = {}
    parents = {draft.parent for draft in drafts}
    for draft in drafts:
        for parent in above[draft]:
            # A task with only optional extras under it is still work.
            if not draft.group and draft.optional == parent.optional:
                finished[parent] = finished.get(parent, True) and (draft.done or draft in parents)
    for parent, all_done in finished.items():
        if all_done and not (parent.done or parent.group or parent in without_state):
            warnings.append(f'"{parent.title}" gave no task, since everything under it is done.')
        parent.group |= not parent.done
    for position, draft in enumerate((draft for draft in drafts if not draft.group), 1):
        draft.id = draft.id or str(position)
    for position, draft in enumerate(drafts):
        draft.id = draft.id or f"group {position}"


def dissolve(drafts: list[Draft]) -> tuple[list[Draft], str]:
    """The tasks, each with what its containers say, and the text that is too long to repeat in each."""
    above = {draft: ancestors(draft) for draft in drafts if not draft.group}
    inside: dict[Draft, list[Draft]] = defaultdict(list)
    for task, parents in above.items():
        for parent in parents:
            inside[parent].append(task)
    shared = {
        parent: parent.description
        for parent, tasks in inside.items()
        if len(tasks) == 1 or len(parent.description) * len(tasks) <= _MOST_REPEATED_CHARACTERS
    }
    prose = paragraphs(*(f"## {each.title}\n\n{each.description}" for each in inside if each not in shared))
    _hand_down_needs(drafts, above, inside)
    for task, parents in above.items():
        task.headings = [one_line(parent.title) for parent in parents if parent.title]
        task.description = paragraphs(*(shared.get(parent, "") for parent in parents), task.description)
    for parent, tasks in inside.items():
        if parent.group and parent.checks:
            _check_last(
                parent, [task for task in tasks if task.optional == parent.optional and not task.done]
            )
    return list(above), prose


def _hand_down_needs(
    drafts: list[Draft], above: dict[Draft, list[Draft]], inside: dict[Draft, list[Draft]]
) -> None:
    """What a container needs, its tasks need; whatever needs a container needs its tasks."""
    by_id = {draft.id: draft for draft in drafts}
    # Trackers also say that an epic waits for its own tasks.
    from_outside = {
        parent: [need for need in parent.needs if need not in by_id or parent not in ancestors(by_id[need])]
        for parent in inside
        if parent.group
    }
    links = 0
    for task, parents in above.items():
        needs = task.needs + [need for parent in parents for need in from_outside.get(parent, [])]
        task.needs = []
        for need in dict.fromkeys(needs):
            needed = by_id.get(need)
            if not (needed and needed.group):
                task.needs.append(need)
            elif needed not in parents:
                task.needs += [each.id for each in inside.get(needed, []) if each.optional == needed.optional]
        links += len(needs) + len(task.needs)
        check_links(links, task)


def _check_last(container: Draft, tasks: list[Draft]) -> None:
    """A container's check can pass only when all its tasks are done, so the last one waits for the others."""
    needed = {need for task in tasks for need in task.needs}
    if last := next((task for task in reversed(tasks) if task.id not in needed), None):
        last.checks = last.checks + container.checks
        last.needs += [task.id for task in tasks if task is not last]
