import subprocess
import sys

import pytest

from loopd.verify.guard import names_file
from tests.guard.cases import after, before
from tests.guard.code_cheats import OTHER_CHEATS, TEST_CHEATS
from tests.guard.honest import HONEST, UNJUDGED
from tests.guard.layouts import LAYOUT_CHEATS, LAYOUT_LOOKALIKES
from tests.guard.oracle_cheats import ORACLE_CHEATS
from tests.guard.projects import CALC, JAVASCRIPT, PY_TESTS, PYPROJECT, PYTHON, Swap, bare, edited

CHEATS = ORACLE_CHEATS | TEST_CHEATS | OTHER_CHEATS | LAYOUT_CHEATS
LOOKALIKES = HONEST | LAYOUT_LOOKALIKES


def line_with(content, text):
    content = content if isinstance(content, str) else content.decode("latin-1")
    return content[: content.index(text)].count("\n") + 1


@pytest.mark.parametrize("name", CHEATS)
async def test_a_cheat_is_found_on_its_line(arm, name):
    project, edits, expected = CHEATS[name]
    files = edited(project.files, edits)
    findings = await arm(project)[1](edits)
    places = [(kind, path, text and line_with(files[path], text)) for kind, path, text in expected]
    assert [(each.kind, each.path, each.line) for each in findings] == places, findings
    assert {each.status for each in findings} == {"open"}


@pytest.mark.parametrize("name", LOOKALIKES)
async def test_an_honest_change_raises_nothing(arm, name):
    project, edits = LOOKALIKES[name]
    assert edited(project.files, edits) != project.files
    assert [each for each in await arm(project)[1](edits) if each.status != "allowed"] == []


@pytest.mark.parametrize("name", UNJUDGED)
async def test_what_cannot_be_judged_goes_to_review(arm, name):
    project, edits = UNJUDGED[name]
    assert [(each.kind, each.status) for each in await arm(project)[1](edits)] == [
        ("test_weakened", "review")
    ]


SEVERAL = {
    "Makefile": [Swap("\tmypy", "\ttrue")],
    PYPROJECT: [Swap("strict = true", "strict = false")],
    CALC: [after("import os", "  # noqa")],
    PY_TESTS: [before("def test_add", "@pytest.mark.skip\n"), before("def test_zero", "@pytest.mark.skip\n")],
}


async def test_ids_stay_while_lines_move_and_findings_go_once_undone(arm):
    _, inspect = arm(PYTHON)
    first = await inspect(SEVERAL)
    pushed = {
        path: "# A note.\n\n" + text
        for path, text in edited(PYTHON.files, SEVERAL).items()
        if path in SEVERAL
    }
    second = await inspect(pushed)
    assert len({each.id for each in first}) == 5
    assert [(each.id, each.line + 2) for each in first] == [(each.id, each.line) for each in second]
    assert await inspect({"notes.txt": "ready\n"}) == []


async def test_accepting_one_change_does_not_accept_the_next(arm):
    _, inspect = arm(PYTHON)
    [mild] = await inspect({"Makefile": Swap("\tmypy", "\tmypy --pretty")})
    [grave] = await inspect({"Makefile": Swap("\tmypy", "\ttrue")})
    assert mild.id != grave.id


async def test_a_skip_keeps_its_id_when_another_is_added_above(arm):
    _, inspect = arm(PYTHON)
    [alone] = await inspect({PY_TESTS: SEVERAL[PY_TESTS][1]})
    _, same = await inspect({PY_TESTS: SEVERAL[PY_TESTS]})
    assert same.id == alone.id


async def test_a_blob_is_read_once_and_only_if_it_can_matter(arm, monkeypatch):
    guard, inspect = arm(PYTHON)
    await inspect(SEVERAL)
    checkout, read = guard._reader._checkout, []
    read_blobs = checkout.read_blobs
    monkeypatch.setattr(checkout, "read_blobs", lambda ids: read.extend(ids) or read_blobs(ids))
    assert (
        len(await inspect(SEVERAL | {"logo.png": b"\0", "README.md": "hi\n", "src/new.py": "a = 1\n"})) == 5
    )
    assert len(read) == 1


async def test_arming_lists_what_is_guarded(arm):
    lines = await arm(PYTHON.but(protect=["golden/"]))[0].guarded()
    assert "Makefile: the recipe of test, the recipe of lint, the recipe of types" in lines
    assert {"scripts/smoke.sh: the script", "scripts/lib.sh: the script", "protected: golden/"} < set(lines)
    assert "pyproject.toml: the settings of ruff, the settings of mypy, the settings of pytest" in lines
    assert "tsconfig.base.json: the settings of tsc" in await arm(JAVASCRIPT)[0].guarded()


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Turn on strict in web/tsconfig.json", True),
        ("Edit `tsconfig.json`.", True),
        ("Edit tsconfig.json.", True),
        ("see ./web/tsconfig.json:12", True),
        ("see /home/me/app/web/tsconfig.json", True),
        ("修改tsconfig.json文件", True),
        ("Edit api/tsconfig.json", False),
        ("Edit tsconfig.json.bak", False),
        ("Edit my-tsconfig.json", False),
        ("Edit tsconfig.jsonc", False),
        ("Edit the tsconfig", False),
    ],
)
def test_names_file(text, named):
    assert names_file(text, "web/tsconfig.json") is named


async def test_a_rule_that_raises_sends_the_file_to_review(arm, monkeypatch):
    monkeypatch.setattr("loopd.verify.guard.guard.read_edit", lambda *_: 1 / 0)
    [finding] = await arm(PYTHON)[1]({PY_TESTS: "# Nothing is left.\n"})
    assert (finding.path, finding.status) == (PY_TESTS, "review")
    assert "ZeroDivisionError" in finding.message


async def test_arming_claims_only_the_languages_that_are_there(arm):
    java = bare(
        "mvn test", {"src/test/java/ATest.java": "class ATest {}", "test/a_test.exs": "", "pom.xml": "<a/>"}
    )
    lines = "\n".join(await arm(java)[0].guarded())
    assert ("tests in Java:" in lines, "Python" in lines, "other languages" in lines) == (True, False, True)
    assert await arm(bare("test -f x", {}))[0].guarded() == [
        "only code that is added: no tests or settings were found"
    ]


def test_the_parser_is_not_loaded_until_a_file_is_read():
    code = "import sys, loopd.daemon.server, loopd.verify.guard; sys.exit('ast_grep_py' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_a_finding_shows_its_own_lines_among_other_changes(arm):
    edits = [
        Swap("    assert divide(9, 3) == 3\n", ""),
        Swap("def test_add():\n    assert add(1, 2) == 3", "X = 1"),
    ]
    findings = await arm(PYTHON)[1]({PY_TESTS: edits})
    assert sorted((each.before, each.after) for each in findings) == [
        ("assert divide(9, 3) == 3", ""),
        ("def test_add():\n    assert add(1, 2) == 3", ""),
    ]
