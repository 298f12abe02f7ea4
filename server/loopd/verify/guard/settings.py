"""Configuration files as flat settings, so that layout, order and comments don't count."""

import ast
import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from loopd.domain.jsonc import without_comments, without_last_commas
from loopd.verify.guard import formats, shell
from loopd.verify.guard.formats import Key
from loopd.verify.guard.languages import JAVASCRIPT, PYTHON, SHELL, language_of
from loopd.verify.guard.source import Source, parse_python

Settings = dict[Key, tuple[str, ...]]

EMPTY_LIST = "[]"
_INI_NAMES = {".flake8", ".pylintrc", "pylintrc", ".coveragerc", ".pycodestyle", ".npmrc", ".editorconfig"}
_JSON_NAMES = {".eslintrc", ".prettierrc", ".nycrc", ".c8rc", ".stylelintrc", ".babelrc"}


@lru_cache(maxsize=256)
def read_settings(path: str, text: str) -> Settings | None:
    """None when the file is in no known format, or doesn't parse."""
    name = posixpath.basename(path)
    try:
        if path.endswith((".toml", ".cargo/config")):
            return _flatten(tomllib.loads(text))
        if name.endswith((".json", ".jsonc")) or name in _JSON_NAMES:
            return _flatten(json.loads(without_last_commas(without_comments(text)).strip() or "{}"))
        if name.endswith((".ini", ".cfg")) or name in _INI_NAMES:
            return _read_ini(text)
        if name.endswith((".yml", ".yaml")):
            return _flatten(formats.read_yaml(text))
        if name.endswith((".xml", ".xml.dist", "proj", ".props", ".targets", ".runsettings", ".slnx")):
            return _collect(formats.read_xml(text))
        if name.endswith((".gradle", ".gradle.kts", ".rake", "gradle.properties")) or name == "Rakefile":
            return _collect(formats.read_blocks(text))
        if name == "CMakeLists.txt":
            return _collect(formats.read_cmake(text))
        if name.endswith(".sln"):
            return {("Project",): tuple(re.findall(r'"([^"]+proj)"', text))}
    except (ValueError, configparser.Error, RecursionError):
        return None
    return None


def _read_ini(text: str) -> Settings:
    parser = configparser.RawConfigParser(strict=False, allow_no_value=True, inline_comment_prefixes=("#",))
    parser.read_string(f"[.]\n{text}")
    return {
        (section, name): tuple(filter(None, map(str.strip, re.split(r"[\n,]", value or ""))))
        for section in parser.sections()
        for name, value in parser.items(section)
    }


def _flatten(document: object) -> Settings:
    return _collect(_leaves(document, ()))


def _collect(pairs: Iterable[tuple[Key, str]]) -> Settings:
    settings: Settings = {}
    for key, value in pairs:
        settings[key] = (*settings.get(key, ()), value)
    return settings


def _leaves(value: object, key: Key) -> Iterator[tuple[Key, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, (*key, name))
    elif isinstance(value, list):
        for item in value:
            yield key, item if isinstance(item, str) else json.dumps(item, sort_keys=True, default=str)
        if not value:
            yield key, EMPTY_LIST
    else:
        yield key, value if isinstance(value, str) else json.dumps(value, default=str)


def within(key: Key, patterns: tuple[str, ...]) -> bool:
    """Whether a dotted glob matches the key, or a table that holds it."""
    dotted = ".".join(key)
    return any(fnmatchcase(dotted, pattern) or fnmatchcase(dotted, f"{pattern}.*") for pattern in patterns)


def only_tables(text: str, patterns: tuple[str, ...]) -> str:
    """TOML text with every table but the matching ones blanked out."""
    return "".join(
        table if within((table.partition("]")[0].strip("[ "),), patterns) else "\n" * table.count("\n")
        for table in re.split(r"(?m)^(?=\[)", text)
    )


def line_of(text: str, key: Key, value: str = "") -> int:
    """The line of the key, or of the nearest table above it; of the value, if that is found after it."""
    position = 0
    for name in key:
        pattern = rf"(?im)(?:^|[\[{{,.<>(]|: )[ \t]*[\"']?({re.escape(name)})[\"']?(?:[ \t]*[\]=:.<>({{]|\s)"
        if match := re.compile(pattern).search(text, position):
            position = match.start(1)
    # A table in a list is held as JSON, so its strings are looked for one by one.
    for piece in re.findall(r': \[?"([^"]+)"', value)[:1] if value.startswith("{") else [value]:
        if piece and (match := re.compile(rf"(?<![\w-]){re.escape(piece)}(?![\w-])").search(text, position)):
            position = match.start()
    return text.count("\n", 0, position) + 1


def located_words(path: str, text: str) -> list[tuple[str, int]]:
    """What a script, or a file in no known format, says: the same after reformatting."""
    language = language_of(path) or (PYTHON if re.match(r"#!.*python", text) else SHELL)
    if language is PYTHON and (module := parse_python(text)):
        return list(_python_words(module))
    if path.endswith((".json", ".jsonc", ".json5")):
        language = JAVASCRIPT
    if language is SHELL:
        return shell.located_words(text)
    source = Source(text, language, path)
    return [(token, source.line_at(offset)) for token, offset in source.located_tokens(0, len(text))]


def _python_words(module: ast.Module) -> Iterator[tuple[str, int]]:
    pending: list[tuple[object, int]] = [(module, 1)]
    while pending:
        node, line = pending.pop()
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        if isinstance(node, ast.AST):
            line = getattr(node, "lineno", line)
            yield type(node).__name__, line
            fields = [value for name, value in ast.iter_fields(node) if name not in ("annotation", "returns")]
            pending += [(value, line) for value in reversed(fields)]
        elif isinstance(node, list):
            last = getattr(node[-1], "end_lineno", line) if node else line
            pending += [("end", last), *((item, line) for item in reversed(node))]
        else:
            yield f"{node:x}" if isinstance(node, int) else repr(node), line
