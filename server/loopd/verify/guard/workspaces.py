"""Nx and Composer, which run commands that are written in JSON files."""

import posixpath
import re

from loopd.verify.guard import shell
from loopd.verify.guard.formats import Key
from loopd.verify.guard.layout import is_sample
from loopd.verify.guard.settings import line_of
from loopd.verify.guard.shell import Command
from loopd.verify.guard.trail import Part, Trail
from loopd.verify.guard.tree import is_under, join

_TARGET_OPTIONS = ("-t", "--target", "--targets")
_NOT_PART_OF_A_CHECK = {"cache", "inputs", "outputs", "metadata", "description"}


def named_command(
    trail: Trail, path: str, key: Key, arguments: tuple[str, ...] = (), *, overrides: bool = False
) -> None:
    values = trail.settings(path)[key]
    line = line_of(trail.tree.text(path) or "", key)
    words = tuple((word, line) for word, _ in shell.located_words("\n".join(values)))
    trail.parts[path, *key] = Part(path, f"the script {key[-1]}", words, overrides)
    trail.run(" ".join(["\n".join(values), *arguments]), posixpath.dirname(path))


def _nx_targets(arguments: list[str]) -> list[str]:
    names = shell.operands(arguments, ("-p", "--projects", "--base", "--head"))
    if names[:1] == ["run"]:
        return [part for name in names[1:2] for part in name.split(":")[1:2] or [name]]
    if names[:1] not in (["run-many"], ["affected"]):
        return [name.rpartition(":")[2] for name in names[:1]]
    return [
        each
        for value in (*shell.option_values(arguments, _TARGET_OPTIONS), *names[1:])
        for each in value.split(",")
    ]


def nx(trail: Trail, command: Command) -> None:
    manifests = [
        path
        for path in (*trail.tree.base.blobs, *trail.tree.changed, join(command.folder, "package.json"))
        if path.endswith(("package.json", "project.json", "nx.json"))
        and is_under(path, command.folder)
        and not is_sample(path)
    ]
    for target in _nx_targets(command.words[1:]):
        for path in dict.fromkeys(manifests):
            for key, values in trail.settings(path).items():
                own = key[1:] if key[:1] == ("nx",) else key
                if key == ("scripts", target):
                    named_command(trail, path, key)
                elif own[:2] in (
                    ("targets", target),
                    ("targetDefaults", target),
                ) and not _NOT_PART_OF_A_CHECK & set(own):
                    _nx_setting(trail, command, path, key, values, target)


def _nx_setting(
    trail: Trail, command: Command, path: str, key: Key, values: tuple[str, ...], target: str
) -> None:
    line = line_of(trail.tree.text(path) or "", key)
    is_old_project = any(
        each in trail.tree.base.blobs for each in (path, join(posixpath.dirname(path), "package.json"))
    )
    words = tuple((word, line) for value in values for word in value.split())
    trail.parts[path, *key] = Part(path, f"the target {target}", words, overrides=is_old_project)
    for value in values:
        if key[-1] in ("command", "commands"):
            trail.run(value, command.folder)
            trail.run(value, posixpath.dirname(path))
        elif key[-1] == "executor":  # `@nx/jest:jest` runs jest.
            trail.run(re.sub(r"^vite$", "vitest", re.sub(r".*/|:.*", "", value)), posixpath.dirname(path))
        elif key[-1] == "dependsOn":
            trail.pending.append(Command(["nx", value.lstrip("^")], command.folder))


def composer(trail: Trail, command: Command) -> None:
    arguments = command.words[1:]
    folder = join(command.folder, "/".join(shell.option_values(arguments, ("-d", "--working-dir"))))
    names = [
        name
        for name in shell.operands(arguments, ("-d", "--working-dir"))
        if name not in ("run", "run-script")
    ]
    path = join(folder, "composer.json")
    if names[:1] == ["exec"]:
        trail.pending.append(Command(names[1:], folder))
    elif values := trail.settings(path).get(("scripts", *names[:1])):
        named_command(trail, path, ("scripts", names[0]))
        for value in (each for each in values if each.startswith("@")):
            is_program = value.startswith(("@php ", "@composer "))
            trail.run(value[1:] if is_program else f"composer {value[1:]}", folder)
