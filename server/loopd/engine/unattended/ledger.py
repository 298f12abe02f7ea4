"""The last day's spend of every repository.

Each server copies its own figures from its event log to a small file, and reads the other servers' files.
No file has two writers, so there is no lock, and a crash loses nothing.
"""

import contextlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from pydantic import TypeAdapter

from loopd.domain.caps import DAY_SECONDS, cost_in_a_day
from loopd.workspace.disk import write_whole

_NAME = "spend.json"
_FIGURES = TypeAdapter(dict[int, float])


def publish_spend(state_dir: Path, cost_by_minute: Mapping[int, float]) -> None:
    write_whole(state_dir / _NAME, _FIGURES.dump_json(dict(cost_by_minute)).decode())


def spent_elsewhere(state_dir: Path, now: float) -> float:
    total = 0.0
    for path in state_dir.parent.glob(f"*/{_NAME}"):
        with contextlib.suppress(OSError, ValueError):  # its server writes it again at its next start
            status = path.stat()
            if path.parent != state_dir and status.st_mtime > now - DAY_SECONDS:
                total += cost_in_a_day(_read(path, (status.st_ino, status.st_mtime_ns, status.st_size)), now)
    return total


@lru_cache(maxsize=64)
def _read(path: Path, version: object) -> dict[int, float]:
    return _FIGURES.validate_json(path.read_bytes())
