"""The files that the checks write on every run, and that therefore say nothing about the work."""

from collections.abc import Collection, Iterable

from loopd.engine.workdirs.workdir import Workdir

_MOST_FILES = 2000


class Byproducts:
    def __init__(self, known: Iterable[str] = ()) -> None:
        self._versions: dict[str, object] = dict.fromkeys(known)
        """As the checks last left them."""

    @property
    def paths(self) -> Collection[str]:
        return self._versions.keys()

    def edited(self, workdir: Workdir) -> dict[str, object]:
        """Those that somebody else has written since the checks ran, with their present versions."""
        return {
            path: now for path, now in workdir.versions(self.paths).items() if now != self._versions[path]
        }

    def note_run(self, workdir: Workdir, edited: dict[str, object]) -> None:
        """An edit that the checks didn't write over is work after all."""
        now = workdir.versions(self.paths)
        self._versions = {
            path: each for path, each in now.items() if each is None or each != edited.get(path)
        }

    def learn(self, workdir: Workdir, paths: Collection[str]) -> None:
        if len(self._versions) + len(paths) <= _MOST_FILES:
            self._versions |= workdir.versions(filter(str.isprintable, paths))
