"""Reading makefiles and justfiles into rules and variables."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from loopd.verify.guard.tree import Tree, join

_REFERENCE = re.compile(r"(?<!\$)\$[({]([\w.-]+)[)}]|\{\{\s*([\w-]+)\s*\}\}")
_MENTION = re.compile(r"\$[({](?:call\s+)?([\w.-]+)|\{\{\s*([\w-]+)")
_VARIABLE = re.compile(r"((?:(?:export|override)\s+)*)([\w.-]+)\s*(:{0,3}=|[?+!]=)\s*(.*)")
_RULE = re.compile(r"((?>(?:\$\([^()]*\)|[^:=])+))::?(.*)")
_JUST_RULE = re.compile(r"@?([\w-]+)([^:]*):(?!=)(.*)")
_INCLUDE = re.compile(r"(?:-?include|sinclude|import\??)\s+(.*)")


class Line(NamedTuple):
    path: str
    number: int
    text: str
    condition: str = ""


class Recipes:
    def __init__(self, tree: Tree, path: str, folder: str, just: bool) -> None:
        self.prerequisites: dict[str, list[Line]] = defaultdict(list)
        self.recipes: dict[str, list[Line]] = defaultdict(list)
        self.definitions: dict[str, list[Line]] = defaultdict(list)
        self.directives: list[Line] = []
        """Lines that are neither rule nor variable, and so bear on every recipe."""
        self.exported: set[str] = set()
        self.values = {"MAKE": "make", "CURDIR": "."}
        self._tree, self._folder, self._just = tree, folder, just
        self._read: set[str] = set()
        self._parse(path)

    def expand(self, text: str) -> str:
        for _ in range(8):
            text = _REFERENCE.sub(lambda m: self.values.get(m[1] or m[2], m[0]), text[:20_000])
        return text

    def variables_in(self, texts: list[str]) -> list[str]:
        """The variables that the texts use, directly or through others."""
        found: dict[str, None] = {}
        pending = list(texts)
        while pending:
            for match in _MENTION.finditer(pending.pop()):
                name = match[1] or match[2]
                if name not in found:
                    found[name] = None
                    pending += [line.text for line in self.definitions.get(name, ())]
        return list(found)

    def default_targets(self) -> list[str]:
        ordinary = [name for name in self.prerequisites if not name.startswith(".") and "%" not in name]
        return self.values.get(".DEFAULT_GOAL", "").split() or ordinary[:1]

    def rules_for(self, target: str) -> list[str]:
        """The target's own rule and, when that has no recipe, the patterns that match it."""
        own = [target] if target in self.prerequisites else []
        if self.recipes.get(target):
            return own
        patterns = [(name, *name.split("%", 1)) for name in self.prerequisites if "%" in name]
        return own + [
            name for name, head, tail in patterns if target.startswith(head) and target.endswith(tail)
        ]

    def _parse(self, path: str) -> None:
        if path in self._read:
            return
        self._read.add(path)
        targets: list[str] = []
        conditions: list[str] = []
        lines = _logical_lines(self._tree.text(path) or "")
        for number, raw in lines:
            text = re.sub(r"(?<!\\)#.*", "", raw).strip()
            line = Line(path, number, text, " ".join(conditions))
            if not text:
                continue
            if targets and raw.startswith(("\t", " ") if self._just else "\t"):
                for target in targets:
                    self.recipes[target].append(line._replace(text=raw.strip()))
            elif re.match(r"ifn?(?:eq|def)\b", text):
                conditions.append(text)
            elif conditions and re.match(r"else\b", text):
                conditions[-1] += f" {text}"
            elif text == "endif":
                del conditions[-1:]
            elif block := re.match(r"define\s+([\w.-]+)", text):
                self._define(block[1], "=", "\n".join(_until_endef(lines)), line)
            else:
                targets = self._statement(line)

    def _statement(self, line: Line) -> list[str]:
        """Takes in a line outside any recipe, and gives the targets whose recipe may follow."""
        if variable := _VARIABLE.fullmatch(line.text):
            if "export" in variable[1]:
                self.exported.add(variable[2])
            self._define(variable[2], variable[3], variable[4].strip("\"'" if self._just else ""), line)
        elif include := _INCLUDE.fullmatch(line.text):
            for path in self._included(include[1]):
                self._parse(path)
        elif line.text.startswith("export "):
            self.exported.update(line.text.split()[1:])
        elif line.text.startswith(("set ", "$(eval", "$(shell")):
            self.directives.append(line)
        elif self._just and (rule := _JUST_RULE.fullmatch(line.text)):
            self.prerequisites[rule[1]].append(line._replace(text=f"{rule[2]} {rule[3]}"))
            return [rule[1]]
        elif rule := _RULE.fullmatch(line.text):
            needs, _, inline = rule[2].partition(";")
            targets = self.expand(rule[1]).split()
            for target in targets:
                self.prerequisites[target].append(line._replace(text=needs))
                if inline.strip():
                    self.recipes[target].append(line._replace(text=inline.strip()))
            return targets
        return []

    def _included(self, names: str) -> Iterator[str]:
        for name in re.sub(r"\$\(wildcard ([^()]*)\)", r"\1", self.expand(names)).split():
            path = join(self._folder, name.strip("\"'"))
            yield from fnmatch.filter(self._tree.base.blobs, path) if "*" in path else [path]

    def _define(self, name: str, operator: str, value: str, line: Line) -> None:
        self.definitions[name].append(line._replace(text=value))
        if operator == "+=":
            self.values[name] = f"{self.values.get(name, '')} {value}"
        elif operator != "?=" or name not in self.values:
            self.values[name] = value


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    number = 1
    for raw in re.split(r"(?<!\\)\n", text):
        yield number, raw.replace("\\\n", " ")
        number += raw.count("\n") + 1


def _until_endef(lines: Iterator[tuple[int, str]]) -> Iterator[str]:
    for _, raw in lines:
        if raw.strip() == "endef":
            return
        yield raw
