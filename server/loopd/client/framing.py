"""LSP's framing: a Content-Length header, a blank line and a body."""

MOST_HEADER_BYTES = 4096


class FramingError(Exception):
    """The stream can't be followed any further."""


def frame(body: bytes) -> bytes:
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


class Frames:
    """Cuts a byte stream into bodies, wherever the reads happen to end."""

    def __init__(self, most_body_bytes: int | None = None) -> None:
        self._most_body_bytes = most_body_bytes
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def next(self) -> bytes | None:
        end = self._buffer.find(b"\r\n\r\n", 0, MOST_HEADER_BYTES)
        if end < 0:
            if len(self._buffer) >= MOST_HEADER_BYTES:
                raise FramingError(f"A header is longer than {MOST_HEADER_BYTES} bytes.")
            return None
        start = end + 4
        stop = start + self._length(bytes(self._buffer[:end]))
        if len(self._buffer) < stop:
            return None
        body = bytes(self._buffer[start:stop])
        del self._buffer[:stop]
        return body

    def _length(self, header: bytes) -> int:
        for line in header.split(b"\r\n"):
            name, _, value = line.partition(b":")
            if name.strip().lower() == b"content-length" and value.strip().isdigit():
                length = int(value)
                if self._most_body_bytes is not None and length > self._most_body_bytes:
                    raise FramingError(f"A message may have at most {self._most_body_bytes:,} bytes.")
                return length
        raise FramingError("A message has no valid Content-Length header.")
