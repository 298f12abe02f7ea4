"""A git tree as the rules see it: paths and text, with no I/O."""

import posixpath
from collections.abc import Iterator, Mapping
from functools import cached_property

LARGEST_FILE = 2_000_000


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

    def __init__(self, blobs: Mapping[str, str]) -> None:
        self.blobs = blobs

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

    def __init__(self, base: Listing, changed: Mapping[str, str | None], texts: Mapping[str, str | None]):
        self.base = base
        self.changed = changed
        self.wanted: set[str] = set()
        self.probed: set[str] = set()
        self._texts = texts

    def blob(self, path: str) -> str | None:
        self.probed.add(path)
        return self.changed[path] if path in self.changed else self.base.blobs.get(path)

    def __contains__(self, path: str) -> bool:
        return self.blob(path) is not None

    def text(self, path: str) -> str | None:
        blob = self.blob(path)
        if blob is None:
            return None
        if blob not in self._texts:
            self.wanted.add(blob)
        return self._texts.get(blob)
