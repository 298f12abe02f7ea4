"""From a command's record to a running child, or to a refusal that says what is wrong."""

import errno
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from loopd.client.places import SERVER_VARIABLE, TOKEN_VARIABLE
from loopd.domain.commands import Command
from loopd.domain.errors import Refusal
from loopd.domain.text import one_line
from loopd.processes.devices import Pipes, Pty, pty_available
from loopd.processes.sandbox.confinement import Confinement
from loopd.processes.tree import ProcessTree

SHELL = "/bin/sh"
# These describe the caller's run, or the terminal that the caller happens to sit in.
_NOT_INHERITED = frozenset({TOKEN_VARIABLE, SERVER_VARIABLE, "COLUMNS", "LINES", "TERM", "TERMCAP"})
_LITERAL_PARTS = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\$`])*+"|("(?:\\.|[^"\\])*+")""", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?\[\n]|(^|\s)[~#]|^\s*(\w+=|(cd|exec|export|exit|\.|!)\s)")
_EXEC_HINTS = {
    errno.ENOENT: "the interpreter on its first line is missing",
    errno.ENOEXEC: "it is not a program; a script needs a #! line",
}


def split_line(line: str) -> tuple[str, list[str], bool]:
    """The command, its arguments, and whether it needs a shell."""
    if _SHELL_SYNTAX.search(_LITERAL_PARTS.sub(lambda part: "$" if part[1] else "-", line)):
        return line.strip(), [], True
    try:
        command, *args = shlex.split(line)
    except ValueError as error:
        raise Refusal(
            "invalid_arguments", f"The command line can't be split: {str(error).lower()}."
        ) from None
    return command, args, False


def working_folder(base: Path, cwd: str | None) -> Path:
    folder = Path(os.path.abspath(base / os.path.expanduser(cwd or ".")))
    if not os.path.isdir(folder) or not os.access(folder, os.X_OK):
        raise Refusal(
            "invalid_cwd", f"{one_line(str(folder))} is not a folder that can be entered. Check `cwd`."
        )
    return folder


def environment(command: Command, inherited: Mapping[str, str], extra: Mapping[str, str]) -> dict[str, str]:
    env = {name: value for name, value in inherited.items() if name not in _NOT_INHERITED}
    env |= {"TERM": "xterm-256color" if command.pty else "dumb", "PWD": command.cwd, **extra}
    env.pop(TOKEN_VARIABLE, None)
    return env


def argv_of(command: Command, env: Mapping[str, str]) -> list[str]:
    if not command.shell:
        return [command.command, *command.args]
    # Shell text stays as it is, but a program's path may have a space in it.
    first = shlex.quote(command.command) if _find(command.command, command.cwd, env) else command.command
    return [SHELL, "-c", " ".join([first, *map(shlex.quote, command.args)])]


def find_program(name: str, cwd: str, env: Mapping[str, str]) -> str:
    if program := _find(name, cwd, env):
        return program
    if os.sep in name and os.path.exists(os.path.join(cwd, name)):
        fault = "is not an executable file. Use `chmod +x`, or name its interpreter"
    elif len(name.split()) > 1:
        fault = "was not found. Give its arguments separately, or ask for a shell"
    else:
        fault = "was not found. Check its name" + ("" if os.sep in name else ", or add its folder to PATH")
    raise Refusal("missing_program", f"The program `{one_line(name, 80)}` {fault}.")


def check(command: Command, inherited: Mapping[str, str]) -> None:
    working_folder(Path(command.cwd), None)
    find_program(argv_of(command, inherited)[0], command.cwd, inherited)


def open_device(
    command: Command,
    inherited: Mapping[str, str],
    extra: Mapping[str, str],
    tree: ProcessTree,
    confinement: Confinement | None,
) -> Pty | Pipes:
    env = environment(command, inherited, extra)
    argv, cwd = argv_of(command, env), Path(command.cwd)
    program = find_program(argv[0], command.cwd, env)
    if confinement:
        if not confinement.shows(cwd):
            raise Refusal("invalid_cwd", f"The sandbox hides {one_line(command.cwd)}. Check `cwd`.")
        prefix, env = confinement.wrap(environment(command, inherited, {}), extra, interactive=command.pty)
        program, argv = prefix[0], [*prefix, *argv]
    env = tree.environment(env)
    try:
        if command.pty:
            return Pty(program, argv, cwd, env, command.cols, command.rows)
        return Pipes(program, argv, cwd, env)
    except OSError as error:
        reason = _EXEC_HINTS.get(error.errno or 0) or (error.strerror or str(error)).lower()
        raise Refusal("spawn_failed", f"`{one_line(argv[0], 80)}` could not be started: {reason}.") from None


def with_fallback(command: Command) -> Command:
    return command.model_copy(update={"pty": command.pty and pty_available()})


def _find(name: str, cwd: str, env: Mapping[str, str]) -> str | None:
    path = os.pathsep.join(os.path.join(cwd, folder) for folder in os.get_exec_path(env))
    return shutil.which(os.path.join(cwd, name) if os.sep in name else name, path=path)
