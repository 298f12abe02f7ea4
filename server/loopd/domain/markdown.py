"""Writing Markdown in which other people's text stays text."""

import re
from collections.abc import Sequence

from loopd.domain.text import one_line

MOST_ROWS = 500
_MARKUP = re.compile(r"[\\`*\[\]<>|&~]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|^[#+-]")


def markdown_text(text: str, limit: int = 2000) -> str:
    """Whatever a worker or a file name holds, it makes no link, image or HTML."""
    return _MARKUP.sub(lambda match: f"\\{match[0]}", one_line(text, limit))


def markdown_code(text: str) -> str:
    text = one_line(text, 2000)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def section(heading: str, items: Sequence[str]) -> str:
    more = [f"and {len(items) - MOST_ROWS:,} more"] if len(items) > MOST_ROWS else []
    return (
        "\n".join([f"## {heading}\n", *(f"- {item}" for item in (*items[:MOST_ROWS], *more))])
        if items
        else ""
    )
