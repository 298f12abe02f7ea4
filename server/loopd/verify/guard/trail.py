"""What following the verify command leaves behind."""

from collections import deque
from typing import Literal, NamedTuple

from loopd.verify.guard import shell
from loopd.verify.guard.settings import Settings, read_settings
from loopd.verify.guard.tools import Tool
from loopd.verify.guard.tree import Tree

Role = Literal["commands", "prerequisites", "variable", "obstacle"]
"""An obstacle is a file named like a target, which make then skips."""


class Part(NamedTuple):
    """A piece of a file that verify runs."""

    path: str
    label: str
    words: tuple[tuple[str, int], ...]
    """Each with its line."""
    overrides: bool = False
    """Its mere appearance changes what was there, as with a `pretest` hook."""
    lists_files: bool = False
    """Honest work adds the names of new files to it."""
    line: int = 0
    """Where it is, when it has no words."""
    role: Role = "commands"


class Use(NamedTuple):
    tool: Tool
    folder: str
    arguments: tuple[str, ...]


class Trail:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.parts: dict[tuple[str, ...], Part] = {}
        self.uses: list[Use] = []
        self.test_scripts: set[str] = set()
        """Files of tests that verify runs as programs."""
        self.script_folders: set[str] = set()
        self.broken: set[str] = set()
        """Files of settings that don't parse."""
        self.started: list[shell.Command] = []
        """Every command that was met on the way."""
        self.pending: deque[shell.Command] = deque()

    def run(self, text: str, folder: str, own_folder: str = "") -> None:
        self.pending += shell.commands(text, folder, self.tree.base.rooted, own_folder)

    def settings(self, path: str) -> Settings:
        settings = read_settings(path, self.tree.text(path) or "")
        if settings is None:
            self.broken.add(path)
        return settings or {}
