"""Two packages have a file of the same name, and a problem must land in the right one or in none."""

import subprocess

import pytest

from loopd.verify.problems import announcing_folders, read_problems, report_files

CHECK = "grep -Hn BAD src/index.ts && exit 1\nexit 0\n"


@pytest.fixture(params=[".", "api", "my web"])
def broken(request, tmp_path):
    """The one folder whose check fails."""
    for name in (".", "api", "my web"):
        (tmp_path / name / "src").mkdir(parents=True)
        (tmp_path / name / "src/index.ts").write_text("BAD" if name == request.param else "good")
        (tmp_path / name / "check").write_text(CHECK)
        (tmp_path / name / "Makefile").write_text("all:\n\tsh check\n")
    return request.param


def run(command, folder):
    done = subprocess.run(["sh", "-c", f"exec 2>&1\n{command}"], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout


def blamed(command, folder):
    exit_code, output = run(announcing_folders(command, folder), folder)
    return [
        problem.path
        for problem in read_problems(output, folder, exit_code=exit_code, command=command).problems
    ]


@pytest.mark.parametrize(
    "command",
    [
        "sh check && cd api && sh check && cd '../my web' && sh check",
        "(cd api && sh check) && (cd my\\ web; sh check) && sh check",
        'set -e\ncd api\nsh check 2>&1\ncd ..\nsh check\ncd "my web" || exit\nsh check',
        "make -s -C api && \\\n  make -s --directory='my web' &&\n  make -s",
        "make -Capi; make -C 'my web'; make",
        "sh -c 'cd api && sh check' && sh check && env -C 'my web' sh check",
    ],
)
def test_each_step_is_followed(command, broken, tmp_path):
    assert blamed(command, tmp_path) == [f"{broken}/src/index.ts".removeprefix("./")]


@pytest.mark.parametrize(
    "command",
    [
        'for name in . api "my web"; do (cd "$name" && sh check) || exit; done',
        "(sh check && cd api && sh check && cd '../my web' && sh check) | cat",
        "sh check & (cd api && sh check) & (cd 'my web' && sh check) & wait",
    ],
)
def test_a_path_that_fits_two_folders_is_no_problem(command, broken, tmp_path):
    assert "src/index.ts:1:BAD" in run(command, tmp_path)[1]
    assert blamed(command, tmp_path) == []


def test_a_path_that_fits_one_of_the_folders_needs_no_announcement(broken, tmp_path):
    (tmp_path / "api/only.ts").touch()
    reading = read_problems("only.ts:1: no", tmp_path, command="check && cd api && check")
    assert [problem.path for problem in reading.problems] == ["api/only.ts"]


@pytest.mark.parametrize(
    "command",
    [
        "sh check || cd api && sh check; make -s -C api",
        "! sh check && cd api && ! sh check",
        "set -e; sh check; (cd api; sh check; echo on); echo end",
        "sh check; status=$?; cd api; sh check && exit $status",
        "sh check; cd api; printf '%s;\\n' 'a && b' \"c ; d\" | cat",
        'sh check; test -z "$(cd api && sh check)"',
        "sh check # ; cd api && sh check",
        "cat <<END\ncd api\nsh check\nEND",
        "sh check; { cd api; sh check; } | wc -l",
    ],
)
def test_announcing_changes_nothing_else(command, broken, tmp_path):
    def result(command):
        exit_code, output = run(command, tmp_path)
        return exit_code, [line for line in output.split("\n") if line and not line.startswith("loopd: ")]

    assert result(announcing_folders(command, tmp_path)) == result(command)


@pytest.mark.parametrize("command", ["sh check && make", "cd api && sh check && make", "make -C api"])
def test_a_command_that_stays_in_one_folder_is_run_as_given(command, broken, tmp_path):
    assert announcing_folders(command, tmp_path) == command


@pytest.mark.parametrize("line", ["[db] src/index.ts:1: connected", "api: src/index.ts:1: connected"])
def test_a_programs_own_label_is_not_a_runners(line, broken, tmp_path):
    assert read_problems(line, tmp_path).problems == []


@pytest.mark.parametrize(
    ("output", "exit_code", "paths"),
    [
        (
            "Fix these:\nsrc/index.ts\napi/check\nmake: *** [Makefile:2: all] Error 1",
            2,
            ["src/index.ts", "api/check"],
        ),
        ("src/index.ts", 0, []),
        ("src/index.ts\nThe server did not start", 1, []),
    ],
)
def test_a_failure_that_only_lists_files(output, exit_code, paths, broken, tmp_path):
    assert [
        problem.path for problem in read_problems(output, tmp_path, exit_code=exit_code).problems
    ] == paths


@pytest.mark.parametrize(
    "command",
    [
        "sh report -o r.xml; (cd api && sh report -o r.xml); (cd 'my web' && sh report -o r.xml)",
        "sh report -o r.xml; env -C api sh report -o r.xml; env -C 'my web' sh report -o r.xml",
    ],
)
def test_a_report_is_found_in_the_folder_where_it_was_written(command, broken, tmp_path):
    failure = '<testsuite><testcase name="a" file="src/index.ts"><failure/></testcase></testsuite>'
    for name in (".", "api", "my web"):
        (tmp_path / name / "report").write_text(f"sh check >/dev/null || echo '{failure}' >$2")
    run(command, tmp_path)
    reading = read_problems("", tmp_path, reports=report_files(command, tmp_path), command=command)
    assert [problem.path for problem in reading.problems] == [f"{broken}/src/index.ts".removeprefix("./")]
