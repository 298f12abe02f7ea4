"""A loop's learned rules, as results and as a section of its report."""

import re
from collections.abc import Iterator

from loopd.domain.loops.learning import requests_of, standing_of
from loopd.domain.loops.lessons import RuleRequest
from loopd.domain.loops.loop import Loop
from loopd.domain.markdown import markdown_code, markdown_text
from loopd.domain.text import count, one_line, plain
from loopd.protocol.rules import RuleInfo

_KEEPING = (
    "To keep a rule, save it as `rule.yml`. `ast-grep scan --rule rule.yml --update-all` then applies it "
    "wherever it matches, and the same command with `{files}` can be a loop's `--fix`."
)
_FATES = {
    "asked": "The rule writer is at work.",
    "accepted": "The rule is accepted, and not applied yet.",
    "withdrawn": "The rule's task was dropped or reverted.",
}


def rule_infos(loop: Loop) -> list[RuleInfo]:
    return [info for info, _ in _shown(loop)]


def rule_in_words(rule: RuleInfo) -> str:
    fate = f"removed {count(rule.fixed, 'problem')}" if rule.status == "applied" else f"is {rule.status}"
    return f"The rule for {rule.problem} {fate}. {rule.reason}".strip()


def rules_section(loop: Loop) -> str:
    shown = list(_shown(loop))
    parts = [part for info, request in shown for part in _subsection(loop, info, request)]
    keeping = [_KEEPING] if any(info.status == "applied" for info, _ in shown) else []
    return "\n\n".join(["## Learned rules", *parts, *keeping]) if parts else ""


def _shown(loop: Loop) -> Iterator[tuple[RuleInfo, RuleRequest]]:
    """A run that was interrupted before it proposed anything is left out."""
    for key, request in requests_of(loop):
        lesson, (status, reason) = loop.lessons[key], standing_of(loop, request)
        runs = loop.plan.tasks[request.task_id].runs if request.task_id else []
        if status != "rejected" or reason:
            info = RuleInfo(
                problem=lesson.name,
                language=lesson.language,
                status=status,
                reason=reason,
                rule=request.rule,
                task_id=request.task_id,
                fixed=sum(run.fixed for run in runs if run.landed),
            )
            yield info, request


def _subsection(loop: Loop, info: RuleInfo, request: RuleRequest) -> Iterator[str]:
    yield f"### {markdown_text(info.problem)} in {info.language}: {info.status}"
    if info.status == "applied" and info.task_id:
        files = count(len(loop.plan.tasks[info.task_id].changed_files()), "file")
        yield (
            f"This rule removed {count(info.fixed, 'problem')} in {files}. "
            f"{markdown_code(f'loopd diff {info.task_id}')} shows all its edits, and "
            f"{markdown_code(f'loopd task revert {info.task_id}')} takes them back."
        )
    else:
        yield markdown_text(info.reason) or _FATES[info.status]
    if info.rule:
        yield _fenced("yaml", info.rule)
    if info.status == "applied":
        rows = []
        for edit in request.samples:
            rows.append(f"@@ {one_line(edit.path)}:{edit.line} @@")
            rows += [f"-{line}" for line in edit.old.splitlines()]
            rows += [f"+{line}" for line in edit.new.splitlines()]
        yield _fenced("diff", "\n".join(rows))


def _fenced(language: str, code: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{plain(code).rstrip()}\n{fence}"
