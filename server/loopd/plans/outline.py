"""A Markdown file as sections of lines, with code marked and comments removed.

markdown-it finds the fences, comments and headings. Lists are left as lines, because people indent and
number them in ways that CommonMark would fold into a paragraph, and a box must never get lost that way.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from loopd.plans.model import PlanError

DEEPEST_LIST = 30
BULLET = r"(?:[-*+•◦▪–—]|\d{1,9}(?:\.\d{1,9}){0,9}[.)]|\d{1,9}(?:\.\d{1,9}){1,9})"
DONE_MARKS = "xXхХ✓✔✅☑"
# Without a bullet only the usual marks make a box, since pasted output has lines such as `[+] Building`.
_MARK = rf"[{DONE_MARKS}~/>!?-]|(?(bullet)(?:[oOvV]|[^\w\s\[\]\\])|(?!))"
BOX = re.compile(
    rf"(?P<indent>[\s>]*+)(?P<bullet>(?:{BULLET}|[a-zA-Z][.)]|\#{{1,6}})\s*+){{0,3}}?(?P<bold>\*\*)?"
    rf"\\?\[(?P<mark>\s*+(?:{_MARK})?\ufe0f?)\s*+\\?\]"
    r"(?![(:]\S|\[\])(?P<star>\*(?=\s))?\s*+(?P<text>.*)"
)
_MOST_LINES = 1_000_000
_DEEPEST_TOKEN = 2 * DEEPEST_LIST + 2
_RULE = re.compile(r"[-*_ ]*+")
_CODE_OR_COMMENT = re.compile(r"`[^`]*+`|<!--")
_LABEL = re.compile(r"(?:\*\*|__)([^*_]{1,80})(?:\*\*|__):?|(\w[\w -]{0,40}):")


class Line(NamedTuple):
    number: int
    text: str
    code: bool = False


@dataclass(eq=False)
class Section:
    heading: str
    level: int
    """0 for the text above the first heading."""
    lines: list[Line] = field(default_factory=list)
    parent: "Section | None" = None
    line: int = 0

    @property
    def text(self) -> str:
        return text_of(self.lines)

    @property
    def with_heading(self) -> list[Line]:
        heading = [Line(self.line, f"{'#' * self.level} {self.heading}")] if self.level else []
        return heading + self.lines

    def upwards(self) -> Iterator["Section"]:
        """This section, then each one that it is in."""
        section: Section | None = self
        while section:
            yield section
            section = section.parent


def text_of(lines: Iterable[Line]) -> str:
    """Without the indentation that the lines share, or a dividing rule at the end."""
    texts = [line.text for line in lines]
    while texts and _RULE.fullmatch(texts[-1]):
        texts.pop()
    return textwrap.dedent("\n".join(texts)).strip()


def words_of(text: str) -> str:
    """In lower case, without punctuation, emphasis or emoji."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def label_of(line: Line) -> str | None:
    """A bold line or a few words and a colon, which people use as a heading."""
    label = None if line.code else _LABEL.fullmatch(line.text)
    return label[1] or label[2] if label else None


def indent_of(text: str) -> int:
    return len(text[: len(text) - len(text.lstrip())].expandtabs(4))


def outline(text: str) -> list[Section]:
    if text.count("\n") > _MOST_LINES:
        raise PlanError(f"there are more than {_MOST_LINES:,} lines. Split the plan.")
    lines = [line.rstrip() for line in text.split("\n")]
    code, headings = _structure(lines)
    _remove_comments(lines, code)
    sections = [Section("", 0)]
    heading_end = 0
    for index, line in enumerate(lines):
        if index in headings and line and not BOX.match(line):
            level, heading_end = headings[index]
            parent = next(above for above in sections[-1].upwards() if above.level < level)
            sections.append(Section(line.strip().strip("#").strip(), level, [], parent, index + 1))
        elif index >= heading_end:
            sections[-1].lines.append(Line(index + 1, line, index in code))
    return sections


def _structure(lines: list[str]) -> tuple[set[int], dict[int, tuple[int, int]]]:
    """The lines in fences, and each heading's level and end by its first line."""
    parser = MarkdownIt("commonmark", {"maxNesting": _DEEPEST_TOKEN + 4})
    parser.disable(["inline", "text_join", "code", "reference"])
    # Other HTML must not hide the Markdown that follows it, as <details> would.
    source = "\n".join("" if re.match(r"\s*+<(?!!--)(?!.*-->)", line) else line for line in lines)
    margin = min((indent_of(line) for line in lines if line), default=0)
    code: set[int] = set()
    headings: dict[int, tuple[int, int]] = {}
    for token in parser.parse(source + "\n"):
        start, end = token.map or (0, 0)
        if token.level > _DEEPEST_TOKEN:
            raise too_deep(start + 1)
        if token.type == "fence":
            _check_closed(token, lines[start:end], start)
            code.update(range(start, end))
        elif (
            token.type == "heading_open" and end - start <= 2 and not _is_quoted(token, lines[start], margin)
        ):
            headings[start] = (int(token.tag[1]), end)
    return code, headings


def _is_quoted(heading: Token, line: str, margin: int) -> bool:
    """A heading inside a list item or an indented block is only part of some task's text."""
    return indent_of(line) >= margin + (2 if heading.level else 4)


def too_deep(line: int) -> PlanError:
    return PlanError(f"this is nested more than {DEEPEST_LIST} levels deep. Flatten the list.", line)


def _check_closed(fence: Token, lines: list[str], start: int) -> None:
    closed = len(lines) > 1 and lines[-1].lstrip("> \t").startswith(fence.markup)
    if not closed and any(BOX.match(line) for line in lines[1:]):
        raise PlanError("this code fence is never closed, so it hides the boxes below. Close it.", start + 1)


def _remove_comments(lines: list[str], code: set[int]) -> None:
    closes_in_time = _closes_before_a_box(lines)
    opened_at: int | None = None
    for index, line in enumerate(lines):
        if opened_at is None and (index in code or "<!--" not in line):
            continue
        kept, position = [], 0
        while position < len(line):
            if opened_at is not None:
                end = line.find("-->", position)
                position, opened_at = (len(line), opened_at) if end < 0 else (end + 3, None)
                continue
            match = _CODE_OR_COMMENT.search(line, position)
            if match and match[0] != "<!--":
                kept.append(line[position : match.end()])
                position = match.end()
            # After other text, an opening that would take a box with it is only being mentioned.
            elif match and (
                closes_in_time[index + 1]
                or line.find("-->", match.end()) >= 0
                or not line[: match.start()].strip()
            ):
                kept.append(line[position : match.start()])
                position, opened_at = match.end(), index
            else:
                kept.append(line[position:])
                break
        lines[index] = "".join(kept).rstrip()
    if opened_at is not None:
        raise PlanError("this comment is never closed. End it with -->.", opened_at + 1)


def _closes_before_a_box(lines: list[str]) -> list[bool]:
    """For each line, and for the end of the file, whether a `-->` comes before the next box."""
    closes = [False] * (len(lines) + 1)
    for index in reversed(range(len(lines))):
        closes[index] = ("-->" in lines[index] or closes[index + 1]) and not BOX.match(lines[index])
    return closes
