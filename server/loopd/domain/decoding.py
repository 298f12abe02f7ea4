"""The one place where a user's file becomes text."""

import codecs

from loopd.domain.errors import Refusal

# UTF-32 comes first because its little-endian mark starts with that of UTF-16.
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "UTF-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "UTF-16"),
)


def decode_text(data: bytes, name: str) -> str:
    """UTF-8, or whatever a byte order mark says, with every line ending turned into a newline."""
    encoding = next((encoding for marks, encoding in _MARKS if data.startswith(marks)), "UTF-8")
    try:
        text = _with_newlines(data.decode(encoding)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = _with_newlines(data[: error.start].decode(encoding, "replace")).count("\n") + 1
        raise Refusal(
            "invalid_encoding", f"{name}, line {line}: this is not {encoding} text. Save the file as UTF-8."
        ) from None
    if "\0" in text:
        raise Refusal(
            "invalid_encoding",
            f"{name} is binary, or UTF-16 with no byte order mark. Save it as UTF-8 text.",
        )
    return text


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
