"""Taking away settings that appeared where no mount could guard them, before anything outside obeys them."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path


def set_aside(watched: Mapping[Path, str | None], folder: Path) -> dict[Path, Path]:
    """Puts each path back as it was. Returns where each newcomer is now, for it may be the user's own."""
    moved = {}
    for path, target in watched.items():
        if os.path.lexists(path) and not (os.path.islink(path) and os.readlink(path) == target):
            # Renamed first, which can't fail halfway as a copy to another disk can.
            moved[path] = path.rename(path.with_name(f"{path.name.lstrip('.')}-{secrets.token_hex(4)}"))
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                moved[path] = Path(shutil.move(moved[path], folder))
        if target is not None and not os.path.lexists(path) and path.parent.is_dir():
            path.symlink_to(target)
    return moved
