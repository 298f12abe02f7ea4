"""The Progress and Tasks cards."""

from collections.abc import Iterator

from loopd.domain.callers import Caller
from loopd.domain.isolation import Isolations
from loopd.domain.loops.loop import OUTCOME_WORDS, Loop, Loops
from loopd.domain.loops.plan import CLOSED, Task, TaskStatus
from loopd.domain.loops.width import FIRST_WAVE
from loopd.domain.metrics.deciding import is_success
from loopd.domain.runs import Spending
from loopd.domain.state import State
from loopd.domain.text import count, duration, excerpt, one_line, plain
from loopd.protocol.views import Node, NodeState
from loopd.views.cards import Card, PillPart, clock_time, joined, question_nodes, spend, storage_nodes
from loopd.views.isolation import isolation_nodes, starting_nodes
from loopd.views.ladder import has_ladder, ladder_in_words, rungs, workers_in_words
from loopd.views.loop_info import (
    done_of_total,
    limits_in_words,
    problems_in_words,
    seconds_left,
    sparkline,
    wait_in_words,
)
from loopd.views.metric_cards import metric_nodes, metric_pill, tries_in_words
from loopd.views.notes import note_nodes
from loopd.views.review import finding_nodes, waits_for_review
from loopd.views.rules import rule_in_words, rule_infos
from loopd.views.sandbox import sandbox_info, sandbox_lines
from loopd.views.wording import for_people

_TASK_STATES: dict[TaskStatus, NodeState] = {
    "pending": "pending",
    "running": "running",
    "completed": "done",
    "blocked": "blocked",
    "failed": "failed",
    "dropped": "stopped",
}
_ADVISERS = {
    "planner": "Planning the next tasks",
    "reviewer": "The reviewer is reading the changes",
    "rule_writer": "Turning the fixes into a rule",
}
_PREFILLED_CHARACTERS = 2000
_drawn: dict[str, dict[str, tuple[object, list[Node]]]] = {}
"""Per loop and task: what its rows were drawn from, and the rows."""


def _shown(state: State, caller: Caller) -> list[Loop]:
    isolations = state.of(Isolations).by_subject
    current = state.of(Loops).current()
    for gone in _drawn.keys() - {loop.id for loop in current}:
        del _drawn[gone]
    settled = {subject for subject, isolated in isolations.items() if isolated.status != "open"}
    return [
        loop for loop in current if caller.sees(loop.owner) and (loop.id not in settled or loop is current[0])
    ]


def _needs_user(loop: Loop) -> bool:
    stuck = loop.wait is not None and loop.wait.until is None
    return stuck or not (loop.outcome in (None, "stopped_by_user") or is_success(loop, loop.outcome))


def _is_open(state: State, loop: Loop) -> bool:
    """Its files are still there to work on."""
    isolated = state.of(Isolations).by_subject.get(loop.id)
    return isolated is None or isolated.status == "open"


def loop_actions(state: State, loop: Loop) -> list[str]:
    is_open, has_work = _is_open(state, loop), loop.outcome != "goal_met" or any(loop.plan.unfinished())
    can_resume = not loop.armed and is_open and has_work
    valid = {
        "resume_loop_now": loop.wait is not None,
        "stop_loop": loop.armed,
        "resume_loop": can_resume or (loop.wait is not None and loop.wait.cause == "missing_key"),
        "adjust_loop": can_resume,
        "get_loop_report": True,
        "get_verify_output": True,
        "task_create": is_open,
        "add_note": is_open,
        "get_loop_transcript": loop.last_run is not None,
        "task_diff": bool(
            loop.site.base_tree and loop.effort.iterations + len(loop.plan.by_status["completed"])
        ),
        "accept_all_findings": waits_for_review(state, loop.id),
        "clear_loop": not loop.armed,
    }
    return [tool for tool, is_valid in valid.items() if is_valid]


def next_step_nodes(state: State, loop: Loop) -> list[Node]:
    """The way on that the reason for stopping names, as a row to click."""
    label, tool, more = "Resume the loop", "resume_loop", {}
    if loop.outcome == "oracle_too_weak":
        label, more = "Finish the plan", {"finish_plan": True}
    elif loop.outcome == "limit_reached":
        label, tool = "Resume with a higher limit", "adjust_loop"
    elif loop.outcome in ("goal_met", "needs_review") and any(loop.plan.having("pending")):
        label = f"Run {count(loop.plan.counts()['pending'], 'waiting task')}"
    elif loop.outcome == "needs_review":
        label, tool = "Accept all changes", "accept_all_findings"
    if tool not in loop_actions(state, loop) or loop.armed or loop.outcome == "plateau":
        return []
    args = {"loop_id": loop.id, "subject": loop.id, **more}
    return [
        Node(
            id=f"{loop.id}/next",
            parent=loop.id,
            label=label,
            state="info",
            actions=[tool],
            open=tool,
            args=args,
            button=True,
        )
    ]


def standing(loop: Loop) -> str:
    if loop.outcome == "goal_met" and any(loop.plan.unfinished()):
        return "tasks wait"
    if loop.outcome == "goal_met" and not loop.verdict_current:
        return "not verified"
    return OUTCOME_WORDS[loop.outcome] if loop.outcome else loop.status


def _loop_node(state: State, loop: Loop) -> Node:
    done, total = done_of_total(loop)
    node_state: NodeState = "waiting" if loop.wait else "running"
    if loop.outcome:
        is_done = is_success(loop, loop.outcome) and standing(loop) == OUTCOME_WORDS[loop.outcome]
        node_state = "blocked" if _needs_user(loop) else "done" if is_done else "stopped"
    details = [
        excerpt(plain(loop.spec.goal), 1000),
        f"Verify: {one_line(loop.spec.verify_command, 500)}",
        f"Worker: {one_line(str(loop.spec.identity), 500)}",
        f"Folder: {one_line(loop.site.workdir, 500)}",
        f"Limits: {limits_in_words(loop)}",
        *(sandbox_lines(sandbox_info(loop.spec.settings, isolated=loop.site.isolated)) or ["Sandbox: off"]),
        f"Id: {loop.id}",
    ]
    return Node(
        id=loop.id,
        label=one_line(loop.spec.goal),
        description=joined(
            [
                standing(loop),
                tries_in_words(loop.climb.history)
                if loop.climb
                else f"{done:,}/{total:,} tasks"
                if total
                else None,
            ]
        ),
        lead=standing(loop),
        state=node_state,
        tooltip="\n".join(details),
        actions=loop_actions(state, loop),
        open="get_loop_transcript" if loop.armed and loop.last_run else "get_loop_report",
        args={"loop_id": loop.id, "subject": loop.id},
        attention=_needs_user(loop),
    )


def _status_nodes(state: State, loop: Loop) -> Iterator[Node]:
    def row(
        name: str,
        label: str,
        description: str = "",
        shown: NodeState = "info",
        tool: str | None = None,
        tip: str = "",
    ) -> Node:
        return Node(
            id=f"{loop.id}/{name}",
            parent=loop.id,
            label=one_line(for_people(state, label, loop.id), 1000),
            description=description,
            state=shown,
            tooltip=plain(tip or for_people(state, label, loop.id)),
            actions=[tool] if tool else [],
            open=None if tool == "resume_loop_now" else tool,
            args={"loop_id": loop.id},
        )

    if loop.outcome:
        yield row("reason", loop.reason, tool="get_loop_report")
        yield from next_step_nodes(state, loop)
    if loop.wait:
        yield row(
            "wait",
            wait_in_words(loop.wait),
            one_line(for_people(state, loop.wait.message)),
            "waiting",
            "resume_loop_now",
            loop.wait.message,
        )
    if loop.burndown.curve:
        yield row(
            "problems",
            problems_in_words(loop.burndown.curve),
            sparkline(loop.burndown.curve),
            tool="get_verify_output",
        )
    if loop.effort.iterations:
        # A run's time is counted once it is over.
        left, is_timed = seconds_left(loop), loop.effort.iterations > len(loop.attempts) or not loop.armed
        label = joined(
            [
                spend(state.of(Spending).of(loop.id)),
                duration(loop.effort.seconds) if is_timed else f"since {clock_time(loop.armed_at)}",
                (left and f"~{duration(left)} left") or None,
            ]
        )
        yield row("spend", label, count(loop.effort.iterations, "iteration"))
    if loop.armed and loop.spec.parallelism > FIRST_WAVE:
        yield row("workers", *workers_in_words(state, loop))
    sandbox = sandbox_lines(sandbox_info(loop.spec.settings, isolated=loop.site.isolated))
    reviewer = f"reviewed by {loop.spec.reviewer}" if loop.spec.reviewer else None
    if safeguards := joined(["sandboxed" * bool(sandbox), loop.spec.holdout and "held-out check", reviewer]):
        yield row("safeguards", safeguards[0].upper() + safeguards[1:], tip="\n".join(sandbox))
    if has_ladder(loop) and (shares := ladder_in_words(rungs(loop))):
        yield row("ladder", shares, tool="get_loop_report")
    for number, rule in enumerate(rule_infos(loop)):
        if rule.status != "asked":
            yield row(f"rule/{number}", rule_in_words(rule), tool="get_loop_report", tip=rule.rule)
    for number, warning in enumerate(loop.warnings):
        yield row(f"warning/{number}", warning)
    if not loop.armed and not loop.verdict_current:
        yield row("outdated", "The files have changed since the verify command last ran.")
    if loop.adviser:
        yield row("planner", _ADVISERS[loop.adviser.role], shown="running", tool="get_loop_transcript")


def _works_in_place(loop: Loop) -> bool:
    return any(attempt.worktree is None for attempt in loop.attempts.values())


def _task_rows(
    loop: Loop, task: Task, drawn: dict[str, tuple[object, list[Node]]], is_open: bool
) -> list[Node]:
    """The task's own row, then one for each failed approach."""
    attempt = loop.attempts.get(task.run_id) if task.run_id else None
    unmet = loop.plan.unmet_needs(task) if task.needs and task.status == "pending" else None
    source = (
        task.revision,
        attempt is not None and attempt.ending is not None,
        unmet,
        bool(task.runs) and loop.armed,
        bool(task.runs) and task.status not in CLOSED and _works_in_place(loop),
        is_open,
    )
    if task.id not in drawn or drawn[task.id][0] != source:
        own = _task_node(loop, task, verifying=source[1], unmet=unmet or [], is_open=is_open)
        notes = [
            Node(
                id=f"{own.id}/{number}",
                parent=own.id,
                label=one_line(note, 1000),
                state="info",
                tooltip=plain(note),
            )
            for number, note in enumerate(task.notes)
        ]
        drawn[task.id] = source, [own, *notes]
    return drawn[task.id][1]


def _task_node(loop: Loop, task: Task, *, verifying: bool, unmet: list[str], is_open: bool) -> Node:
    changed = task.changed_files()
    has_diff = any(run.files for run in task.runs)
    has_transcript = bool(task.runs or task.run_id)
    changes = {
        "task_retry": task.status in ("failed", "blocked", "dropped"),
        "task_update": task.status not in CLOSED,
        "task_drop": task.status not in CLOSED,
        "task_integrate": task.status not in (*CLOSED, "running")
        and any(run.files and not run.landed for run in task.runs[-1:])
        and not (task.run_id or _works_in_place(loop)),
        "task_revert": bool(changed) and not loop.armed,
    }
    offered = {"task_diff": has_diff, "get_loop_transcript": has_transcript} | (changes if is_open else {})
    phase = "verifying" if verifying else "done" if task.status == "completed" else task.status
    description = [
        f"needs {one_line(', '.join(unmet), 40)}" if unmet else phase,
        count(len(changed), "file") if changed else None,
        count(task.attempts, "failed attempt") if task.attempts else None,
        "optional" if task.optional else None,
    ]
    details = [
        f"{task.id}: {task.title}",
        excerpt(task.description, 600),
        task.needs and f"Needs: {one_line(', '.join(task.needs))}",
        task.files and f"Files: {one_line(', '.join(task.files))}",
        changed and f"Changed: {one_line(', '.join(changed))}",
        *(f"Failed approach: {note}" for note in task.notes[-3:]),
    ]
    current = {"title": task.title} | (
        {"description": task.description} if 0 < len(task.description) <= _PREFILLED_CHARACTERS else {}
    )
    return Node(
        id=f"{loop.id}/task/{task.id}",
        parent=loop.id,
        label=one_line(task.title),
        description=joined(description),
        state=_TASK_STATES[task.status],
        tooltip=plain("\n".join(line for line in details if line)),
        actions=[tool for tool, valid in offered.items() if valid],
        open="task_diff"
        if has_diff and not task.run_id
        else "get_loop_transcript"
        if has_transcript
        else None,
        args={"loop_id": loop.id, "task_id": task.id, "current": current},
        finished=task.status in CLOSED,
    )


def _progress_nodes(state: State, caller: Caller) -> Iterator[Node]:
    yield from storage_nodes(state)
    yield from starting_nodes(state, caller)
    for loop in _shown(state, caller):
        stalled = (
            {"state": "waiting", "description": "waiting for the disk", "lead": ""}
            if state.storage_fault
            else {}
        )
        yield _loop_node(state, loop).model_copy(update=stalled if loop.armed else {})
        yield from _status_nodes(state, loop)
        for nodes_of in (isolation_nodes, question_nodes, finding_nodes, note_nodes):
            yield from nodes_of(state, loop.id)
        drawn, is_open = _drawn.setdefault(loop.id, {}), _is_open(state, loop)
        yield from metric_nodes(loop) if loop.climb else ()
        for task in loop.plan.tasks.values():
            if task.status != "dropped" and not (loop.climb and task.status == "completed"):
                yield _task_rows(loop, task, drawn, is_open)[0]


def _plan_nodes(state: State, caller: Caller) -> Iterator[Node]:
    for loop in _shown(state, caller):
        counts = [f"{number:,} {status}" for status, number in loop.plan.counts().items() if number]
        heading = {
            "description": joined(counts) or "no tasks yet",
            "lead": "",
            "actions": ["task_create"] * _is_open(state, loop),
            "open": None,
            "attention": False,
        }
        yield _loop_node(state, loop).model_copy(update=heading)
        drawn, is_open = _drawn.setdefault(loop.id, {}), _is_open(state, loop)
        for task in loop.plan.tasks.values():
            yield from _task_rows(loop, task, drawn, is_open)


def _pill(state: State, caller: Caller) -> Iterator[PillPart]:
    for loop in _shown(state, caller):
        goal = one_line(loop.spec.goal, 80)
        done, total = done_of_total(loop)
        if loop.wait and loop.wait.until:
            yield PillPart(
                f"Loop waiting until {clock_time(loop.wait.until)}",
                "waiting",
                f"{goal}: {wait_in_words(loop.wait)}",
            )
        elif _needs_user(loop):
            why = OUTCOME_WORDS[loop.outcome] if loop.outcome else "API key missing"
            yield PillPart(
                f"Loop: {why}",
                "attention",
                f"{goal}: {one_line(for_people(state, loop.reason, loop.id) or why)}",
            )
        elif loop.armed and loop.climb:
            yield PillPart(metric_pill(loop), "running", goal)
        elif loop.armed:
            text = joined(
                [
                    f"Loop running {done:,}/{total:,}",
                    count(loop.burndown.curve[-1], "problem") if loop.burndown.curve else None,
                ]
            )
            yield PillPart(text, "running", goal)


Card(
    "progress",
    "Progress",
    "No loop yet. A loop sets agents to work until a command that you choose passes.",
    ["setup_loop"],
    _progress_nodes,
    _pill,
)
Card("tasks", "Tasks", "A loop's plan appears here.", ["task_create"], _plan_nodes)
