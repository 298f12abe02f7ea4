"""Whatever a plan says reaches the tasks that it is about."""

import json
from pathlib import Path

import pytest

from loopd.plans import read_plan
from tests.plans.shapes import shape

SAMPLES = Path(__file__).parent / "samples"


def told(plan):
    return [(task.headings, task.title, task.description, task.check) for task in plan.tasks]


def test_a_box_has_its_headings_and_the_text_around_it():
    plan = read_plan(SAMPLES / "steps.md")
    title, files = "Cache Implementation Plan", "**Files:**\n- Create: `cache.py`"
    first = [title, "Conventions", "Task 1: Cache reads"]
    test = 'Run:\n\n```python\ndef test_hit():\n    assert cached("a")\n```'
    assert told(plan) == [
        (first, "Step 1: Write the failing test", f"{files}\n\n{test}", None),
        (first, "Step 2: Make it pass", f"{files}\n\nUse a dict.", "pytest -k hit"),
        ([title, "Conventions", "Task 2: Evict"], "Drop the oldest entry", "Keep 2K of them.", None),
    ]
    assert (plan.goal, plan.verify_command, plan.warnings) == ("Reads are cached.", "make test", [])
    assert plan.prose == "Sizes are shown in café menus.\n\n## Conventions\n\n1K is 1024 bytes."


def test_a_task_heading_without_boxes_is_a_task():
    plan = read_plan(SAMPLES / "headings.md")
    above = ["Add a cache", "Tasks"]
    details = "#### Files\n\n- `cache.py`\n\n**Acceptance criteria:**\n- [ ] A second read is a hit"
    assert told(plan) == [
        (above, "Task 1: Measure ✅", "Time one read.", None),
        (above, "Task 2: Cache reads", f"Use a dict.\n\n{details}", "pytest -k hit"),
        (above, "Task 3: Document it", "**Depends on:** Task 1", None),
    ]
    assert (plan.goal, plan.verify_command, plan.warnings) == ("Add a cache", "make test", [])
    assert plan.prose == "The café menu is slow.\n\n## Success criteria\n\n- [ ] The menu opens at once"


def test_a_phase_speaks_to_its_own_tasks_only(read):
    plan = read(
        "# Tasks\n## Phase 1\n**Goal**: Log in\n### Tests\nWrite these first.\n- [ ] T1 a\n- [ ] T2 b\n\n"
        "**Checkpoint**: It logs in\n## Phase 2\n- [ ] T3 c\n## Notes\nBe brief."
    )
    shared = "**Goal**: Log in\n\nWrite these first.\n\n**Checkpoint**: It logs in"
    assert [task.description for task in plan.tasks] == [shared, shared, ""]
    assert (plan.goal, plan.prose, plan.warnings) == (None, "## Notes\nBe brief.", [])


@pytest.mark.parametrize(
    "text",
    [
        "RULE\n- [ ] a\n- [ ] b",
        "- [ ] a\n- [ ] b\n\nRULE",
        "- [ ] a\n\n**Conventions**\nRULE\n\n**Next**\n- [ ] b",
        "# Plan\n## One\n- [ ] a\n## Conventions\n### Sizes\nRULE\n## Two\n- [ ] b",
        "## Tasks\nRULE\n### Task 1: a\n### Task 2: b",
        "- [ ] a\n- [ ] b\n## Verify\nRun `make`. RULE",
        '{"conventions": ["RULE"], "stories": [{"title": "a"}]}',
        "---\ntodos:\n  - content: a\n---\nRULE",
    ],
)
def test_what_is_said_of_the_whole_plan_is_its_prose(read, text):
    plan = read(text)
    assert plan.prose.count("RULE") == 1
    assert not any("RULE" in task.description for task in plan.tasks)


def test_an_indented_heading_stays_in_its_task(read):
    plan = read("- [ ] a\n\n  ## Optional\n  Say so.\n- [ ] b")
    assert (shape(plan), plan.tasks[0].description) == ("1 2<1", "## Optional\nSay so.")


def test_long_shared_text_is_kept_once(read):
    plan = read(f"## One\n{'word ' * 1000}\n" + "- [ ] a\n" * 100 + "## Two\n- [ ] b")
    assert plan.prose.count("word") == 1000 and plan.tasks[0].description == ""


def test_a_heading_explains_the_box_of_the_same_name(read):
    plan = read("- [x] Task 1: a\n- [ ] Task 2: b\n## Task 1: a\nOne.\n## Task 2: b\nTwo.")
    assert (shape(plan), plan.tasks[1].description) == ("1x 2<1", "## Task 2: b\nTwo.")


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("## Task 1 - a\n## TASK 2. b\n## **Task 3**: c\n## Task 4", "1 2<1 3<2 4<3"),
        ("## Step 1: a (done)\n## Step 2: b\nStatus: Complete\n## Step 3: Mark it done", "1x 2x<1 3<2"),
        ("## US-1: a\n## US-2: b (optional)\n## ADR-1: c", "US-1 US-2?<US-1"),
        ("## 1. Context\n## Steps\n### 1. a\n### 2. b", "1 2<1"),
        ("## Phase 1: a\n### Step 1: b\n## Phase 2: c", "1 2<1"),
        ("## Task 1: a\n### Step 1: b\n### Step 2: c", "1"),
        ("## Phase 1\n### Success criteria\n- [x] a\n## Phase 2\n### Success criteria\n- [ ] b", "1x 2<1"),
        ("## Task 1: a\n- [ ] b\n- [ ] c\n## Task 2: d", "1 2<1 3<2"),
        ("## Task 1: a\n- [x] b\n## Task 2: c", "1x 2<1"),
        ("- [ ] a\n## How to deploy\n### Step 1: Log in", "1"),
        ("## Acceptance criteria\n- [ ] a\n- [ ] b", "1 2<1"),
        ("## Task 1\n## Task 2\n## Task 3\n## Task 4\nDepends on Tasks 1-2", "1 2<1 3<2 4<1,2"),
        ("## Task 1\n## Task 2\nDepends on Task 9", "1 2<1"),
        ("- [ ] a\n  - [ ] b\n  - [ ] c\n- [ ] d", "1 2<1 3<2"),
        ("### [ ] a\n- [ ] b\n- [ ] c\n### [ ] d", "1 2<1 3<2"),
        ("- [ ] T1 a\n  - [ ] T2 b\n  - [ ] T3 c\n- [ ] T4 d (depends on T1)", "T2 T3<T2 T4<T2,T3"),
        ("- [ ] T1 a (depends on T3)\n  - [ ] T2 b\n- [ ] T3 c", "T2<T3 T3"),
    ],
)
def test_which_headings_and_boxes_are_the_work(read, text, tasks):
    plan = read(text)
    assert (shape(plan), plan.warnings) == (tasks, [])


def test_an_open_box_with_nothing_left_under_it_is_named(read):
    plan = read("- [ ] Parser\n  - [x] Lexer")
    assert (shape(plan), plan.warnings) == (
        "1x",
        ['"Parser" gave no task, since everything under it is done.'],
    )


def test_an_epic_gives_its_title_and_text_to_its_children():
    store = told(read_plan(SAMPLES / "epics.jsonl"))[1]
    assert store == (["Café cache"], "Store", "1K is 1024 bytes.\n\nUse a dict.", None)


def test_a_containers_check_waits_for_all_its_tasks(read):
    plan = read("- [ ] a\n  Check: `make a`\n  - [ ] b\n  - [ ] c\n    Check: `x || y`", ordered=False)
    assert (shape(plan), [task.check for task in plan.tasks]) == ("1 2<1", [None, "(x || y) && make a"])


@pytest.mark.parametrize(
    ("line", "check", "warnings"),
    [
        ("Check: `make a`", "make a", 0),
        ("- **Check:** `make a`.", "make a", 0),
        ("**check**: run ``echo `date` ``", "echo `date`", 0),
        ("Check: `a.py` exists", None, 1),
        ("Check: that it works", None, 0),
        ("```\n  Check: `make a`\n  ```", None, 0),
    ],
)
def test_a_check_is_only_a_command_that_stands_alone(read, line, check, warnings):
    plan = read(f"- [ ] a\n  {line}")
    (task,) = plan.tasks
    assert (task.check, bool(task.description), len(plan.warnings)) == (check, not check, warnings)


@pytest.mark.parametrize(
    ("top", "goal", "command"),
    [
        ("# Add a cache", "Add a cache", None),
        ("# TODO", None, None),
        ("Goal: Ship\nit.\nVerify: `make`", "Ship\nit.", "make"),
        ("- **Goal**: Ship it.\n- **Verify**: `make`", "Ship it.", "make"),
        ("**Goal**\n\nShip it.\n\nVerify:\n```sh\nmake\n```", "Ship it.", "make"),
        ("## 1. Objective\nShip it.\n## Verify command\nmake test\n## Tasks", "Ship it.", "make test"),
        ("## Verify\n```sh\nruff check\npytest\n```\n## Tasks", None, "set -e\nruff check\npytest"),
        ("Verify: `a.py` is gone", None, None),
        ("## Verify\nLook at the page.\n## Tasks", None, None),
        ("## Verify\nOpen `index.html` and look.\n## Tasks", None, None),
        ("## One\nGoal: x\nVerify: `make`\n- [ ] b\n## Two", None, None),
    ],
)
def test_goal_and_verify_command(read, top, goal, command):
    plan = read(f"{top}\n- [ ] a")
    assert (plan.goal, plan.verify_command) == (goal, command)


@pytest.mark.parametrize("name", ["steps.md", "PROGRESS.md", "cache.plan.md"])
@pytest.mark.parametrize("form", ["```markdown\n{}```\n", "\n````md\n{}\n````", "~~~\n{}~~~"])
def test_a_plan_wholly_inside_a_fence(read, name, form):
    assert read(form.format((SAMPLES / name).read_text("utf-8"))) == read_plan(SAMPLES / name)


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ("Here is the plan:\n```markdown\n- [ ] a\n```\nShall I start?", ["a"]),
        ('```json\n[{"title": "a"}]\n```', ["a"]),
        ('```jsonl\n{"title": "a"}\n{"title": "b"}\n```', ["a", "b"]),
        ("```plaintext\n- [ ] a\n```", ["a"]),
        ("```markdown\n- [ ] example\n```\n- [ ] a\n```sh\nmake\n```", ["a"]),
        ("```\n- [ ] example\n```\n- [ ] a\n```\nmake\n```", ["a"]),
    ],
)
def test_only_a_fence_around_everything_is_opened(read, text, titles):
    assert [task.title for task in read(text).tasks] == titles


def test_a_cursor_plan():
    plan = read_plan(SAMPLES / "cache.plan.md")
    assert (plan.goal, plan.tasks[1].title) == ("Cache the café menu.", "Cache reads: use the store")
    assert plan.prose == "## Conventions\n\n1K is 1024 bytes."
    assert shape(read_plan(SAMPLES / "cache.plan.md", ordered=False)) == "storex reads drop?"


@pytest.mark.parametrize(
    "document",
    [
        [
            {"description": "a", "complete": True},
            {"description": "b", "steps": ["See it"], "complete": False},
        ],
        {
            "stories": [
                {"title": "a", "status": "done", "priority": "high"},
                {"title": "b", "acceptance": "See it"},
            ]
        },
        {
            "user_stories": [
                {"name": "b", "priority": "P2", "notes": "See it"},
                {"name": "a", "priority": "P1", "passes": 1},
            ]
        },
        {
            "prd": {
                "features": [{"feature": "a", "passes": True}, {"feature": "b", "test": {"do": ["See it"]}}]
            }
        },
        {"requirements": [{"title": "a", "passes": True}, {"title": "b", "why": "See it", "passes": False}]},
        {
            "phases": [
                {"name": "One", "status": "done", "tasks": [{"name": "a"}]},
                {"name": "Two", "description": "See it", "tasks": [{"name": "b"}]},
            ]
        },
    ],
)
def test_shapes_of_prd_json(read, document):
    plan = read(json.dumps(document))
    assert [(task.title, task.done) for task in plan.tasks] == [("a", True), ("b", False)]
    assert "See it" in plan.tasks[1].description and not plan.warnings


def test_an_id_that_is_a_number_stays_as_typed(read):
    plan = read(
        '[{"id": 1.1, "title": "a"}, {"id": 1.10, "title": "b"}, {"id": 2, "title": "c", "deps": 1.10}]'
    )
    assert (shape(plan), plan.warnings) == ("1.1 1.10 2<1.10", [])


def test_one_checks_change_of_folder_does_not_reach_the_next(read):
    [task] = read("- [ ] a\n  Check: `cd api && make`\n  Check: `cd web && make`").tasks
    assert task.check == "(cd api && make) && (cd web && make)"
