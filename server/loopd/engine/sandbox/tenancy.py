"""What the processes that run in one tree at one time share: a temporary folder, and a watch on settings."""

import contextlib
import tempfile
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, Field

from loopd.workspace.disk import write_whole

_RECORD = "watch.json"


class Watch(BaseModel):
    subject: str
    paths: dict[Path, str | None] = Field(default_factory=dict)
    """As in `Policy.watched`."""
    checkout: Path | None = None
    repositories: list[Path] = Field(default_factory=list)
    """Those that were in the checkout before, and whose settings are read-only."""


class Tenancy:
    def __init__(self, parent: Path, subject: str) -> None:
        parent.mkdir(exist_ok=True)
        self._folder = tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
        self.watch = Watch(subject=subject)
        self.processes = 0

    def scratch(self, name: str) -> Path:
        """For `Policy.scratch`."""
        folder = Path(self._folder.name, name)
        if not folder.exists():
            (folder / "tmp").mkdir(parents=True)
            (folder / "empty").touch()
        return folder

    def watch_also(self, paths: Mapping[Path, str | None]) -> None:
        """The watch is written down, so that the next server can end it if this one is killed."""
        self.watch.paths = {**paths, **self.watch.paths}
        write_whole(Path(self._folder.name, _RECORD), self.watch.model_dump_json())

    def end(self) -> None:
        self._folder.cleanup()


def watches_left_in(parent: Path) -> list[Watch]:
    watches = []
    for record in parent.glob(f"*/{_RECORD}"):
        with contextlib.suppress(ValueError):  # A power cut can leave it empty.
            watches.append(Watch.model_validate_json(record.read_bytes()))
    return watches
