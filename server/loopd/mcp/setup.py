"""`loopd setup`: adding our server and skill to an agent's settings, and changing nothing else."""

import codecs
import itertools
import json
import os
import re
import shutil
import stat
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from loopd.domain.errors import Refusal
from loopd.mcp import jsonc
from loopd.mcp.hosts import SERVER_NAME, Host

_BOM = codecs.BOM_UTF8.decode()


def skill() -> str:
    return files("loopd.mcp").joinpath("SKILL.md").read_text(encoding="utf-8")


def entry_for(host: Host, owner: str) -> dict[str, Any]:
    """By its full path, since an agent that an editor starts may have another PATH."""
    program = Path(sys.argv[0]).absolute()
    command = [str(program)] if program.name == "loopd" else [sys.executable, "-P", "-m", "loopd"]
    return host.entry(command[0], [*command[1:], "mcp", "--owner", owner])


def snippet(host: Host, entry: dict[str, Any]) -> str:
    settings = {host.table: {SERVER_NAME: entry}}
    return tomlkit.dumps(settings) if host.syntax == "toml" else json.dumps(settings, indent=2) + "\n"


def install(host: Host, entry: dict[str, Any], *, force: bool) -> list[str]:
    """A line for each thing that was done or left."""
    skill_file = host.skills / SERVER_NAME / "SKILL.md"
    old_settings, old_skill = _read(host.file), _read(skill_file)
    settings = _parse(host, old_settings)
    present = settings.get(host.table, {}).get(SERVER_NAME)
    if present is not None and (present == entry or not force):
        lines = [_left(host.file, "the server", is_ours=present == entry)]
    else:
        lines = [_write(host.file, old_settings, _with_entry(host, old_settings, entry), "the server")]
    if old_skill and (old_skill == skill() or not force):
        return [*lines, _left(skill_file, "the skill", is_ours=old_skill == skill())]
    return [*lines, _write(skill_file, old_skill, skill(), "the skill")]


def _left(path: Path, what: str, *, is_ours: bool) -> str:
    if is_ours:
        return f"{path} has {what} already."
    return f"{path} has another version of {what}, which was kept. --force replaces it."


def _read(path: Path) -> str:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise _invalid(path, "It is not a regular file")
        return path.read_bytes().decode()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise _invalid(path, f"It can't be read ({error.strerror})") from None
    except UnicodeDecodeError:
        raise _invalid(path, "It is not UTF-8 text") from None


def _parse(host: Host, text: str) -> dict[str, Any]:
    text = text.removeprefix(_BOM)
    try:
        if host.syntax == "toml" or not text.strip():
            settings = tomllib.loads(text)
        else:
            settings = jsonc.parse(text, comments=host.syntax != "json", last_commas=host.syntax == "jsonc")
    except (ValueError, RecursionError) as error:
        raise _invalid(host.file, f"{host.title} couldn't read it either ({error})") from None
    if not isinstance(settings, dict) or not isinstance(settings.get(host.table, {}), dict):
        raise _invalid(host.file, f"It must hold named settings, with the servers by name in `{host.table}`")
    return settings


def _with_entry(host: Host, old: str, entry: dict[str, Any]) -> str:
    expected = _parse(host, old)
    expected.setdefault(host.table, {})[SERVER_NAME] = entry
    text = old.removeprefix(_BOM)
    if not text.strip():
        new = snippet(host, entry)
    elif host.syntax == "toml":
        new = _toml_with_entry(host, text, entry)
    else:
        new = jsonc.with_value(text, [host.table, SERVER_NAME], entry)
    # As text, since NaN differs from itself.
    if json.dumps(_parse(host, new), sort_keys=True, default=str) != json.dumps(
        expected, sort_keys=True, default=str
    ):
        raise _invalid(host.file, "The server can't be added without changing other settings")
    return _BOM * old.startswith(_BOM) + new


def _toml_with_entry(host: Host, text: str, entry: dict[str, Any]) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    table = snippet(host, entry).replace("\n", newline)
    # By statement, since tomlkit takes the comments above the next table for part of the one it replaces.
    new, is_placed = "", False
    for statement, names in _toml_statements(text):
        if names[:2] != [host.table, SERVER_NAME]:
            new += statement
        elif statement.lstrip().startswith("[") and not is_placed:
            new, is_placed = new + table, True
    if not is_placed:
        new += newline * (1 if new.endswith("\n") else 2) + table
    try:
        tomllib.loads(new)
    except ValueError:  # the servers are an inline table
        try:
            document: Any = tomlkit.parse(text)
            inline = tomlkit.inline_table()
            inline.update(entry)
            document[host.table][SERVER_NAME] = inline
            return tomlkit.dumps(document)
        except TOMLKitError as error:
            raise _invalid(host.file, f"It can't be edited safely ({error})") from None
    return new


def _toml_statements(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each header or setting of a valid file, with its full name. A comment or blank line has none."""
    statement = ""
    header: list[str] = []
    for line in re.findall(r".*\n|.+", text):
        statement += line
        try:
            value = tomllib.loads(statement)
        except ValueError:  # it goes on in the next line
            continue
        is_header = statement.lstrip().startswith("[")
        names = []
        while isinstance(value, dict) and len(value) == 1:
            [(name, value)] = value.items()
            names.append(name)
        if is_header:
            header = names
        yield statement, header + names if names and not is_header else names
        statement = ""


def _write(path: Path, old: str, new: str, what: str) -> str:
    """All at once or not at all. Through a link, as dotfile managers make them."""
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        existing = target.stat() if target.exists() else None
        if existing and not existing.st_mode & stat.S_IWUSR:
            raise _invalid(path, "It is read-only")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".loopd-") as folder:
            draft = Path(folder, target.name)
            draft.touch(mode=0o600)
            draft.write_bytes(new.encode())
            if existing:
                shutil.copymode(target, draft)
                os.chown(draft, existing.st_uid, existing.st_gid)
            if _read(path) != old:
                raise Refusal("conflict", f"{path} changed just now. Quit the agent, and try again.")
            backup = _back_up(path, old) if old else None
            draft.replace(target)
    except OSError as error:
        raise _invalid(path, f"It can't be written ({error.strerror})") from None
    return f"Wrote {what} to {path}." + (f" What it held before is in {backup.name}." if backup else "")


def _back_up(path: Path, text: str) -> Path:
    names = (f"{path.name}.before-loopd{f'-{number}' if number > 1 else ''}" for number in itertools.count(1))
    backup = next(path.with_name(name) for name in names if not os.path.lexists(path.with_name(name)))
    backup.touch(mode=0o600, exist_ok=False)  # settings may hold keys
    backup.write_bytes(text.encode())
    return backup


def _invalid(path: Path, reason: str) -> Refusal:
    return Refusal(
        "invalid_config", f"{path}: {reason}. It was left as it is. Mend it, or add the entry by hand."
    )
