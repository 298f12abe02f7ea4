import pytest

from loopd.engine.commands.launch import split_line


@pytest.fixture(scope="module")
def programs(shared):
    files = {
        "plain.txt": ("echo hi\n", 0o644),
        "no-shebang": ("echo hi\n", 0o755),
        "bad-shebang": ("#!/no/such/interpreter\n", 0o755),
        "a folder/my tool": ('#!/bin/sh\necho "tool <$1>"\n', 0o755),
    }
    for name, (text, mode) in files.items():
        (shared.repo / name).parent.mkdir(exist_ok=True)
        (shared.repo / name).write_text(text)
        (shared.repo / name).chmod(mode)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ({"command": "no-such-program"}, "missing_program", "PATH"),
        ({"command": "echo hi"}, "missing_program", "shell"),
        ({"command": "x" * 5000}, "missing_program", "not found"),
        ({"command": "./plain.txt"}, "missing_program", "chmod"),
        ({"command": "./a folder"}, "missing_program", "not an executable file"),
        ({"command": "./no-shebang"}, "spawn_failed", "#!"),
        ({"command": "./no-shebang", "pty": False}, "spawn_failed", "#!"),
        ({"command": "./bad-shebang"}, "spawn_failed", "interpreter"),
        ({"args": ["x" * 3_000_000]}, "spawn_failed", "too long"),
        ({"command": " "}, "invalid_arguments", "empty"),
        ({"args": ["a\0b"]}, "invalid_arguments", "NUL"),
        ({"env": {"A=B": "c"}}, "invalid_arguments", "`=`"),
        ({"cwd": "nowhere"}, "invalid_cwd", "nowhere"),
        ({"cwd": "plain.txt"}, "invalid_cwd", "plain.txt"),
        ({"cols": 0}, "invalid_arguments", "cols"),
        ({"rows": 70_000}, "invalid_arguments", "rows"),
        ({"timeout_seconds": 0}, "invalid_arguments", "timeout_seconds"),
        ({"timeout_seconds": 1.5}, "invalid_arguments", "timeout_seconds"),
        ({"watch_filter": "("}, "invalid_pattern", "missing )"),
        ({"watch_until": "(?=x)"}, "invalid_pattern", "lookaround"),
        ({"watch_until": "x", "watch_until_action": "pause"}, "invalid_arguments", "keep"),
    ],
)
def test_a_bad_start_is_explained_and_leaves_nothing(shared, programs, arguments, code, words):
    before = shared.ok("loopd_command_list")["commands"]
    result = shared.call("loopd_command_start", **{"command": "cat"} | arguments)
    assert (result["ok"], result["errorCode"]) == (False, code)
    assert words in result["message"] and "\n" not in result["message"]
    assert shared.ok("loopd_command_list")["commands"] == before


@pytest.mark.parametrize(
    ("argv", "options", "expected"),
    [
        (["echo", "a  b", "$HOME", ""], {}, "a  b $HOME "),
        (["echo", "a  b", "$HOME; it's"], {"shell": True}, "a  b $HOME; it's"),
        (["echo $((1 + 1)) | tr 2 3"], {"shell": True}, "3"),
        (["./a folder/my tool", "x y"], {"shell": True}, "tool <x y>"),
        (["./my tool"], {"cwd": "a folder"}, "tool <>"),
        (["my tool"], {"env": {"PATH": "a folder"}}, "tool <>"),
        (["sh", "-c", 'basename "$(pwd)"; : </dev/tty'], {"cwd": "a folder"}, "a folder"),
        (["stty", "size"], {"cols": 132, "rows": 43}, "43 132"),
        (["sh", "-c", "yes | head -1"], {}, "y"),
        (["sh", "-c", "echo $TERM $A"], {"env": {"A": "é"}}, "xterm-256color é"),
        (["sh", "-c", "test -t 1 || echo $TERM"], {"pty": False}, "dumb"),
    ],
)
def test_how_a_command_is_run(run, programs, argv, options, expected):
    command = run(*argv, **options)
    assert command.ended()["exitCode"] == 0
    assert command.output().rstrip("\r\n") == expected


def test_a_command_inherits_no_descriptor(run):
    run("cat")
    probe = run("python", "-c", "import psutil; print(psutil.Process().num_fds())")
    probe.ended()
    assert int(probe.output()) <= 4  # psutil opens one to count the others


@pytest.mark.parametrize(
    ("line", "argv"),
    [
        ('bash -c "echo hi"', ["bash", "-c", "echo hi"]),
        ("grep 'a|$b' my\\ file \"x;\\$y\"", ["grep", "a|$b", "my file", "x;\\$y"]),
        ("  make  A=1 ", ["make", "A=1"]),
        ("npm test | tee log", None),
        ("PORT=1 npm start", None),
        ("cd web && npm start", None),
        ("ls *.py", None),
        ("ls ~/x", None),
        ("echo \"it's $HOME\" 'x'", None),
    ],
)
def test_a_line_is_split_unless_it_needs_a_shell(line, argv):
    assert split_line(line) == ((argv[0], argv[1:], False) if argv else (line, [], True))


def test_an_editor_starts_a_command_from_one_line(shared):
    command = shared.ok("loopd_command_new", command_line='bash -c "echo hi"')["command"]
    assert (command["title"], command["args"]) == ('bash -c "echo hi"', ["-c", "echo hi"])
    assert shared.ok("loopd_command_open", command_id=command["id"])["command"]["id"] == command["id"]
    shared.ok("loopd_command_terminate", command_id=command["id"], remove=True)
    for line in ('echo "hi', '""'):
        assert shared.call("loopd_command_new", command_line=line)["errorCode"] == "invalid_arguments"
