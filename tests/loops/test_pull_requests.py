"""From an isolated loop or goal to pull requests, with a bare remote and the real gh."""

import json

import pytest

from tests.support.forge import FakeForge
from tests.support.loops import DO_TASK, FIX, LINT, bad_files
from tests.support.repos import git


@pytest.fixture
def forge(alone):
    with FakeForge(alone.scratch) as server:
        alone.loopd.env.update(server.serve(alone.folder, alone.loopd.env))
        yield server


def message_of(project, kind):
    while True:
        messages = project.ok("read_inbox", wait_seconds=50)["messages"]
        assert messages, f"no {kind} came"
        if found := [message for message in messages if message["kind"] == kind]:
            return found[0]


def test_each_task_is_one_commit_also_when_a_batch_is_judged_together(project):
    project.commit(bad_files(3, lines=60))
    project.write({"PLAN.md": "private\n", "src/clean.txt": "edited\n"})
    loop = project.finish(
        fix=FIX, worker="false", isolate=True, branch="fix/lint", commit_message="fix({id}): {title}"
    )
    assert (loop["outcome"], loop["branch"]) == ("goal_met", "fix/lint")
    first, *commits = project.git("rev-list", "--reverse", "HEAD..fix/lint").split()
    assert project.git("show", "--name-only", "--format=", first) == "src/clean.txt"
    assert any("uncommitted edits of src/clean.txt" in text for text in loop["warnings"])
    assert "uncommitted edits of src/clean.txt" in project.report()
    shown = sorted(project.git("show", "--name-only", "--format=%s", each).split("\n\n") for each in commits)
    tasks = [[f"fix({task['id']}): {task['title']}", *task["files"]] for task in loop["tasks"]]
    assert (shown, len(tasks)) == (tasks, 3)


def test_a_commit_has_the_workers_summary_and_trailers_and_a_revert_is_one_too(project):
    worker = f"{DO_TASK}; echo 'Fixes #1. [skip ci]'"
    loop = project.finish("test -f a", tasks=["a"], worker=worker, isolate=True)
    trailers = f"Loopd-Loop: {loop['id']}\nLoopd-Task: t1\nLoopd-Agent: command"
    assert (
        project.git("log", "-1", "--format=%B", loop["branch"]) == f"a\n\nFixes (#1). (skip ci)\n\n{trailers}"
    )
    project.ok("task_revert", loop_id=loop["id"], task_id="t1")
    assert project.git("log", "-1", "--format=%s", loop["branch"]) == "Revert: a"
    assert "changed nothing" in project.refused("open_pull_request", subject=loop["id"])["message"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"branch": "x", "isolate": False}, "Only isolated work"),
        ({"branch": "a..b"}, "allows no branch"),
        ({"branch": "main"}, "called main already"),
        ({"commit_message": "{name}"}, "not {name}"),
        ({"pr": True}, "no remote"),
    ],
)
def test_what_could_not_be_shipped_is_refused_before_any_work(project, arguments, cause):
    branches, common = project.git("branch", "--list"), {"worker": "true", "isolate": True} | arguments
    loop = project.refused("setup_loop", goal="g", verify_command="false", **common)
    common["commitMessage"] = common.pop("commit_message", None)
    goal = project.refused("loopd_create_goal", objective="g", checks=["false"], **common)
    assert cause in loop["message"] and cause in goal["message"]
    assert project.git("branch", "--list") == branches


@pytest.mark.offline
def test_unfinished_work_opens_as_a_draft_which_a_resume_makes_ready(alone, forge):
    alone.write({"note": "private\n"})
    worker = f"{DO_TASK}; git push origin HEAD:refs/heads/rogue 2>/dev/null; echo Did it for @someone"
    loop = alone.finish(
        "test -f b", tasks=["a", "b"], worker=worker, isolate=True, pr=True, branch="work", max_iterations=1
    )
    assert "It is a draft. The work is not done." in message_of(alone, "pull_request")["text"]
    [request] = forge.requests
    assert (request.head, request.base, request.title, request.draft) == ("work", "main", "Tidy up", True)
    assert "Not finished: b" in request.body and "@someone" not in request.body

    alone.resume(loop_id=loop["id"], max_iterations=5)
    assert message_of(alone, "pull_request")["text"] == f"Updated {request.url} for work."
    assert (forge.requests, request.draft, forge.branches()) == ([request], False, ["main", "work"])
    assert "`test -f b` passed on exactly this tree" in request.body
    assert git(forge.remote, "diff", "--name-only", "main", "work").split() == ["a", "b"]

    alone.ok("apply_work")
    alone.git("stash", "-u")
    alone.git("switch", "-q", "work")
    alone.commit({"b": None})
    assert "It is a draft. `test -f b` fails on this tree." in alone.run("pr").stdout
    assert request.draft and alone.git("worktree", "list").count("\n") == 0


@pytest.mark.offline
def test_each_owners_part_is_verified_alone(alone, forge):
    alone.commit({"CODEOWNERS": "/src/f00.txt @acme/api\n/src/f01.txt @acme/web\n", **bad_files(2)})
    worker = f"{FIX}; echo BAD >> src/clean.txt; sed -i.bak /BAD/d src/clean.txt; rm src/*.bak; touch new"
    alone.finish(LINT, worker=worker, isolate=True, branch="fix")
    result = json.loads(alone.run("pr", "--split", "owners", "--json").stdout)
    assert [(each["branch"], each["draft"]) for each in result["pullRequests"]] == [
        ("fix-api", False),
        ("fix-web", False),
        ("fix-no-owner", False),
    ]
    assert git(forge.remote, "diff", "--name-only", "fix-web~", "fix-web") == "src/f01.txt"
    assert "Alone, this part fixes 1 problem" in forge.requests[0].body
    assert alone.run("pr").stdout.count("Updated") == len(forge.requests) == 3


@pytest.mark.offline
def test_a_goal_opens_its_request_and_a_failure_is_told_and_can_be_tried_again(alone, forge):
    forge.refused = {"PullRequestCreate"}
    worker = """touch a; loopd call complete_goal '{"summary": "Made a.", "evidence": "It is there."}'"""
    alone.ok(
        "loopd_create_goal", objective="Make a", checks=["test -f a"], worker=worker, isolate=True, pr=True
    )
    failure = message_of(alone, "pull_request_failed")
    assert "The work is pushed" in failure["text"]
    forge.refused = set()
    alone.ok(failure["offers"][0]["tool"], **failure["offers"][0]["args"])
    [request] = forge.requests
    assert (request.title, request.draft, "**Make a**: Made a." in request.body) == ("Make a", False, True)
    assert "Loopd-Agent: command" in git(forge.remote, "log", "-1", request.head)


@pytest.mark.offline
@pytest.mark.parametrize("queue", [False, True])
def test_a_metric_that_improved_is_ready_for_review_with_its_figures(alone, forge, queue):
    alone.commit({"size": "9\n"})
    metric = {"metric": "cat size", "minimize": True, "max_no_progress": 1}
    loop = alone.finish(LINT, worker="echo 7 > size", pr=True, queue=queue, **metric)
    message_of(alone, "pull_request")
    [request] = forge.requests
    assert (loop["outcome"], request.draft, "the metric went" in request.body) == ("plateau", False, True)
