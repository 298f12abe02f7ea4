"""What a goal's worker is told."""

from collections.abc import Iterator, Sequence

from loopd.agents.prompts.conduct import (
    MAY_INSTALL,
    SUMMARY_LABELS,
    Rules,
    guard_rules,
    sandbox_rule,
)
from loopd.agents.prompts.parts import section
from loopd.domain.findings import Finding
from loopd.domain.goals.model import Contract, Goal, GoalTurn
from loopd.domain.goals.verdicts import findings_text
from loopd.domain.text import count, listed, one_line
from loopd.domain.usage import Usage

_REPORTS_SHOWN = 5
_FILES_SHOWN = 40

_READER_RULES = (
    "- This goal is read-only: change nothing in {workdir}. Deliver your results with `write_artifact`."
)
_RULES = """\
- Notes and reports belong in {artifact_dir}.
- Nobody is watching. Decide what you can yourself, and use `question` for what only the user knows.
- After a step that changed something, call `report_goal_progress`. Only changed files count as progress.
- If something outside your reach stops you, call `block_goal`.
- Ending your turn ends nothing: you get another until the goal is complete or blocked."""
_COMMAND_RULE = """\
- For a long or endless process use `loopd_command_start`, then `loopd_command_await`, and end your turn. \
You will be woken with its output."""
_TOOLS = "These tools are on the MCP server `loopd`, maybe with a prefix. Its `get_goal` gives the contract."
_SHELL_TOOLS = """\
Call these tools from the shell, as in: loopd call complete_goal '{"summary": "...", "evidence": "..."}'
`loopd call --list` shows each one's arguments, and `loopd call get_goal` gives the contract."""
_REVIEW = """\
## COMPLETION REVIEW
Before you call `complete_goal`, list every requirement in the objective. For each, find evidence in the \
files or in a command's output as they are now, and grade it: proves, contradicts, incomplete or missing. \
Call it only when every grade is "proves". Loopd then runs the checks itself and decides."""
_FINAL_REPORT = """\
## FINAL REPORT REQUIRED
{why}, so this is your last turn. Start nothing new. If the objective is met, call `complete_goal`. \
If not, call `block_goal` with what is done, what is left and what would help. With neither, it is blocked."""
_REPEAT = "[Sent again, as the turn that got it broke off. See what is done already, and do nothing twice.]\n"


def input_prompt(goal: Goal, turn: GoalTurn) -> str:
    return _news(goal.mail.inputs[: turn.words], goal.mail.inputs_sent)


def steering_prompt(
    goal: Goal,
    turn: GoalTurn,
    *,
    spent: Usage,
    findings: Sequence[Finding],
    changed_files: Sequence[str],
    new_session: bool,
    has_mcp: bool,
    rules: Rules,
) -> str:
    """News comes first, then everything that a worker with no memory needs."""
    rejection = goal.verdicts.rejection if turn.verdict or new_session else None
    untold = [
        finding
        for finding in findings
        if not (turn.verdict and rejection and finding.id in rejection.findings)
    ]
    sections = [
        section("HOST VERDICT", rejection.text if rejection else None),
        section("GUARD", findings_text(untold) if untold else None),
        section("THE WAIT IS OVER", _news(goal.mail.wakes[: turn.wakes], goal.mail.wakes_sent)),
        section("FROM THE OWNER", input_prompt(goal, turn)),
        _final_report(goal) if turn.kind == "final_report" else None,
        section(f"OBJECTIVE OF THE GOAL “{goal.contract.name}”", goal.contract.objective),
        section("CHECKS", _checks(goal)),
        section("HANDOVER", _handover(goal, changed_files) if new_session and turn.number > 1 else None),
        section("PROGRESS", _progress(goal, spent)),
        section("HOW TO WORK", _rules(goal, rules, has_mcp)),
        f"{_REVIEW}\nThe user reads your `summary`. {SUMMARY_LABELS}",
    ]
    return "\n\n".join(filter(None, sections))


def _news(items: Sequence[str], sent: int) -> str:
    return "\n\n".join(_REPEAT + item if index < sent else item for index, item in enumerate(items))


def _final_report(goal: Goal) -> str:
    if goal.limit_reached == "no_progress":
        return _FINAL_REPORT.format(
            why=f"Nothing new was written in {count(goal.headway.no_progress, 'turn')}"
        )
    return _FINAL_REPORT.format(why=f"The limit of {count(goal.limits.turns, 'turn')} is reached")


def _checks(goal: Goal) -> str:
    contract = goal.contract
    if not contract.checks:
        return "There are none, so your own review is all that stands behind the result."
    lines = [f"Each must exit 0 in {contract.check_cwd}:", *(f"- {check}" for check in contract.checks)]
    return "\n".join(lines)


def _handover(goal: Goal, changed_files: Sequence[str]) -> str:
    lines = ["Earlier turns worked on this goal, in a session that you can't see. Build on what they did."]
    if changed_files:
        lines.append(f"Files changed so far: {listed(changed_files, _FILES_SHOWN)}")
    if goal.mail.told:
        lines += ["The owner has said:", *(f"- {words}" for words in goal.mail.told)]
    if goal.headway.last_words:
        lines.append(f"The last turn ended with:\n{goal.headway.last_words}")
    return "\n".join(lines)


def _progress(goal: Goal, spent: Usage) -> str:
    budget = goal.limits.budget
    lines = [f"Turns used, with this one: {goal.effort.turns_charged} of {goal.limits.turns}."]
    if budget.cost is not None:
        lines.append(f"Spent: ${spent.cost or 0:.4g} of ${budget.cost:g}.")
    if budget.tokens is not None:
        lines.append(f"Tokens: {spent.tokens:,} of {budget.tokens:,}.")
    if goal.headway.no_progress:
        lines.append(
            f"Nothing new was written in the last {count(goal.headway.no_progress, 'turn')}. Try another way."
        )
    if goal.trouble.last_error:
        lines.append(f"The last turn failed: {one_line(goal.trouble.last_error, 500)}")
    if goal.headway.reports:
        lines.append(f"Latest reports (all are in {goal.contract.progress_file}):")
        lines += [f"- {one_line(report.summary, 500)}" for report in goal.headway.reports[-_REPORTS_SHOWN:]]
        if step := goal.headway.reports[-1].next:
            lines.append(f"Planned next: {one_line(step, 500)}")
    return "\n".join(lines)


def _rules(goal: Goal, rules: Rules, has_mcp: bool) -> str:
    contract = goal.contract
    common = _RULES.format(artifact_dir=contract.artifact_dir)
    if contract.writes:
        lines = [*(f"- {rule}" for rule in _writers_rules(contract, rules)), common, _COMMAND_RULE]
    else:
        lines = [_READER_RULES.format(workdir=contract.workdir), common]
    return "\n".join([*lines, _TOOLS if has_mcp else _SHELL_TOOLS])


def _writers_rules(contract: Contract, rules: Rules) -> Iterator[str]:
    place = ", a git worktree that Loopd made, and stay out of the user's checkout" * contract.isolated
    yield f"Edit files in {contract.workdir}{place}. Don't commit, stash, switch branches or push."
    sandbox = contract.settings.sandbox if contract.settings else None
    yield sandbox_rule(sandbox, may_install=contract.isolated) if sandbox and sandbox.enabled else MAY_INSTALL
    yield from guard_rules(rules, "call `block_goal` with the reason")
