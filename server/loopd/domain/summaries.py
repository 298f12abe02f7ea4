"""A worker's summary of its run, and the assumptions and follow-ups in it."""

import re
from typing import NamedTuple

from loopd.domain.text import one_line, plain

LONGEST_SUMMARY = 2000
_LINES_OF_OUTPUT = 20
_LONGEST_REMARK = 500
_NARROWEST_WRAP = 50
_LABELLED = re.compile(
    r"(?:(?P<assumption>assumptions?(?: made)?)|follow[- ]?ups?|next steps?)[*_]* ?(?::[*_]*|$)", re.I
)
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+")
_ASSUMES = re.compile(r"\b(?:I|we)(?:['’](?:ve|m)| have| am| had to| also)? assum|^Assum(?:ed|ing)\b", re.I)
_NOTHING = re.compile(r"(?:none|n/a|nothing|no)\b\W*$", re.I)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])")
_HEADING = re.compile(r"^#{1,6} +(.*?)[ :]*$", re.MULTILINE)
_NEEDLESS_LABEL = re.compile(r"\A[\s*]*Summary[*]*:[\s*]*?(?:\s+|\Z)")
_TOOL_RESULT = re.compile(r'^\{"ok": (?:true|false)\b.*\n?', re.MULTILINE)


class Account(NamedTuple):
    """A summary, taken apart."""

    body: str
    assumptions: list[str]
    follow_ups: list[str]


def summary_of(said: str, *, is_output: bool) -> str:
    """From an agent's last message, or from a command's output, of which the last lines count."""
    # To git, a line that starts with `#` is a comment.
    text = _HEADING.sub(r"\1:", _TOOL_RESULT.sub("", plain(said)))
    text = _NEEDLESS_LABEL.sub("", text)
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, text.split("\n")))).strip()
    if len(text) <= LONGEST_SUMMARY and not (is_output and text.count("\n") >= _LINES_OF_OUTPUT):
        return text
    return shortened(text, LONGEST_SUMMARY, keep_end=is_output)


def shortened(summary: str, limit: int, *, keep_end: bool = False) -> str:
    """The assumptions and follow-ups are the last to go."""
    body, assumptions, follow_ups = account_of(summary)
    labelled = [
        *(f"Assumption: {each}" for each in assumptions),
        *(f"Follow-up: {each}" for each in follow_ups),
    ]
    remarks = _start("\n".join(labelled), limit * 3 // 4)
    room = limit - len(remarks) - 2
    body = _end(body, room) if keep_end else _start(body, room)
    return "\n\n".join(filter(None, (body, remarks)))


def account_of(summary: str) -> Account:
    body: list[str] = []
    assumptions: list[str] = []
    follow_ups: list[str] = []
    under_heading: list[str] | None = None
    continued: list[str] | None = None
    for line in summary.split("\n"):
        bullet = _BULLET.match(line)
        text = line[bullet.end() :] if bullet else line.strip()
        if label := _LABELLED.match(bare := text.lstrip("#*_ ")):
            kind, rest = assumptions if label["assumption"] else follow_ups, bare[label.end() :].strip()
            under_heading, continued = (None, kind) if rest else (kind, None)
            kind += [rest] if rest else []
        elif not text:
            body.append("")
            under_heading, continued = None if continued is not None else under_heading, None
        elif continued and not bullet and (line[0].isspace() or _is_wrapped(continued[-1], text)):
            continued[-1] += f" {text}"
        elif under_heading is not None and (bullet or continued is None):
            under_heading.append(text)
            continued = under_heading
        else:
            under_heading = continued = None
            sentences = _SENTENCE_END.split(text)
            assumptions += filter(_ASSUMES.search, sentences)
            if rest := " ".join(each for each in sentences if not _ASSUMES.search(each)):
                body.append(line[: line.index(text)] + rest)
    return Account(re.sub(r"\n{3,}", "\n\n", "\n".join(body)).strip(), _tidy(assumptions), _tidy(follow_ups))


def _is_wrapped(earlier: str, line: str) -> bool:
    return len(earlier) > _NARROWEST_WRAP and line[0].islower() and earlier[-1] not in ".!?"


def _tidy(remarks: list[str]) -> list[str]:
    return list(
        dict.fromkeys(one_line(each, _LONGEST_REMARK) for each in remarks if not _NOTHING.match(each))
    )


def _start(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    kept = text[: limit - 1]
    return (kept.rpartition("\n")[0] if "\n" in kept[limit // 2 :] else kept.rsplit(" ", 1)[0]).rstrip() + "…"


def _end(text: str, limit: int) -> str:
    text = "\n".join(text.split("\n")[-_LINES_OF_OUTPUT:])
    if len(text) <= limit:
        return text.strip()
    kept = text[1 - limit :]
    return kept.partition("\n")[2].strip() or f"…{kept}"
