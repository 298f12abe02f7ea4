"""Append-only files that belong to a loop, goal or chat: transcripts and verify output."""

import contextlib
import logging
import shutil
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.transcripts import TranscriptLine
from loopd.domain.turns import TranscriptEntry
from loopd.engine.clock import Clock
from loopd.engine.core import Engine
from loopd.engine.signals import Signal

MOST_TRANSCRIPT_BYTES = 128 * 2**20
CHUNKED_ROLES = ("assistant", "thought", "output")
_SHARED = "output"
log = logging.getLogger(__name__)


class Documents:
    """A document's id is `<subject>/<file name>`."""

    def __init__(self, engine: Engine) -> None:
        self.grew: Signal[str] = Signal()
        self._clock = engine.clock
        self._root = engine.state_dir / "documents"

    def path(self, document_id: str) -> Path:
        parts = document_id.split("/")
        if len(parts) != 2 or any(not part or part.startswith(".") for part in parts):
            raise Refusal("not_found", f"There is no document `{document_id}`.")
        shared = self._root / parts[0] / _SHARED
        is_shared = parts[1].endswith((".log", ".diff")) and shared.is_dir()
        return shared / parts[1] if is_shared else self._root / document_id

    def share(self, subject: str) -> Path:
        """Its logs and diffs go here from now on, so that a sandbox can show them and no transcript."""
        (folder := self._root / subject / _SHARED).mkdir(parents=True, exist_ok=True)
        return folder

    def create(self, document_id: str) -> Path:
        path = self.path(document_id)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def read(self, document_id: str, offset: int | None, limit: int) -> tuple[bytes, int]:
        """Whole lines from `offset`, or the last ones, and the offset that follows them."""
        with contextlib.suppress(FileNotFoundError), self.path(document_id).open("rb") as file:
            start = max(0, file.seek(0, 2) - limit) if offset is None else offset
            file.seek(start)
            if offset is None and start:
                file.readline(limit // 2)
            data = file.read(limit) + file.readline(limit)
            return data, file.tell()
        return b"", offset or 0

    def transcript(self, document_id: str) -> "Transcript":
        return Transcript(self, self._clock, document_id)

    def remove(self, subject: str) -> None:
        shutil.rmtree(self._root / subject, ignore_errors=True)


class Transcript:
    def __init__(self, documents: Documents, clock: Clock, document_id: str) -> None:
        self._documents = documents
        self._clock = clock
        self._id = document_id
        self._last_role = ""

    def add(self, entry: TranscriptEntry) -> None:
        continues = entry.role == self._last_role and entry.role in CHUNKED_ROLES
        self._last_role = entry.role
        line = TranscriptLine(
            at=self._clock.now(), role=entry.role, content=entry.content, continues=continues
        )
        try:
            with self._documents.create(self._id).open("ab") as file:
                if file.tell() >= MOST_TRANSCRIPT_BYTES:
                    return
                file.write(line.encode())
                if file.tell() >= MOST_TRANSCRIPT_BYTES:
                    notice = "The transcript is full. The work goes on, but no more of it is recorded."
                    file.write(TranscriptLine(at=line.at, role="host", content=notice).encode())
        except OSError as error:  # a full disk must not fail the turn
            log.warning("can't write transcript %s: %s", self._id, error)
        self._documents.grew.emit(self._id)
