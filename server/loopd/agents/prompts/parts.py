"""What prompts are built from."""

from collections.abc import Iterable, Sequence

from loopd.domain.text import one_line


def section(heading: str, *lines: str | None) -> str:
    """Empty when it has no line."""
    body = "\n".join(filter(None, lines))
    return f"## {heading}\n{body}" if body else ""


def bullets(items: Sequence[str], most: int, width: int = 200) -> str:
    more = [f"- and {len(items) - most:,} more"] if len(items) > most else []
    return "\n".join([*(f"- {one_line(item, width)}" for item in items[:most]), *more])


def quoted(text: str) -> str:
    """No line of it can pass for a line of the prompt."""
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())


def as_many_as_fit(items: Iterable[str], characters: int) -> list[str]:
    kept = []
    for item in items:
        characters -= len(item) + 1
        if characters < 0:
            break
        kept.append(item)
    return kept
