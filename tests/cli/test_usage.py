"""Help pages and usage errors. They need no server, so they run in this process."""

import json
import re
import shlex

import pytest
import typer

from loopd.cli.app import app, run_app
from loopd.discovery import import_all
from tests.support.programs import ROOT

import_all("loopd.cli.commands")
LOOPD = typer.main.get_command(app)


def commands(command=LOOPD, path=()):
    yield path, command
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, (*path, name))


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("LOOPD_HOME", str(tmp_path))

    def run(line):
        code = run_app(shlex.split(line))
        return code, *capsys.readouterr()

    yield run
    assert not list(tmp_path.iterdir()), "a server was started"


def test_every_help_page_fits_80_columns_and_explains_each_parameter(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for path, command in commands():
        name = " ".join(["loopd", *path])
        page = command.get_help(command.context_class(command, info_name=name))
        assert page.startswith(f"Usage: {name} ") and command.help, name
        assert max(map(len, page.splitlines())) <= 80, name
        assert not re.search(r"\bNone\b|<\w+>", page), page
        for parameter in (each for each in command.params if not each.hidden):
            shown = parameter.opts if parameter.param_type_name == "option" else [parameter.metavar]
            assert parameter.help and all(word in page for word in shown), (name, shown)
        for subcommand in getattr(command, "commands", ()):
            assert f"\n  {subcommand} " in page, (name, subcommand)


@pytest.mark.parametrize(
    ("line", "usage"),
    [
        ("", "loopd COMMAND ..."),
        ("help", "loopd COMMAND ..."),
        ("help run", "loopd run GOAL --verify CMD [OPTIONS]"),
        ("help cmd start make", "loopd cmd start [OPTIONS] PROGRAM..."),
        ("goal follow -h", "loopd goal follow [GOAL] [OPTIONS]"),
    ],
)
def test_ways_to_ask_for_help(cli, line, usage):
    code, out, _ = cli(line)
    assert (code, out.splitlines()[0]) == (0, f"Usage: {usage}")


def test_call_has_short_help_too(loopd):
    assert loopd.run("call", "-h").stdout.startswith("Usage: loopd call ")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("run", "Missing argument 'GOAL'. Usage: `loopd run GOAL --verify CMD [OPTIONS]`\n"),
        ("run fix the lint --verify true", "(the lint). See `loopd run --help`."),
        (
            "run x --verify true --isolat",
            "--isolate). See `loopd run --help`.\n",
        ),
        ("run x --verify true --cost-budget $2", "'--cost-budget': Input should be a valid number"),
        ("run x --verify true --time-budget 1h30", "such as 90m, 8h or 1h30m."),
        ("rnu", "Did you mean 'run'? See `loopd --help`.\n"),
        ("setup claud", "'claud' is not one of"),
        ("logs --task t1 --verify", "Give --task or --verify, not both."),
        ("task", "\n  retry "),
    ],
)
def test_a_mistake_is_named_with_the_way_out(cli, line, said):
    code, out, err = cli(line)
    assert (code, out) == (2, "")
    assert said in err


def test_a_program_gets_the_mistake_without_the_usage(cli):
    code, out, _ = cli("run x --json")
    refusal = {"ok": False, "errorCode": "invalid_arguments", "message": "Missing option '--verify'."}
    assert (code, json.loads(out)) == (2, refusal)


@pytest.mark.parametrize(("text", "seconds"), [("45", 45), ("1.5m", 90), ("8 h", 28800), ("1h30m", 5400)])
def test_times(text, seconds):
    parsed = LOOPD.commands["resume"].make_context("resume", ["--time-budget", text])
    assert parsed.params["time_budget"] == seconds


def test_the_manual_and_the_examples_name_only_real_commands_and_options():
    pages = [path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]]
    text = "\n".join([*pages, *(command.epilog or "" for _, command in commands())])
    text = text.replace("\\\n", "")
    lines = [one or other for one, other in re.findall(r"(?m)`loopd ([^`\n]+)`|^loopd (.+)", text)]
    assert len(lines) > 50
    for line in lines:
        command, words = LOOPD, shlex.split(line, comments=True)
        while words and hasattr(command, "commands") and not words[0].startswith("-"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        options = {name for each in command.params for name in [*each.opts, *each.secondary_opts]}
        named = {word.strip("[]") for word in words if re.match(r"\[?--?[a-z]", word)}
        assert named <= options | {"--help"}, line
