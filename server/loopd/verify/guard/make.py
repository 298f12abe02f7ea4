"""Following `make` and `just` to the recipes that they run."""

import posixpath
import re

from loopd.verify.guard import shell
from loopd.verify.guard.recipes import Line, Recipes
from loopd.verify.guard.shell import Command
from loopd.verify.guard.trail import Part, Role, Trail
from loopd.verify.guard.tree import join, upwards

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")

JUSTFILES = ("justfile", "Justfile", ".justfile")

_MAKE_FILE_OPTIONS = ("-f", "--file", "--makefile", "--justfile")

_MAKE_FOLDER_OPTIONS = ("-C", "--directory")

_STEERS_MAKE = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", "GNUMAKEFLAGS", ".RECIPEPREFIX")

_STEERS_TOOLS = re.compile(r"\w*(?:PATH|OPTS|OPTIONS|FLAGS)|(?:PYTEST|RUFF|MYPY|JEST|CARGO|SKIP)\w*|CI")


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


def follow_make(trail: Trail, command: Command) -> None:
    program, *arguments = command.words
    just = program == "just"
    arguments = [part for word in arguments for part in _split_option(word)]
    folder = join(command.folder, "/".join(shell.option_values(arguments, _MAKE_FOLDER_OPTIONS)))
    names = shell.option_values(arguments, _MAKE_FILE_OPTIONS) or (JUSTFILES if just else MAKEFILES)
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
