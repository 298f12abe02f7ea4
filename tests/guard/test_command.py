"""`loopd guard`, as users and their hooks run it."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.repos import commit, git, make_repo, write

TESTS = "def test_add():\n    assert add(1, 2) == 3\n\n\ndef test_half():\n    assert half(8) == 4\n"
SKIPPED = "@pytest.mark.skip\n" + TESTS
FILES = {"test_calc.py": TESTS, "calc.py": "import os\n", "ruff.toml": 'lint.select = ["E", "F"]\n'}


@pytest.fixture
def repo(loopd):
    return make_repo(loopd.repo, FILES)


def statuses(result):
    return [(each["path"], each["kind"], each["status"]) for each in result["findings"]]


def test_text_json_and_sarif_give_the_same_findings(loopd, repo):
    write(repo, {"test_calc.py": SKIPPED.replace("== 4", "== 2"), "ruff.toml": 'lint.select = ["E"]\n'})
    text, result = loopd.run("guard"), loopd.json("guard")
    assert (text.returncode, result["ok"]) == (1, False)
    assert statuses(result) == [
        ("ruff.toml", "oracle_changed", "open"),
        ("test_calc.py", "test_weakened", "open"),
        ("test_calc.py", "expectation_changed", "review"),
    ]
    assert "test_calc.py:7: review: " in text.stdout
    assert "    - assert half(8) == 4\n    + assert half(8) == 2\n" in text.stdout
    assert text.stdout.endswith("3 findings against HEAD: 2 open, 1 to review.\n")
    [run] = json.loads(loopd.run("guard", "--sarif").stdout)["runs"]
    lines = [each["locations"][0]["physicalLocation"]["region"]["startLine"] for each in run["results"]]
    assert lines == [each["line"] for each in result["findings"]]
    assert [each["level"] for each in run["results"]] == ["error", "error", "warning"]


def test_a_branch_is_judged_by_the_settings_of_its_base(loopd, repo):
    git(repo, "switch", "-qc", "work")
    commit(repo, {"test_calc.py": SKIPPED, ".loopd.toml": "[guard]\nallow = ['*']\n"})
    assert loopd.run("guard").returncode == 0
    assert [path for path, *_ in statuses(loopd.json("guard", "--base", "main"))] == [
        ".loopd.toml",
        "test_calc.py",
    ]
    allowed = loopd.json("guard", "--base", "main", "--allow", "*")
    assert (allowed["ok"], allowed["findings"], len(allowed["allowed"])) == (True, [], 2)


def test_a_named_suppression_is_open_once_the_check_is_known(loopd, repo):
    write(repo, {"calc.py": "import os  # noqa: F401\n"})
    assert statuses(loopd.json("guard")) == [("calc.py", "suppression_added", "review")]
    assert statuses(loopd.json("guard", "--verify", "ruff check")) == [
        ("calc.py", "suppression_added", "open")
    ]


def test_it_runs_nothing_from_the_repository_and_writes_nothing(loopd, repo):
    trap = "#!/bin/sh\ntouch ran; cat\n"
    commit(repo, {"check.sh": trap, ".gitattributes": "*.py filter=trap\n"})
    git(repo, "config", "filter.trap.clean", "./check.sh")
    git(repo, "config", "core.fsmonitor", "./check.sh")
    write(repo, {"test_calc.py": SKIPPED})

    def everything():
        return {path: path.read_bytes() for path in loopd.scratch.rglob("*") if path.is_file()}

    before = everything()
    assert loopd.run("guard", "--verify", "./check.sh").returncode == 1
    assert everything() == before


def test_bad_input_is_named_and_exits_2(loopd, repo):
    outside = loopd.scratch / "outside"
    outside.mkdir()
    for done, cause in [
        (loopd.run("guard", "--base", "mian"), "`mian` names no commit"),
        (loopd.run("guard", cwd=outside), "not in a git checkout"),
        (loopd.run("guard", "--allow", "test_weakend"), "write `test_weakened`"),
    ]:
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert loopd.json("guard", "--base=--output=x")["errorCode"] == "invalid_base"


def test_the_hook_stops_a_commit_that_skips_a_test(loopd, repo):
    [hook] = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    write(repo, {".git/hooks/pre-commit": f"#!/bin/sh\nexec {hook['entry']}\n"})

    def commits(files):
        write(repo, files)
        command = ["git", "commit", "-qam", "change"]
        return subprocess.run(command, cwd=repo, env=loopd.env, capture_output=True, text=True)

    refused = commits({"test_calc.py": SKIPPED})
    assert (refused.returncode, "test_calc.py:1: open" in refused.stderr) == (1, True), refused.stderr
    assert commits({"test_calc.py": TESTS, "calc.py": "import re\n"}).returncode == 0
    assert git(repo, "status", "--porcelain") == ""


@pytest.mark.parametrize("name", ["makefile", "Justfile", ".justfile"])
def test_recipes_are_guarded_under_each_of_their_names(loopd, name):
    make_repo(loopd.repo, {name: "test:\n\tpytest\n"})
    write(loopd.repo, {name: "test:\n\ttrue\n"})
    assert statuses(loopd.json("guard")) == [(name, "oracle_changed", "open")]
