import json
import os
import re
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopd.domain.errors import Refusal
from loopd.plans import read_plan
from tests.plans.shapes import shape

SAMPLES = Path(__file__).parent / "samples"
REAL_PLANS = Path(__file__).parents[3] / "shared" / "plans"


FORMATS = [
    ("tasks.md", "checklist", "T001x T002 T003 T004<T001,T002,T003 T005<T002 T006?<T005"),
    ("PROGRESS.md", "progress", "1x 2x 3"),
    ("prd.json", "ralph", "US-1x US-2<US-1"),
    ("tasks.json", "taskmaster", "1x 2<1 3?<1"),
    ("issues.jsonl", "beads", "bd-1x bd-2<bd-1"),
    ("steps.md", "checklist", "1 2<1 3<2"),
    ("headings.md", "checklist", "1x 2<1 3<1"),
    ("cache.plan.md", "cursor", "storex reads<store drop?<reads"),
    ("features.json", "ralph", "1x 2"),
    ("epics.jsonl", "beads", "bd-1 bd-2.1<bd-1 bd-2.2<bd-2.1,bd-1 bd-3<bd-2.1,bd-2.2"),
]


@pytest.mark.parametrize(("name", "format", "tasks"), FORMATS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_formats_however_saved(read, name, format, tasks, encoding, newline):
    plan = read((SAMPLES / name).read_text("utf-8").replace("\n", newline).encode(encoding))
    assert (plan.format, shape(plan)) == (format, tasks)
    assert plan == read_plan(SAMPLES / name)


def test_progress_sections():
    plan = read_plan(SAMPLES / "PROGRESS.md")
    assert (plan.goal, plan.verify_command) == ("No file is over 300 lines.", "make check")
    assert plan.failed_approaches == ["Splitting by verb"]
    assert (plan.tasks[2].title, plan.tasks[2].description) == ("Move the admin routes.", "Keep their names.")
    assert (plan.prose, plan.warnings) == ("## House rules\nBe brief.", [])


def test_details_reach_the_description():
    ralph, master = read_plan(SAMPLES / "prd.json"), read_plan(SAMPLES / "tasks.json")
    assert ralph.goal == "A café menu"
    assert ralph.tasks[0].description == "In a table.\n\nAcceptance criteria:\n- It is saved"
    assert master.tasks[0].description == "Subtasks:\n- [x] Schema"
    assert "spike" in master.warnings[0] and "won't wait for 3" in master.warnings[1]


@pytest.mark.parametrize(
    ("name", "done", "pending"),
    [
        ("ralph-prd.json", 8, 4),
        ("fix_plan.md", 8, 20),
        ("taskmaster-tasks.json", 23, 11),
        ("PROGRESS.md", 63, 0),
    ],
)
def test_real_plans(name, done, pending):
    if not (REAL_PLANS / name).exists():
        pytest.skip("the real plan files are not beside this checkout")
    states = [task.done for task in read_plan(REAL_PLANS / name).tasks]
    assert (states.count(True), states.count(False)) == (done, pending)


@pytest.mark.parametrize(
    "text",
    [
        "* [X] a\n+ [ ] b",
        "1. [x] a\n1) [ ] b",
        "Things\n7. [x] a\n8. [] b",
        "# Title\n\nSome prose.\n\n- [x] a\n    - [ ] b",
        "\t- [x] a\n\t\t- [ ] b",
        "-[x]a\n-\xa0[\xa0]\xa0b",
        "• [✓] a\n[ ] b",
        "> - [x] a\n> - [ ] b",
        "### [x] a\n### [ ] b",
        "- [x] a\n- [ ] b\n---",
        "[x] a\n[ ] b\n---",
        "---\ntitle: Plan\n---\n- [x] a\n- [ ] b",
        "<details>\n<summary>More</summary>\n- [x] a\n- [ ] b\n</details>",
        "- [x] a\n```\n- [ ] code\n```\n~~~md\n- [ ] code\n~~~\n- [ ] b",
        "- [x] a\n  ```\n  - [ ] code <!--\n  ```\n- [ ] b",
        "- [x] a <!-- note -->\n<!--\n- [ ] hidden\n\n```\n-->\n- [ ] b",
        "a. [x] a\nb) [ ] b",
        "- **[x]** a\n- **[ ] b**",
        "* [x] a\n* [o] b\n\n[+] Building",
        "- [x] a <!-- a note\n  that goes on -->\n- [*] b",
        "- [x] a\n- [x](https://example.com)\n- [link]\n- [ ] b",
    ],
)
def test_ways_to_write_the_same_checklist(read, text):
    plan = read(text)
    assert (shape(plan), [task.title for task in plan.tasks]) == ("1x 2<1", ["a", "b"])


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("- [ ] [P] a\n- [ ] [P] b\n- [ ] c\n- [ ] d", "1 2 3<1,2 4<3"),
        ("- [ ] a\n- [x] b\n- [ ] c\n- [ ] d", "1 2x<1 3<1,2 4<3"),
        ("- [ ] a\n## Optional\n- [ ] b\n### More\n- [ ] c\n## Last\n- [ ] d", "1 2?<1 3?<2 4<1"),
        ("## 🔮 Future Enhancements\n- [ ] a\n## Future-proof the API\n- [ ] b", "1? 2"),
        ("# Optional chaining\n- [ ] a\n\n**Nice-to-have:**\n- [ ] b", "1 2?<1"),
        ("- [ ] a (optional)\n  - [ ] b\n- [ ] c", "1? 2"),
        ("- [ ] T1 [US1] **(Optional)** a\n- [ ] b (optional, if time allows).", "T1? 2?<T1"),
        ("- [ ] Add `port` (optional, default 80)\n- [ ] Add a port (optional) to it", "1 2<1"),
        ("- [ ] Parse `[optional]`\n- [ ] Add a name (optional) `flag`", "1 2<1"),
        ("- [ ] T1 a\n- [ ] T2 b\n- [ ] T3 c\n- [ ] T4 d (depends on T1-T3)", "T1 T2<T1 T3<T2 T4<T1,T2,T3"),
        ("- [ ] T1 a\n- [ ] T2 b, depends on: none\n- [ ] T3 c\n  Depends on T1 and T2", "T1 T2 T3<T1,T2"),
        ("- [ ] T1 a (depends on T2)\n- [ ] T2 b", "T1<T2 T2"),
        ("- [ ] **US-1**: a\n- [ ] SHA-256 sums, depends on UTF-8", "US-1 2<US-1"),
        ("- [ ] a\n##\xa0Nice\xa0to\xa0have\n- [ ] b", "1 2?<1"),
        ("# Progress\n- a\n## Next chunk\nb", "1x 2"),
        ('[{"id": "a", "title": "Listed", "status": "closed"}]', "ax"),
        ("- [ ] a\n  - [ ]* tests\n- [ ] c", "1 2?<1 3<1"),
        ("- [ ] a\n## Out of scope\n- [ ] b", "1 2?<1"),
        ("- [ ] Read <!-- in the lexer\n- [ ] b\n- [ ] Read --> too", "1 2<1 3<2"),
        ("- [ ] T1 a\n- [ ] T2 b, no longer depends on T3\n- [ ] T3 c", "T1 T2<T1 T3<T2"),
        ("- [ ] a\n- [ ] Move the dependencies to T3", "1 2<1"),
        ('// Ours\n{"tasks": [{"id": "a", "title": "https://x",}, /* more */]}', "a"),
        (
            '{"tasks": [{"title": "a", "passes": true}, {"title": "b", "done": true, "dependsOn": [3]},'
            '{"title": "c"}]}',
            "1x 2x<3 3",
        ),
        (
            '{"userStories": [{"title": "a", "status": "Done"}, {"title": "b", "dependencies": [1]}]}',
            "1x 2<1",
        ),
        ('{"userStories": [{"title": "a", "status": "done", "passes": false}]}', "1"),
        ("- [ ] T1 a\n- [ ] T1 b", "T1 T1-2<T1"),
        ("- [-] a\n- [ ]\n- [ ] uses `<!--`", "1 2<1"),
        ("## Progress\n- a\n## Next chunk\n**All done.**", "1x"),
        ("## Progress\n- a\n## Next chunk\nFix b, and stop when the goal is met.", "1x 2"),
        ("## Progress\n- (none yet)\n## Next chunk\n- Fix a\n- Fix b", "1"),
    ],
)
def test_order_and_states(read, text, tasks):
    assert shape(read(text)) == tasks


@pytest.mark.parametrize("line", ["| b | [ ] |", "- ☐ b", "- ［x］ b", "- [DONE] b"])
def test_what_only_looks_like_a_box_is_named(read, line):
    plan = read(f"- [ ] a\n{line}")
    assert shape(plan) == "1"
    assert plan.warnings == ["Line 2 was not read as a task. To make it one, start it with `- [ ]`."]


@pytest.mark.parametrize(
    ("section", "command", "warnings"),
    [
        ("```\n$ ruff \\\n  check\nAll checks passed!\n$ pytest\n```", "ruff \\\n  check && pytest", 0),
        ("Run `pytest`.", "pytest", 0),
        ("- `ruff check`\n- `pytest`", "ruff check", 1),
    ],
)
def test_no_part_of_a_verify_command_is_dropped_silently(read, section, command, warnings):
    plan = read(f"## Goal\nShip it.\n- [ ] a\n## Verify\n{section}")
    assert (plan.goal, plan.verify_command, len(plan.warnings)) == ("Ship it.", command, warnings)


def test_an_unknown_status_is_named(read):
    plan = read('{"tasks": [{"title": "a", "status": "shipped"}]}')
    assert (shape(plan), plan.warnings) == (
        "1",
        ['The status "shipped" is unknown, so it was read as not done.'],
    )


def test_unordered_keeps_only_stated_dependencies():
    assert shape(read_plan(SAMPLES / "tasks.md", ordered=False)) == "T001x T002 T003 T004 T005<T002 T006?"


def test_notes_nesting_and_long_titles_are_kept(read):
    (child,) = read(f"- [ ] Parser\n  Use a table.\n  - [ ] {'word ' * 60}end").tasks
    assert child.headings == ["Parser"]
    assert len(child.title) <= 200 and child.description.endswith("word end\n\nUse a table.")


REFUSED = {
    "is empty": " \n",
    "no tasks": "# Notes\n- a\n",
    "line 2: this is not UTF-8": b"- [ ] a\n- [ ] caf\xe9",
    "no byte order mark": "- [ ] a".encode("utf-16-le"),
    "line 2: task T2 depends on T9": "- [ ] T1 a\n- [ ] T2 b (depends on T9)",
    "in a cycle": "- [ ] T1 a (depends on T2)\n- [ ] T2 b (depends on T1)",
    "line 2: two tasks have the id T1": "- [ ] T1 a\n- [ ] T1 b\n- [ ] T2 c (depends on T1)",
    "line 2: this code fence is never closed": "- [ ] a\n```\n- [ ] b",
    "line 2: this comment is never closed": "- [ ] a\n<!--\n- [ ] b",
    "this is nested more than 30": "".join(f"{'  ' * depth}- [ ] a\n" for depth in range(200)),
    "line 1: this is nested": ">" * 10_000 + " - [ ] a",
    "nested too deeply": '{"tasks":' + "[" * 100_000,
    "line 2: this is not valid JSON": '{"id": 1, "title": "a"}\n{"id": 2 3}',
    "line 4: the front matter is not valid YAML": "---\ntodos:\n  - id: a\n    content: Fix: it\n---\n",
    "YAML alias": "---\na: &a [x]\ntodos: *a\n---\n",
    "inside itself": '[{"id": "a", "title": "a", "parent": "b"}, {"id": "b", "title": "b", "parent": "a"}]',
    "it is nested too deeply": '[{"title": "a", "notes": ' + "[" * 99 + "]" * 99 + "}]",
    "not a plan": '{"name": "x"}',
    "userStories[0].passes is wrong": '{"userStories": [{"title": "a", "passes": "soon"}]}',
    "tasks[0] has no title": '{"tasks": [{"id": 1}]}',
    "there are no tasks in it": '{"tasks": []}',
    "more than 50,000 tasks": json.dumps({"tasks": [{"title": "a"}] * 50_001}),
    "50,000 tasks. Split": "[ ] a\n" * 50_001,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(read, cause):
    with pytest.raises(Refusal) as refusal:
        read(REFUSED[cause])
    assert refusal.value.code == "invalid_plan"
    assert cause in refusal.value.message and "\n" not in refusal.value.message


def test_paths_that_are_no_plan(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "huge", "wb") as huge:
        huge.truncate(21 * 1024 * 1024)
    for name, cause in {
        "gone": "no such file",
        "": "a folder",
        "pipe": "regular file",
        "huge": "20 MB",
    }.items():
        with pytest.raises(Refusal, match=cause):
            read_plan(tmp_path / name)


SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)
TITLES = st.lists(st.text("abéж語🙂_*", min_size=1), min_size=1, max_size=3).map(
    lambda words: "w" + " ".join(words)
)
BULLETS = st.sampled_from(["- ", "* ", "+ ", "3. ", "  - ", "\t* ", "      1) "])


@SEEDED
@given(boxes=st.lists(st.tuples(BULLETS, st.sampled_from(" xX"), st.booleans(), TITLES), min_size=1))
def test_every_box_but_an_open_container_is_a_task_and_order_holds(read, boxes):
    text = "".join(
        f"{bullet}[{mark}] {'[P] ' * parallel}{title}\n" for bullet, mark, parallel, title in boxes
    )
    tasks = read(text).tasks
    indents = [len(re.match(r" *", box[0].expandtabs(4))[0]) for box in boxes]
    is_parent = [deeper > indent for indent, deeper in pairwise([*indents, 0])]
    boxes = [box for box, parent in zip(boxes, is_parent, strict=True) if box[1] != " " or not parent]
    assert [(task.title, task.done) for task in tasks] == [(box[3], box[1] != " ") for box in boxes]
    waits_for, still_open = {}, set()
    for task, (_, _, parallel, _) in zip(tasks, boxes, strict=True):
        if not task.done:
            waits_for[task.id] = set(task.needs).union(*(waits_for.get(need, ()) for need in task.needs))
            assert task.needs == [] if parallel else still_open <= waits_for[task.id]
            still_open.add(task.id)


@SEEDED
@given(
    name=st.sampled_from([name for name, _, _ in FORMATS]),
    edits=st.lists(
        st.tuples(st.integers(0, 450), st.integers(0, 12), st.text('T01-[] \n"x`{}#', max_size=4)), max_size=3
    ),
)
def test_a_damaged_file_gives_a_sound_plan_or_a_refusal(read, name, edits):
    text = (SAMPLES / name).read_text("utf-8")
    for at, size, junk in edits:
        text = text[:at] + junk + text[at + size :]
    try:
        tasks = read(text).tasks
    except Refusal as refusal:
        assert refusal.code == "invalid_plan"
        return
    by_id = {task.id: task for task in tasks}
    assert len(by_id) == len(tasks) > 0
    assert all(task.optional or not by_id[need].optional for task in tasks for need in task.needs)
