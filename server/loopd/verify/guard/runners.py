"""Programs that run commands written in a file: make, just, package scripts, tox."""

import posixpath
import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from loopd.verify.guard import shell
from loopd.verify.guard.policy import Globs
from loopd.verify.guard.recipes import Line, Recipes
from loopd.verify.guard.settings import within
from loopd.verify.guard.shell import Command
from loopd.verify.guard.trail import Part, Role, Trail
from loopd.verify.guard.tree import is_under, join, upwards
from loopd.verify.guard.workspaces import composer, named_command, nx

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_JUSTFILES = ("justfile", "Justfile", ".justfile")
_MAKE_FILE_OPTIONS = ("-f", "--file", "--makefile", "--justfile")
_MAKE_FOLDER_OPTIONS = ("-C", "--directory")
_STEERS_MAKE = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", "GNUMAKEFLAGS", ".RECIPEPREFIX")
_STEERS_TOOLS = re.compile(r"\w*(?:PATH|OPTS|OPTIONS|FLAGS)|(?:PYTEST|RUFF|MYPY|JEST|CARGO|SKIP)\w*|CI")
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


def _with_braces(text: str) -> str:
    """To make, `$(A)` is `${A}`; to a shell it would be a command."""
    return re.sub(r"\$\(([\w.-]+)\)", r"${\1}", text).replace("$(", "${")


def _part(
    label: str,
    lines: list[Line],
    role: Role = "commands",
    *,
    overrides: bool = False,
    lists_files: bool = False,
) -> Part:
    words = [
        (word, line.number)
        for line in lines
        for word, _ in shell.located_words(f"{line.condition} {_with_braces(line.text.lstrip('@'))}")
    ]
    return Part(lines[-1].path, label, tuple(words), overrides, lists_files, lines[-1].number, role)


def _split_option(word: str) -> list[str]:
    """`-sCapi` is `-C api`, with a flag that doesn't matter here."""
    match = re.fullmatch(r"-[BeiknrRsSw]*([Cf])(.*)", word)
    return [f"-{match[1]}", *filter(None, [match[2]])] if match else [word]


def _make(trail: Trail, command: Command) -> None:
    program, *arguments = command.words
    just = program == "just"
    arguments = [part for word in arguments for part in _split_option(word)]
    folder = join(command.folder, "/".join(shell.option_values(arguments, _MAKE_FOLDER_OPTIONS)))
    names = shell.option_values(arguments, _MAKE_FILE_OPTIONS) or (_JUSTFILES if just else _MAKEFILES)
    candidates = [join(each, name) for each in (upwards(folder) if just else [folder]) for name in names]
    path = next((each for each in candidates if each in trail.tree), None)
    if path is None:
        return
    folder = posixpath.dirname(path) if just else folder
    book = Recipes(trail.tree, path, folder, just)
    operands = shell.operands(arguments, _MAKE_FILE_OPTIONS + _MAKE_FOLDER_OPTIONS)
    book.values.update(word.partition("=")[::2] for word in operands if "=" in word)
    targets = [word for word in operands if "=" not in word and not word.isdigit()]
    if not targets:
        targets = book.default_targets()
        if lines := [
            book.prerequisites[name][0]._replace(text=name)
            for name in targets
            if book.rules_for(name) == [name]
        ]:
            trail.parts[program, folder, "default"] = _part("the default target", lines)
    used = _follow_targets(trail, book, (program, folder), targets)
    for name in [*book.variables_in(used), *_STEERS_MAKE, *filter(_STEERS_TOOLS.fullmatch, book.exported)]:
        if lines := book.definitions.get(name, []):
            lists_files = not re.search(r"(?i)skip|ignor|exclu|omit|flags|opts|xfail", name)
            trail.parts[program, folder, "$", name] = _part(
                f"the variable {name}", lines, "variable", overrides=True, lists_files=lists_files
            )
    for name in (".IGNORE", ".ONESHELL", ".DEFAULT"):
        if lines := [line._replace(text=f"{name} {line.text}") for line in book.prerequisites.get(name, [])]:
            trail.parts[program, folder, name] = _part(name, lines, overrides=True)
    if book.directives:
        trail.parts[program, folder, "directives"] = _part("a directive", book.directives, overrides=True)


def _follow_targets(trail: Trail, book: Recipes, key: tuple[str, str], targets: list[str]) -> list[str]:
    """Gives the text of every rule that the targets reach."""
    program, folder = key
    phony = book.expand(" ".join(line.text for line in book.prerequisites.get(".PHONY", ()))).split()
    used: list[str] = []
    pending, seen = list(targets), set[str]()
    while pending and len(seen) < 2000:
        target = pending.pop()
        if target in seen:
            continue
        seen.add(target)
        for rule in book.rules_for(target):
            needs, recipe = book.prerequisites[rule], book.recipes.get(rule, [])
            trail.parts[*key, "needs", rule] = _part(
                f"the prerequisites of {rule}", needs, "prerequisites", lists_files=True
            )
            label = f"the recipe of {rule}"
            trail.parts[*key, "recipe", rule] = _part(label, recipe or [needs[0]._replace(text="")])
            used += [line.text for line in needs + recipe]
            pending += book.expand(" ".join(line.text for line in needs)).split()
            for line in recipe:
                text = re.sub(r"\$\(call\s+([\w.-]+)[^()]*\)", r"$(\1)", line.text)
                trail.run(re.sub(r"(?m)^[\s@+-]+", "", book.expand(text)).replace("$$", "$"), folder)
            builds_it = any(
                re.search(rf"\$@|(?:-o|>|touch)\s*{re.escape(target)}", each.text) for each in recipe
            )
            is_name = program != "just" and target not in phony and re.fullmatch(r"[\w-]+", target)
            if recipe and is_name and not builds_it and (path := join(folder, target)) in trail.tree:
                label = f"a file that makes make skip the target {target}"
                trail.parts[*key, "file", target] = Part(
                    path, label, (("", 1),), overrides=True, role="obstacle"
                )
    return used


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
    **dict.fromkeys(("make", "gmake", "just"), _make),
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
