"""From what a caller or a plan file says to tasks."""

from collections.abc import Sequence
from pathlib import Path

from loopd.client.places import checkout_root, repository_of
from loopd.domain.errors import Refusal
from loopd.domain.loops.briefing_events import PlanDescribed
from loopd.domain.loops.plan import Origin, Plan, Task, task_from_text
from loopd.domain.text import excerpt, storable
from loopd.plans import Plan as PlanFile
from loopd.protocol.tasks import TaskFields

_KEPT_PROSE_CHARACTERS = 100_000


def draft_tasks(
    plan: Plan, fields: Sequence[TaskFields], origin: Origin, root: Path, imported: Sequence[Task] = ()
) -> list[Task]:
    """Refuses unknown needs, doubled ids and cycles."""
    ids = plan.fresh_ids([task.id for task in imported] + [each.id for each in fields if each.id])
    tasks = list(imported)
    for each in fields:
        task = task_from_text(each.id or next(ids), each.title, origin)
        task.description = "\n\n".join(filter(None, (task.description, each.description)))
        task.needs, task.files, task.check = each.needs, each.files, each.check
        task.worktree = each.worktree and resolve_worktree(each.worktree, root)
        tasks.append(task)
    plan.check_additions(tasks)
    return tasks


def imported_tasks(file: PlanFile) -> list[Task]:
    tasks = []
    for each in file.tasks:
        task = task_from_text(each.id, each.title, "user")
        task.description = "\n\n".join(filter(None, (task.description, each.description)))
        task.needs, task.optional, task.check = each.needs, each.optional, each.check
        task.status, task.headings = "completed" if each.done else "pending", tuple(each.headings)
        tasks.append(task)
    return tasks


def described_plan(loop_id: str, file: PlanFile, path: Path, folder: Path) -> PlanDescribed:
    """A plan in the loop's folder is named from there, so that the name also holds in a worktree."""
    path = path.resolve()
    name = path.relative_to(folder) if path.is_relative_to(folder) else path
    return PlanDescribed(
        loop_id=loop_id, path=storable(str(name)), prose=excerpt(file.prose, _KEPT_PROSE_CHARACTERS)
    )


def resolve_worktree(name: str, root: Path) -> str:
    """An existing worktree's absolute path, or the name for one that Loopd will make."""
    if not (root / ".git").exists():
        raise Refusal("invalid_workdir", "A task can have a worktree only in a git repository.")
    path = (root / name).resolve()
    if path.is_dir() and checkout_root(path) == path and repository_of(path) == repository_of(root):
        return str(path)
    if Path(name).is_absolute() or name.startswith("."):
        raise Refusal(
            "invalid_workdir", f"{path} is not a worktree of this repository. Name one, or use a plain name."
        )
    return name
