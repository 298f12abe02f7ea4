"""Programs that run commands written in a file, such as package scripts, tox and Rake."""

import posixpath
import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from loopd.verify.guard import shell
from loopd.verify.guard.make import follow_make
from loopd.verify.guard.policy import Globs
from loopd.verify.guard.settings import within
from loopd.verify.guard.shell import Command
from loopd.verify.guard.trail import Part, Trail
from loopd.verify.guard.tree import is_under, join, upwards
from loopd.verify.guard.workspaces import composer, named_command, nx

_PACKAGE_FOLDER_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
_WORKSPACE_OPTIONS = ("-w", "--workspace", "--filter", "-F")
_EVERY_WORKSPACE = {"--workspaces", "-ws", "-r", "--recursive", "workspaces", "workspace", "turbo", "lerna"}
# The tables in pyproject.toml where each program keeps its named commands.
_PYTHON_TASKS = {
    "poe": "tool.poe.tasks",
    "pdm": "tool.pdm.scripts",
    "hatch": "tool.hatch.envs.*.scripts",
    "rye": "tool.rye.scripts",
    "task": "tool.taskipy.tasks",
}


def _package_script(trail: Trail, command: Command) -> None:
    program, *arguments = command.words
    folder = join(command.folder, "/".join(shell.option_values(arguments, _PACKAGE_FOLDER_OPTIONS)))
    names = shell.operands(
        arguments, (*_PACKAGE_FOLDER_OPTIONS, *_WORKSPACE_OPTIONS, "--loglevel", "--reporter")
    )
    names = names[2:] if names[:1] == ["workspace"] else names
    names = [name for name in names if name not in ("run", "run-script", "workspaces", "foreach")]
    if program in ("npm", "pnpm", "yarn", "bun"):
        names, rest = ["test" if name in ("t", "tst") else name for name in names[:1]], names[1:]
    else:
        rest = []
    nearest = [path for each in upwards(folder) if (path := join(each, "package.json")) in trail.tree][:1]
    if _EVERY_WORKSPACE & set(command.words) or shell.option_values(arguments, _WORKSPACE_OPTIONS):
        members = (path for path in trail.tree.base.blobs if path.endswith("/package.json"))
        nearest += [path for path in members if is_under(path, folder)]
    is_filtered = "workspace" in arguments or shell.option_values(arguments, _WORKSPACE_OPTIONS)
    for path in nearest:
        scripts = [key[1] for key in trail.settings(path) if len(key) == 2 and key[0] == "scripts"]
        matched = [script for script in scripts if any(fnmatchcase(script, name) for name in names)]
        if matched and path != nearest[0] and not is_filtered:
            _workspace(trail, posixpath.dirname(nearest[0]), path)
        for script in matched:
            named_command(trail, path, ("scripts", script), tuple(rest))
            for hook in {f"pre{script}", f"post{script}"} & set(scripts):
                named_command(trail, path, ("scripts", hook), overrides=True)
        if names and not matched and program in ("pnpm", "yarn", "bun"):
            trail.pending.append(
                Command(arguments[arguments.index(names[0]) :] if names[0] in arguments else [], folder)
            )


def _workspace(trail: Trail, folder: str, member: str) -> None:
    """Notes the list that makes the package a workspace, since taking it off that list skips its scripts."""
    package, yaml = join(folder, "package.json"), join(folder, "pnpm-workspace.yaml")
    settings = trail.settings(package)
    lists = {
        package: [*settings.get(("workspaces",), ()), *settings.get(("workspaces", "packages"), ())],
        yaml: re.findall(r"[!\w.*/@-]+", re.sub(r"#.*", "", trail.tree.text(yaml) or "")),
    }
    for path, entries in lists.items():
        globs = (re.sub(r"^!?", r"\g<0>/", f"{entry.rstrip('/')}/package.json") for entry in entries)
        if member in Globs(globs, folder):
            label = f"the workspace {posixpath.dirname(member)}"
            trail.parts["workspace", member] = Part(path, label, (), role="prerequisites")


def _node_script(trail: Trail, command: Command) -> None:
    for name in shell.option_values(command.words[1:3], ("--run",)):
        _package_script(trail, command._replace(words=["npm", name]))


def _deno_task(trail: Trail, command: Command) -> None:
    names = shell.operands(command.words[1:])
    for path in (join(command.folder, name) for name in ("deno.json", "deno.jsonc")):
        for key in trail.settings(path):
            if names[:1] == ["task"] and key[:2] == ("tasks", *names[1:2]) and key[-1] != "description":
                named_command(trail, path, key)


def _concurrently(trail: Trail, command: Command) -> None:
    for text in shell.operands(command.words[1:]):
        trail.run(re.sub(r"^(npm|pnpm|yarn):", r"run-s ", text), command.folder)


def _python_task(trail: Trail, command: Command) -> None:
    program, *arguments = command.words
    path = join(command.folder, "pyproject.toml")
    for name in [word.rpartition(":")[2] for word in shell.operands(arguments) if word != "run"][:1]:
        for key, values in trail.settings(path).items():
            if within(key, (f"{_PYTHON_TASKS[program]}.{name}",)) and key[-1] != "help":
                named_command(trail, path, key)
                trail.pending += [Command([program, value], command.folder) for value in values]
    if program == "task":
        _yaml_commands(trail, command.folder, ("Taskfile.yml", "Taskfile.yaml"), r"(?:-|cmd:)")


def _tox(trail: Trail, command: Command) -> None:
    for name in ("tox.ini", "tox.toml", "setup.cfg", "pyproject.toml"):
        for key, values in trail.settings(join(command.folder, name)).items():
            if key[-1:] and key[-1].startswith("commands"):
                for value in values:
                    text = re.sub(r'[\[\]",]', "", value.replace("{envpython}", "python"))
                    trail.run(re.sub(r"\{toxinidir\}/|\{[^{}]*\}|^- |^[\w!-]+: ", "", text), command.folder)


def _rake(trail: Trail, command: Command) -> None:
    """Its tasks are guarded as settings. This finds the tools that they run."""
    text = trail.tree.text(join(command.folder, "Rakefile")) or ""
    tools = [name.lower() for name in ("RSpec", "RuboCop") if f"{name}::" in text]
    for line in (*tools, *re.findall(r"""\b(?:sh|system)[ (]+["']([^"'\n]+)""", text)):
        trail.run(line, command.folder)


def _pre_commit(trail: Trail, command: Command) -> None:
    _yaml_commands(trail, "", (".pre-commit-config.yaml",), r"(?:- )?(?:id|entry):")


def _yaml_commands(trail: Trail, folder: str, names: tuple[str, ...], lead: str) -> None:
    for name in names:
        for text in re.findall(rf"(?m)^[ \t]*{lead} +(.+)", trail.tree.text(join(folder, name)) or ""):
            trail.run(re.sub(r"^ruff-", "ruff ", text.strip("\"'")), folder)


BY_PROGRAM: dict[str, Callable[[Trail, Command], None]] = {
    **dict.fromkeys(("make", "gmake", "just"), follow_make),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun", "turbo", "lerna"), _package_script),
    **dict.fromkeys(("npm-run-all", "run-s", "run-p"), _package_script),
    **dict.fromkeys(_PYTHON_TASKS, _python_task),
    **dict.fromkeys(("pre-commit", "prek"), _pre_commit),
    "concurrently": _concurrently,
    "composer": composer,
    "deno": _deno_task,
    "nx": nx,
    "rake": _rake,
    "node": _node_script,
    "tox": _tox,
}
