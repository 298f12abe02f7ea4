"""Reading, editing and writing files. Line endings, byte order marks and stray bytes are kept."""

import os
import re
from pathlib import Path

from pydantic import Field

from loopd.agents.builtin.disk import replace_file
from loopd.agents.builtin.tools.tool import OUTPUT_CHARACTERS, LocalTool, ToolError, locate
from loopd.domain.environments import Redactor
from loopd.domain.text import count

_LARGEST_FILE = 20 * 2**20
_LONGEST_LINE = 2_000
_BYTE_ORDER_MARK = "\ufeff"
_UNREADABLE = "\ufffd"


def text_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise ToolError(f"{path} is a folder: use list_files.")
    if not path.exists():
        raise ToolError(f"{path} doesn't exist: find the right path with list_files.")
    if not path.is_file():
        raise ToolError(f"{path} is not a regular file, and reading it might never end.")
    if path.stat().st_size > _LARGEST_FILE:
        raise ToolError(f"{path} is over {_LARGEST_FILE // 2**20} MB: use the shell on a part of it.")
    content = path.read_bytes()
    if b"\0" in content[:8192]:
        raise ToolError(f"{path} is binary, or text in UTF-16: use the shell.")
    return content


def read_text(path: Path) -> str:
    return text_bytes(path).decode("utf-8-sig", "replace").replace("\r\n", "\n")


def shortened(line: str, limit: int) -> str:
    if len(line) > limit:  # half a secret would not be recognised later
        line = Redactor(os.environ)(line)
    return line if len(line) <= limit else f"{line[:limit]} [… {len(line) - limit:,} more characters]"


class Read(LocalTool):
    """Read a text file. Each line starts with its number and a tab, which are not part of the file."""

    name = "read"
    kind = "read"
    path: str
    offset: int = Field(default=1, ge=0, description="The first line to show, counting from 1")
    limit: int = Field(default=2000, ge=1, description="How many lines at most")

    async def run(self, cwd: Path) -> str:
        text = read_text(locate(cwd, self.path))
        if not text:
            return "The file is empty."
        lines, first = text.removesuffix("\n").split("\n"), max(self.offset, 1)
        if first > len(lines):
            raise ToolError(f"{self.path} has only {count(len(lines), 'line')}: use a smaller offset.")
        shown: list[str] = []
        room = OUTPUT_CHARACTERS
        for number, line in enumerate(lines[first - 1 : first - 1 + self.limit], first):
            row = f"{number}\t{shortened(line, _LONGEST_LINE)}"
            if (room := room - len(row) - 1) < 0:
                break
            shown.append(row)
        if (following := first + len(shown)) <= len(lines):
            shown.append(f"[The file has {len(lines):,} lines. Read on with offset={following}.]")
        return "\n".join(shown)


class Edit(LocalTool):
    """Replace a piece of a file. old_text must match exactly, indentation included, and in only one place
    unless replace_all is set."""

    name = "edit"
    kind = "edit"
    path: str
    old_text: str = Field(min_length=1)
    new_text: str
    replace_all: bool = False

    async def run(self, cwd: Path) -> str:
        path = locate(cwd, self.path)
        text = text_bytes(path).decode(errors="surrogateescape")
        if self.old_text == self.new_text:
            raise ToolError("old_text and new_text are the same, so nothing would change.")
        if _has_stray_bytes(text) and not self.new_text.isascii():
            raise ToolError(f"{self.path} is not in UTF-8, so new_text must be ASCII: or use the shell.")
        old_text, new_text = _with_secrets(self.old_text, text), _with_secrets(self.new_text, text)
        pattern = re.compile(r"\r?\n".join(map(re.escape, re.split(r"\r?\n", old_text))))
        if not (first := pattern.search(text)):
            spacing = "".join(old_text.split()) in "".join(text.split())
            why = "it differs in whitespace" if spacing else "the file may have changed"
            raise ToolError(
                f"old_text is not in {self.path}; {why}. Read the file, and copy the text exactly."
            )
        # Matches may overlap, but one that starts with CRLF must not be found again at its LF.
        next_start = first.start() + (2 if first[0].startswith("\r") else 1)
        if not self.replace_all and (second := pattern.search(text, next_start)):
            lines = [text.count("\n", 0, match.start()) + 1 for match in (first, second)]
            raise ToolError(
                f"old_text is in {self.path} more than once, first at lines {lines[0]} and {lines[1]}: "
                "include more of the text around it, or set replace_all."
            )
        usual = _line_ending(text)
        edited, places = pattern.subn(
            lambda match: _with_ending(new_text, _line_ending(match[0]) or usual), text
        )
        if edited == text:
            raise ToolError("Nothing would change: edit keeps line endings. Use the shell to convert them.")
        _save(path, edited)
        return f"Edited {self.path} in {count(places, 'place')}."


class Write(LocalTool):
    """Create a file, with any missing folders, or replace all of one. To change a part, use edit."""

    name = "write"
    kind = "edit"
    path: str
    content: str

    async def run(self, cwd: Path) -> str:
        path, content = locate(cwd, self.path), self.content
        if path.exists():
            old = text_bytes(path).decode(errors="surrogateescape")
            if _has_stray_bytes(old) and _UNREADABLE in content:
                raise ToolError(
                    f"{self.path} is not in UTF-8, and each {_UNREADABLE} would be lost: use edit."
                )
            content = _with_ending(_with_secrets(content, old), _line_ending(old))
            if old.startswith(_BYTE_ORDER_MARK):
                content = _BYTE_ORDER_MARK + content.removeprefix(_BYTE_ORDER_MARK)
        _save(path, content)
        return f"Wrote {count(len(content.splitlines()), 'line')} to {self.path}."


def _has_stray_bytes(text: str) -> bool:
    return re.search("[\udc80-\udcff]", text) is not None


def _with_secrets(text: str, file: str) -> str:
    """The model was shown a label where this file has a secret, and gives the label back."""
    for value, label in Redactor(os.environ).secrets.items():
        if value in file and label not in file:
            text = text.replace(label, value)
    return text


def _line_ending(text: str) -> str | None:
    if "\n" not in text:
        return None
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def _with_ending(text: str, ending: str | None) -> str:
    return re.sub(r"\r?\n", ending, text) if ending else text


def _save(path: Path, text: str) -> None:
    if path.exists() and not os.access(path, os.W_OK):
        raise ToolError(f"{path} is read-only: leave it, or change its permissions first.")
    replace_file(path, text.encode(errors="surrogateescape"))
