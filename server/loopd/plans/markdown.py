"""Markdown plans: tasks in the front matter, in boxes or in headings, or else a progress file."""

from loopd.plans.checklist import Checklist
from loopd.plans.drafts import finish, paragraphs
from loopd.plans.model import Plan
from loopd.plans.outline import Section, outline, words_of
from loopd.plans.progress import read_progress
from loopd.plans.roles import Parts, bullets, role_named, sentences
from loopd.plans.trackers import read_document
from loopd.plans.wrappers import split_front_matter

_ROLES = ("goal", "verify", "failed")
_SAYS_NOTHING = {"the", "my", "plan", "implementation", "project", "ralph", "fix", "progress", "backlog"}
_SAYS_NOTHING |= {"task", "tasks", "todo", "todos", "to", "do", "list", "checklist", "roadmap", "md"}


def read_markdown(text: str, *, ordered: bool) -> Plan:
    # Text pasted from a web page has no-break spaces.
    front_matter, text = split_front_matter(text.replace("\xa0", " "))
    sections = outline(text)
    warnings: list[str] = []
    if any(isinstance(front_matter.get(key), list) and front_matter[key] for key in ("todos", "tasks")):
        listed = read_document(front_matter, "cursor", ordered=ordered)
        format, tasks, warnings = listed.format, listed.tasks, listed.warnings
        parts = Parts(sections, _ROLES)
    else:
        listed = Plan(format="", tasks=[])
        checklist = Checklist(sections, warnings)
        has_next_chunk = any(role_named(section.heading) == "next" for section in sections)
        if checklist.has_boxes or (checklist.task_headings and not has_next_chunk):
            format, drafts = "checklist", checklist.read(ordered=ordered)
            parts = Parts(checklist.general, _ROLES)
        else:
            parts = Parts(sections, (*_ROLES, "progress", "next"))
            format, drafts = "progress", read_progress(parts.lines["progress"], parts.lines["next"], warnings)
        tasks = finish(drafts, warnings)
    return Plan(
        format=format,
        tasks=tasks,
        goal=paragraphs(listed.goal or "", parts.take_goal() or "") or _title(sections),
        verify_command=listed.verify_command or parts.take_verify_command(warnings),
        prose=paragraphs(listed.prose, parts.prose()),
        failed_approaches=bullets(parts.lines["failed"]) or sentences(parts.lines["failed"]),
        warnings=warnings,
    )


def _title(sections: list[Section]) -> str | None:
    """The only first-level heading, if it comes first and says more than "Plan" does."""
    titles = [section for section in sections if section.level == 1]
    if not titles or titles != sections[1:2] or role_named(titles[0].heading):
        return None
    return None if _SAYS_NOTHING.issuperset(words_of(titles[0].heading).split()) else titles[0].heading
