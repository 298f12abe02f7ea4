"""A process's output on disk. Its oldest part is dropped to keep a bound, and offsets stay valid."""

import contextlib
import logging
from io import FileIO
from pathlib import Path
from typing import NamedTuple

_SEGMENTS = 16
log = logging.getLogger(__name__)


class _Segment(NamedTuple):
    start: int
    end: int


class OutputLog:
    """A folder of files, each named by the offset of its first byte. Any thread may read."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._folder = folder
        self._segment_bytes = most_bytes // _SEGMENTS
        self._file: FileIO | None = None
        self._failing = False
        sizes = {
            int(path.stem): path.stat().st_size for path in folder.glob("*.log") if path.stem.isdecimal()
        }
        self._segments = [_Segment(start, start + sizes[start]) for start in sorted(sizes)]
        self.end = self._segments[-1].end if self._segments else 0

    @property
    def start(self) -> int:
        return next((segment.start for segment in self._segments[:1]), self.end)

    def append(self, data: bytes) -> None:
        """Never fails. What a full disk refuses becomes a gap, which readers step over."""
        end = self.end + len(data)
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[self._write(rest, end - len(rest)) :]
            self._failing = False
        except OSError as error:
            if not self._failing:
                log.warning("can't write to %s: %s", self._folder, error)
            self._failing = True
            self.close()
        self.end = end

    def read(self, offset: int, limit: int) -> tuple[int, bytes]:
        """The first bytes that are still there from `offset` on, and where they start."""
        parts: list[bytes] = []
        at = offset
        for segment in self._segments[:]:
            if segment.end <= at:
                continue
            if not limit or (parts and segment.start != at):
                break
            start = max(at, segment.start)
            with contextlib.suppress(FileNotFoundError), self._path(segment).open("rb", buffering=0) as file:
                file.seek(start - segment.start)
                if data := file.read(min(limit, segment.end - start)):
                    offset = offset if parts else start
                    parts.append(data)
                    at, limit = start + len(data), limit - len(data)
        return (offset, b"".join(parts)) if parts else (self.end, b"")

    def tail(self, limit: int) -> tuple[int, bytes]:
        return self.read(max(0, self.end - limit), limit)

    def close(self) -> None:
        if self._file is not None:
            with contextlib.suppress(OSError):
                self._file.close()
            self._file = None

    def _write(self, data: memoryview, at: int) -> int:
        if self._file is None or at - self._segments[-1].start >= self._segment_bytes:
            self._begin_segment(at)
        assert self._file is not None
        start = self._segments[-1].start
        written = self._file.write(data[: start + self._segment_bytes - at])
        self._segments[-1] = _Segment(start, at + written)
        return written

    def _begin_segment(self, at: int) -> None:
        self.close()
        if self._segments and self._segments[-1].start == self._segments[-1].end:
            self._path(self._segments.pop()).unlink(missing_ok=True)
        if len(self._segments) >= _SEGMENTS:
            self._path(self._segments.pop(0)).unlink(missing_ok=True)
        segment = _Segment(at, at)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._file = FileIO(self._path(segment), "wb")
        self._segments.append(segment)

    def _path(self, segment: _Segment) -> Path:
        return self._folder / f"{segment.start:015}.log"
