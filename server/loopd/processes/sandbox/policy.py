"""What a confined process may do with each path. The rule for the nearest enclosing path decides."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

Access = Literal["writable", "read_only", "hidden", "private"]
"""A `private` folder starts empty and can be written, but nobody outside sees what is in it."""
ROOT = Path("/")
_MOST_LINKS = 40


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


@lru_cache(maxsize=2048)
def _from_the_root(path: Path) -> tuple[Path, ...]:
    """The folders above it, and then itself. Making paths is most of what a policy costs."""
    return (*_from_the_root(path.parent), path) if path.name else (path,)


def links_to(path: Path) -> dict[Path, str]:
    """Each symbolic link that is followed on the way to the path, with its target."""
    links = {}
    for _ in range(_MOST_LINKS):
        link = next((each for each in _from_the_root(path) if os.path.islink(each)), None)
        if link is None:
            break
        links[link] = os.readlink(link)
        path = Path(os.path.normpath(link.parent / links[link] / path.relative_to(link)))
    return links


@dataclass
class Policy:
    scratch: Path
    """A folder of Loopd's, with the private `tmp` folder and an `empty` file in it."""
    network: bool = True
    rules: dict[Path, Access] = field(default_factory=lambda: {ROOT: "read_only"})
    """By paths that have no symbolic link in them."""
    links: dict[Path, str] = field(default_factory=dict)
    """Symbolic links that are needed inside, though the folder that holds them is not shown."""
    pinned: set[Path] = field(default_factory=set)
    """Writable folders that can't be renamed, since that would carry a rule away from its path."""
    watched: dict[Path, str | None] = field(default_factory=dict)
    """Guarded paths that no mount can cover: the target of each link, and None for what is missing."""
    _followed: dict[Path, tuple[Path, bool]] = field(default_factory=dict, repr=False, compare=False)

    @property
    def temporary(self) -> Path:
        return self.scratch / "tmp"

    @property
    def empty_file(self) -> Path:
        return self.scratch / "empty"

    def ruler(self, path: Path) -> Path:
        """The path whose rule decides about this one."""
        return next(each for each in reversed(_from_the_root(path)) if each in self.rules)

    def access(self, path: Path) -> Access:
        return self.rules[self.ruler(path)]

    def is_visible(self, path: Path) -> bool:
        return self.access(path) in ("writable", "read_only")

    def in_order(self) -> Iterator[tuple[Path, Access]]:
        """Each folder comes before what is in it."""
        yield from sorted(self.rules.items(), key=lambda rule: rule[0].parts)

    def open(self, path: Path, access: Access = "writable") -> None:
        self.links |= links_to(path)
        self.rules[real(path)] = access

    def show(self, path: Path) -> None:
        """Makes it readable, if it is not."""
        if os.path.exists(path):
            self.links |= links_to(path)
            if not self.is_visible(target := real(path)):
                self.rules.setdefault(target, "read_only")

    def protect(self, path: Path) -> None:
        """Makes it read-only, if it is writable. This never reveals anything, wherever a link leads."""
        if self.access(target := real(path)) == "writable":
            self.rules[target] = "read_only"

    def guard(self, path: Path) -> None:
        """As `protect`, for a path where nothing else may appear either."""
        folder, is_there = self._follow(path.parent)
        place = folder / path.name
        if is_there:
            self._watch(place)
        target = real(place) if path.name == ".." or os.path.islink(place) else place
        if self.access(target) == "writable":
            self.rules[target] = "read_only"
        self.pin_parents(target)

    def _follow(self, folder: Path) -> tuple[Path, bool]:
        """Where it really is, and whether it exists. Each step on the way there is watched, once."""
        if folder not in self._followed:
            above, is_there = self._follow(folder.parent) if folder.name else (ROOT, True)
            place = above / folder.name
            if is_there:
                self._watch(place)
            self._followed[folder] = real(place), is_there and os.path.lexists(place)
        return self._followed[folder]

    def _watch(self, place: Path) -> None:
        if self.access(place) == "writable":
            if os.path.islink(place):
                self.watched[place] = os.readlink(place)
            elif not os.path.exists(place):
                self.watched[place] = None

    def hide(self, path: Path, but: Collection[Path] = ()) -> None:
        """With all that is in it, except for the folders in `but`."""
        if (target := real(path)) in but or target == ROOT:
            return
        was_visible = self.is_visible(target)
        for inner in [each for each in self.rules if each.parts[: len(target.parts)] == target.parts]:
            if not any(inner.is_relative_to(kept) and kept.is_relative_to(target) for kept in but):
                del self.rules[inner]
        if was_visible or self.is_visible(target):
            self.rules[target] = "hidden"
            self.pin_parents(target)

    def pin_parents(self, path: Path) -> None:
        access = self.rules[ROOT]
        for folder in _from_the_root(path)[:-1]:
            access = self.rules.get(folder, access)
            if folder not in self.rules and access == "writable" and folder.is_dir():
                self.pinned.add(folder)
