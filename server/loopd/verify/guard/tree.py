"""A git tree as the rules see it: paths and text, with no I/O."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

LARGEST_FILE = 2_000_000
ROOT = "/."
"""How a command's words spell the root of the checkout, so that it differs from the file system's."""
_MOST_LINKS = 40


def decode(data: bytes) -> str | None:
    """None for a file that is binary, or too large to be anybody's source."""
    utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    if len(data) > LARGEST_FILE or (not utf16 and b"\0" in data[:8000]):
        return None
    text = data.decode("utf-16" if utf16 else "utf-8-sig", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def join(folder: str, path: str) -> str:
    """Relative to the root, which is the empty string; a leading slash stands for the root."""
    joined = posixpath.normpath(posixpath.join(folder, path)).lstrip("/")
    return "" if joined == "." else joined


def follow_rename(word: str, folder: str, renames: Mapping[str, str]) -> str:
    """If the word names a renamed file, as seen from the folder, its other name; else the word."""
    target = renames.get(join(folder, word))
    return word if target is None else posixpath.relpath(target, folder or ".")


def is_under(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")


def upwards(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = posixpath.dirname(folder)
    yield ""


class Listing:
    """The files of the tree at arming."""

    def __init__(self, blobs: Mapping[str, str], links: Mapping[str, str], rooted: Callable[[str], str]):
        self.blobs = blobs
        self.links = links
        self.rooted = rooted
        """Spells an absolute path into the checkout from `ROOT`."""

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.blobs:
            found.setdefault(path.rpartition("/")[0], []).append(path)
        return found

    @cached_property
    def folders(self) -> set[str]:
        return {folder for parent in self._by_folder for folder in upwards(parent)} | {""}

    def children(self, folder: str) -> list[str]:
        return self._by_folder.get(folder, [])


class Tree:
    """Text that isn't loaded yet reads as None and is noted in `wanted`; the caller loads it and retries."""

    def __init__(
        self,
        base: Listing,
        changed: Mapping[str, str | None],
        changed_links: Mapping[str, str],
        texts: Mapping[str, str | None],
    ) -> None:
        self.base = base
        self.changed = dict(changed)
        """Also each path that reads differently through a link, once `add_linked` has found it."""
        self.links = {path: to for path, to in base.links.items() if path not in changed} | {**changed_links}
        self._stored = changed
        self.wanted: set[str] = set()
        self.probed: set[str] = set()
        self._texts = texts

    def blob(self, path: str) -> str | None:
        """Of what the path leads to. A link that leads to no file in the tree reads as its own text."""
        self.probed.add(path)
        return self._linked_blob(path) if self.links else self._stored_blob(path)

    def _linked_blob(self, path: str) -> str | None:
        return self._stored_blob(self.real(path)) or self._stored_blob(path)

    def _stored_blob(self, path: str) -> str | None:
        return self._stored[path] if path in self._stored else self.base.blobs.get(path)

    def real(self, path: str) -> str:
        for _ in range(_MOST_LINKS):
            link = next((each for each in reversed([*upwards(path)]) if each in self.links), None)
            if link is None or (self.links[link].startswith("/") and not self.links[link].startswith(ROOT)):
                break
            path = join(posixpath.dirname(link), self.links[link] + path[len(link) :])
        return path

    def add_linked(self, before: "Tree", paths: Iterable[str]) -> None:
        """Counts as changed the links, and those of the paths, that now lead to other content."""
        for path in sorted({*paths, *self.links}) if self.links or before.links else ():
            if (blob := self._linked_blob(path)) != before._linked_blob(path):
                self.changed[path] = blob

    def edited_at(self, path: str) -> str:
        """The file that was written, when this path only leads to it."""
        return real if path not in self._stored and (real := self.real(path)) in self._stored else path

    def __contains__(self, path: str) -> bool:
        return self.blob(path) is not None

    def text(self, path: str) -> str | None:
        blob = self.blob(path)
        if blob is None:
            return None
        if blob not in self._texts:
            self.wanted.add(blob)
        return self._texts.get(blob)

    def is_unread(self, path: str) -> bool:
        return self.blob(path) not in self._texts
