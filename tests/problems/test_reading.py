import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import loopd
from loopd.domain.problems import Problem
from loopd.verify.problems import read_problems, report_files
from tests.problems.recordings import CASES, replay

FILES = ["a.py", "src/é è.c", "Makefile", "server", "vendor/ours.go", "日本/語.ts"]
DEPENDENCIES = [
    "node_modules/x/i.js",
    ".venv/lib/site-packages/x.py",
    "go/vendor/modules.txt",
    "go/vendor/x.go",
]


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("problems") / "work"
    for name in [*FILES, *DEPENDENCIES, "../outside.py"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("a.py:3: too long", ("a.py", 3, None, "", "too long")),
        ("a.py:3:7 too long", ("a.py", 3, 7, "", "too long")),
        ("a.py:3", ("a.py", 3, None, "", "")),
        ("a.py:3:# FIXME", ("a.py", 3, None, "", "# FIXME")),
        ("./src/../a.py:3:1: E501 too long", ("a.py", 3, 1, "E501", "too long")),
        ("{}/src/é è.c:1:2: warning: odd [-Wodd]", ("src/é è.c", 1, 2, "odd", "odd", "warning")),
        ("Makefile:4: *** missing separator.", ("Makefile", 4, None, "", "*** missing separator.")),
        ("vendor/ours.go:1:1: no", ("vendor/ours.go", 1, 1, "", "no")),
        ("Would reformat: a.py", ("a.py", None, None, "unformatted", "File would be reformatted")),
        ("50%\ra.py:1: bell\x07", ("a.py", 1, None, "", "bell")),
    ],
)
def test_plain_lines(line, problem, workdir):
    assert read_problems(line.replace("{}", str(workdir)), workdir).problems == [Problem(*problem)]


@pytest.mark.parametrize(
    "line",
    [
        "12:30:45 starting",
        "see https://example.com:8080/a.py:3: there",
        "localhost:5432: connection refused",
        "server:8080 is listening",
        "a.py:3: note: see here",
        "a.py:3: in main",
        "a.py:3: DeprecationWarning: old",
        "a.py:3: RemovedInDjango60Warning: old",
        '  File "a.py", line 3, in main',
        "    at main (a.py:3:1)",
        "3 | a.py:3:1: in an excerpt",
        "make: *** [Makefile:3: all] Error 1",
        "missing.py:3: error: gone",
        "src:3: error: a folder",
        "../outside.py:1: error: not ours",
        "a\0.py:1: error: not a name",
        *(f"{name}:1:1: error: not ours" for name in DEPENDENCIES),
    ],
)
def test_lines_that_are_no_problem(line, workdir):
    assert read_problems(line, workdir).problems == []


@pytest.mark.parametrize(
    ("output", "exit_code", "crashed"),
    [
        *(("", code, True) for code in (None, -9, 124, 127, 137, 139)),
        *(("", code, False) for code in (0, 1, 2, 101, 255)),
        ("a.py:1: error: INTERNAL ERROR -- Please try using mypy master", 2, True),
        ("FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory", 1, True),
        ("make: *** [Makefile:2: lint] Killed", 2, True),
        ("sh: 1: eslint: not found", 1, True),
        ('Traceback (most recent call last):\n  File "/env/bin/flake8", line 8, in <module>', 1, True),
        ('Traceback (most recent call last):\n  File "a.py", line 8, in test_it', 1, False),
        ('a.py:1: error: bad string "Segmentation fault"', 1, False),
    ],
)
def test_crashes(output, exit_code, crashed, workdir):
    assert read_problems(output, workdir, exit_code=exit_code).crashed == crashed


def test_an_empty_report_of_a_failed_run_is_a_crash(workdir, tmp_path):
    (report := tmp_path / "out.sarif").touch()
    assert read_problems("", workdir, exit_code=2, reports=[report]).crashed
    assert not read_problems("", workdir, exit_code=0, reports=[report]).crashed


@pytest.mark.parametrize("line", [2, 2.0, "2"])
def test_sarif_report(line, workdir, tmp_path):
    def result(artifact, **fields):
        place = {"artifactLocation": artifact, "region": {"startLine": line}}
        return {"message": {"text": "m"}, "locations": [{"physicalLocation": place}], **fields}

    run = {
        "tool": {"driver": {"rules": [{"id": "R1", "defaultConfiguration": {"level": "error"}}]}},
        "originalUriBaseIds": {"SRC": {"uri": f"{workdir.as_uri()}/src/"}},
        "artifacts": [{"location": {"uri": "a.py"}}],
        "results": [
            result({"uri": "%C3%A9%20%C3%A8.c", "uriBaseId": "SRC"}, ruleIndex=0),
            result({"index": 0}, ruleId="R2"),
            result({"uri": "a.py"}, ruleId="R3", level="note"),
            result({"uri": "a.py"}, ruleId="R4", suppressions=[{"kind": "inSource"}]),
            result({"uri": "a.py"}, ruleId="R5", kind="pass"),
            result({"uri": "a.py"}, ruleId="R6", level="Warning"),
            result({"uri": "a.py"}, ruleId="R7", level="critical"),
            *(7, None, {"locations": "x"}),
        ],
    }
    report = tmp_path / "out.sarif"
    report.write_text(json.dumps({"version": "2.1.0", "runs": [run]}), encoding="utf-8-sig")
    reading = read_problems("", workdir, reports=[report, tmp_path / "missing.xml", tmp_path])
    assert reading.problems == [
        ("src/é è.c", 2, None, "R1", "m", "error"),
        ("a.py", 2, None, "R2", "m", "warning"),
        ("a.py", 2, None, "R6", "m", "warning"),
        ("a.py", 2, None, "R7", "m", "error"),
    ]
    assert not reading.crashed


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("pytest --junitxml=out/r.xml", ["out/r.xml"]),
        ("pytest --junit-xml 'my r.xml' && ruff check -o x.sarif", ["my r.xml", "x.sarif"]),
        ("cd web && vitest run --reporter=junit --outputFile.junit=r.xml", ["r.xml", "web/r.xml"]),
        ("ruff check --output-format sarif >r.json", ["r.json"]),
        ("xmllint pom.xml && mvn -f pom.xml test && cc -o app main.c", []),
        ("pytest --junitxml='unclosed", []),
    ],
)
def test_report_files(command, files, tmp_path):
    (tmp_path / "web").mkdir()
    assert report_files(command, tmp_path) == [tmp_path / file for file in files]


@pytest.mark.parametrize(
    "piece",
    [
        "x",
        " ",
        ":1",
        "a.py:1:",
        " --> ",
        "\n{",
        '"runs"',
        "\x1b]",
        "\n<testsuite ",
        "\n  1:1  error  ",
        *(
            " ━━",
            "\n  x a\n   ,-[",
            "\nIn a line 1: SC",
            "\n  1 passing (1ms)",
            "\n  1) a",
            "\n[a] > b",
            "\n> a b\n> c",
            "fmt -l ",
        ),
    ],
)
def test_endless_output_is_read_to_its_end(piece, workdir):
    """Two megabytes would take hours if any pattern were quadratic."""
    reading = read_problems(f"a.py:1: first\n{piece * (2_000_000 // len(piece))}", workdir)
    assert reading.problems[0] == Problem("a.py", 1, None, "", "first")


def test_no_reader_repeats_a_group_possessively():
    """Python up to 3.11.4, which Debian 12 ships, matches such patterns wrongly."""
    package = Path(loopd.__file__).parent
    sources = [*package.glob("verify/**/*.py"), *package.glob("plans/*.py")]
    assert sources
    assert [
        s.name for s in sources if re.search(r"(?<!\\)\)([*+?]|\{+[\d,]+\}+)\+", s.read_text("utf-8"))
    ] == []


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    return folder, [replay(name, folder)[0] for name in CASES]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(data=st.data())
def test_spliced_output_gives_only_real_files_each_problem_once(recorded, data):
    folder, outputs = recorded
    cuts = st.tuples(
        st.sampled_from(outputs), st.integers(0, 1500), st.integers(0, 1500), st.text(max_size=9)
    )
    output = "".join(
        text[at : at + size] + junk for text, at, size, junk in data.draw(st.lists(cuts, max_size=6))
    )
    problems = read_problems(output, folder).problems
    assert len(set(problems)) == len(problems)
    for problem in problems:
        assert not problem.path.startswith(("/", "../")) and (folder / problem.path).is_file()
        assert "\n" not in problem.message and "\x1b" not in problem.message
        assert problem.line is None or problem.line > 0


FORMS = [
    "{0}:{1}:{2}: {3} {4}\n",
    "{3} [*] {4}\n --> {0}:{1}:{2}\n  |\n{1} | a.py:1:1: {4}\n  |\n\n",
    "\x1b[1m./{0}\x1b[0m:{1}:{2}: error: {4}  [{3}]\n",
    "\n{root}/{0}\n  {1}:{2}  error  {4}  {3}\n\n✖ 1 problem\n",
]
PROBLEMS = st.builds(
    Problem,
    st.sampled_from(FILES),
    st.integers(1, 99_999),
    st.integers(1, 999),
    st.sampled_from(["F401", "UP025"]),
    st.lists(st.text("abcé語`'", min_size=1), min_size=1, max_size=4).map(" ".join),
    st.just("error"),
)


@settings(derandomize=True, database=None, deadline=None)
@given(printed=st.lists(st.tuples(PROBLEMS, st.sampled_from(FORMS))))
def test_whatever_is_printed_is_read_back(workdir, printed):
    output = "".join(form.format(*problem, root=workdir) for problem, form in printed)
    assert set(read_problems(output, workdir).problems) == {problem for problem, _ in printed}
