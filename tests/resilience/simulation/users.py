"""A user who starts work and then can't leave it alone."""

import asyncio

from loopd.domain.goals.model import Goals
from loopd.domain.loops.loop import Loops
from loopd.domain.review import Reviews
from tests.resilience.simulation.workspace import LINT, OPAQUE, REPORTING, problems_in

_ON_LOOPS = ("stop_loop", "stop_loop", "resume_loop", "resume_loop", "resume_loop_now", "clear_loop")
_ON_TASKS = ("task_drop", "task_retry", "task_revert")
_ON_GOALS = ("pause_goal", "resume_goal", "retry_goal", "nudge_goal", "abort_goal_worker", "clear_goal")


def new_work(random, files):
    if random.random() < 0.3:
        return "loopd_create_goal", _new_goal(random)
    return "setup_loop", _new_loop(random, files)


def wide_loop(random, files):
    arguments = {"goal": "Migrate", "verify_command": LINT, "parallelism": random.choice((6, 12, 32))}
    return "setup_loop", arguments | _sometimes(
        random, fix="fixer {files}", escalate=["sim:stronger/model"], cost_budget=1.5, holdout=OPAQUE
    )


def review(random, state, root):
    """What the user does in the morning with the checkout's latest loop, before getting it going again."""
    for loop in [loop for loop in state.of(Loops).by_id.values() if loop.site.checkout == str(root)][-1:]:
        if state.of(Reviews).undecided(loop.id) and random.random() < 0.7:
            yield "accept_all_findings", {"subject": loop.id}
        done = [task.id for task in loop.plan.tasks.values() if task.changed_files()]
        if done and random.random() < 0.15:
            yield "task_revert", {"loop_id": loop.id, "task_id": random.choice(done)}


def save_a_file(world, root):
    """With a mistake in it, half of the time."""
    world.note("user saves")
    world.saved_at[root] = asyncio.get_running_loop().time()
    world.folders[root]["draft"] = f"version {world.random.random()}"
    if world.random.random() < 0.5:
        world.folders[root]["e"] = "1"


async def keep_saving(world, root):
    for _ in range(world.random.choice((2, 6))):
        await asyncio.sleep(world.random.uniform(0, 60))
        save_a_file(world, root)


def interference(random, state, files):
    """A tool and its arguments. Whether the request makes sense just now is the server's to say."""
    loops, goals = list(state.of(Loops).by_id.values()), list(state.of(Goals).by_id)
    options = [new_work(random, files)] * 3 + [
        ("remove_old_loops", {"days": 0}),
        ("read_inbox", {}),
        ("accept_all_findings", {}),
    ]
    if loops:
        loop = random.choice(loops[-2:])
        target, known = {"loop_id": loop.id}, list(loop.plan.tasks)
        options += [(tool, target) for tool in _ON_LOOPS]
        options += [(tool, target | {"task_id": random.choice(known)}) for tool in _ON_TASKS if known]
        needs = random.sample(known, min(len(known), random.randint(0, 1)))
        options += [
            ("task_create", target | {"title": "One more thing", "needs": needs}),
            ("resume_loop", target | {"finish_plan": True, "max_iterations": random.randint(2, 12)}),
            ("run_verify", target | {"fresh": random.random() < 0.5}),
        ]
    if goals:
        target = {"goal_id": random.choice(goals[-2:])}
        options += [(tool, target) for tool in _ON_GOALS]
        options += [
            ("send_goal_input", target | {"message": "Try another way."}),
            ("raise_goal_budget", target | {"costBudget": 1.5}),
            ("force_block_goal", target | {"reason": "Not now."}),
        ]
    return random.choice(options)


def rescue(state, root):
    """For the checkout's latest loop, or else its latest goal: what gets it going, and what success is."""
    loops = [loop for loop in state.of(Loops).by_id.values() if loop.site.checkout == str(root)]
    goals = [goal for goal in state.of(Goals).by_id.values() if goal.contract.checkout == str(root)]
    if loops and (loop := loops[-1]).outcome != "goal_met":
        room = {"max_iterations": 10_000, "time_budget": 1e9, "max_no_progress": 50, "finish_plan": True}
        room |= {"cost_budget": 1000} if loop.spec.can_plan else {}
        dropped = [
            task.id
            for task in loop.plan.having("dropped")
            if task.origin in ("problems", "verify", "holdout")
        ]
        requests = [("task_retry", {"loop_id": loop.id, "task_id": task_id}) for task_id in dropped]
        requests.append(("resume_loop", {"loop_id": loop.id, **room}))
        if loop.attempts:  # a run that waits to be judged may rightly stop the loop once more
            yield requests, lambda: not loop.attempts
        if loop.outcome != "goal_met":
            yield requests, lambda: loop.outcome in ("goal_met", "needs_review")
        if loop.outcome == "needs_review":
            yield [("accept_all_findings", {"subject": loop.id})], lambda: loop.outcome == "goal_met"
    elif goals and (goal := goals[-1]).status != "complete":
        target = {"goal_id": goal.id}
        requests = [
            ("raise_goal_budget", target | {"costBudget": 1000, "maxTurns": 100}),
            ("resume_goal", target),
        ]
        yield requests, lambda: goal.status == "complete"


def _new_loop(random, files):
    tasks = []
    for number in range(random.choice((0, 0, 2, 4))):
        needs = [task["id"] for task in tasks if random.random() < 0.3]
        own = random.choice(list(problems_in(files)) or ["a"])
        tasks.append({"id": f"u{number}", "title": f"Task {number}", "needs": needs, "files": [own]})
    arguments = {
        "goal": "Make it pass",
        "verify_command": random.choice((LINT, LINT, REPORTING, OPAQUE)),
        "tasks": tasks,
        "parallelism": random.choice((1, 1, 2, 3, 8)),
        "force": random.random() < 0.7,
        "finish_plan": random.random() < 0.5,
        "max_no_progress": random.randint(2, 5),
    }
    arguments |= _sometimes(
        random,
        max_iterations=random.randint(1, 8),
        time_budget=random.choice((30, 300)),
        first_task_hint="Start here",
        task_verify=f"{LINT} {{files}}",
        confirm=1,
        fix="fixer {files}",
        holdout=OPAQUE,
        reviewer="sim",
        escalate=["sim:stronger/model"],
    )
    if random.random() < 0.25:
        return arguments | {"worker": "codemod"}
    return arguments | _sometimes(random, cost_budget=0.35, fallback_models=["other/model"])


def _new_goal(random):
    arguments = {
        "objective": "Make it pass",
        "checks": [random.choice((OPAQUE, REPORTING))],
        "maxTurns": random.randint(2, 6),
    }
    return arguments | _sometimes(
        random, costBudget=0.35, fallbackModels=["other/model"], holdout=OPAQUE, reviewer="sim"
    )


def _sometimes(random, **arguments):
    return {name: value for name, value in arguments.items() if random.random() < 0.2}
