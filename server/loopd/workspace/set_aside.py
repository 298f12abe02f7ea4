"""A place for bytes that have to go, and that no git tree holds."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from loopd.domain.text import listed
from loopd.processes.tasks import finish_despite_cancellation

SET_ASIDE = "set-aside"
"""The name of that place in the state folder."""


class SetAside:
    """What one operation took out of `root`. Its folder is made when the first file needs it."""

    def __init__(self, state_dir: Path, root: Path) -> None:
        self._state_dir = state_dir
        self._root = root
        self._folder: Path | None = None
        self._names: list[str] = []

    def copy(self, file: Path) -> None:
        shutil.copy2(file, self._place_for(file), follow_symlinks=False)

    async def move(self, folder: Path, paths: Collection[str]) -> None:
        for source in (folder / path for path in sorted(paths) if os.path.lexists(folder / path)):
            target = self._place_for(source)
            await finish_despite_cancellation(asyncio.to_thread(shutil.move, source, target))

    @property
    def notice(self) -> str:
        """A sentence for the user, or nothing."""
        if self._folder is None:
            return ""
        return f"Git has no exact copy of {listed(self._names)}, so Loopd kept one in {self._folder}."

    def _place_for(self, source: Path) -> Path:
        if self._folder is None:
            home = self._state_dir / SET_ASIDE
            home.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._folder = Path(tempfile.mkdtemp(prefix=f"{self._root.name}-", dir=home))
        is_inside = self._root in source.parents
        name = source.relative_to(self._root) if is_inside else Path(source.parent.name, source.name)
        self._names.append(str(name))
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self._folder / name
