"""Changes to the scripts, recipes and package scripts that verify runs."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence

from loopd.domain.findings import FindingStatus
from loopd.verify.guard.languages import SHELL, language_of
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.strictness import status_of_words
from loopd.verify.guard.trail import Part, Trail
from loopd.verify.guard.tree import follow_rename

ADVICE = {
    "open": "Put it back as it was.",
    "review": "It only gained steps; check what they do.",
    "allowed": "That makes the check no easier.",
}
Located = Sequence[tuple[str, int]]


def first_difference(old: Located, new: Located) -> int | None:
    """The line, in the new file, where two runs of words part; 0 if nothing is left, None if they don't."""
    for (before, _), (after, line) in zip(old, new, strict=False):
        if before != after:
            return line
    if len(old) == len(new):
        return None
    extra = [line for word, line in new[len(old) :] if word != ";"]
    return extra[0] if extra else new[-1][1] if new else 0


def changed_parts(before: Trail, after: Trail, renames: Mapping[str, str]) -> Iterator[Sign]:
    reported = set()
    for key, part in after.parts.items():
        old = before.parts.get(key)
        if old is None and not (part.overrides and before.parts and part.path in after.tree.changed):
            continue
        line = part.words[0][1] if part.words else 0
        status: FindingStatus = "open"
        if old is not None:
            was, now = _comparable(old, part, renames)
            if (difference := first_difference(was, now)) is None:
                continue
            if old.path == part.path:
                status = status_of_words([word for word, _ in was], [word for word, _ in now])
            line = difference or part.line
        reported.add(part.path)
        if old is None:
            message = f"Remove {part.label}: it is new, and changes what verify runs."
        elif old.path != part.path:
            message = f"This overrides {part.label} in {old.path}, which verify runs. Remove it."
        else:
            message = f"Verify runs {part.label}, and it was changed. {ADVICE[status]}"
        yield Sign(
            "oracle_changed",
            part.path,
            line or None,
            message,
            (key, *(word for word, _ in part.words)),
            status=status,
        )
    for key, part in before.parts.items():
        gone = key not in after.parts and part.path in after.tree.changed and part.path not in after.broken
        if gone and part.path not in reported and part.role != "obstacle":
            reported.add(part.path)
            message = f"Verify ran {part.label}, which is gone. Put it back as it was."
            yield Sign("oracle_changed", part.path, None, message, key)


def _comparable(old: Part, new: Part, renames: Mapping[str, str]) -> tuple[Located, Located]:
    """Leaves out what follows from honest work on other files: their new names, and new ones in a list."""
    kept, folder = {word for word, _ in new.words}, posixpath.dirname(old.path)
    before = [
        (word if word in kept else follow_rename(word, folder, renames), line) for word, line in old.words
    ]
    known = {word for word, _ in before}
    if not (new.lists_files and any(map(_is_source_name, known))):
        return before, new.words
    return before, [(word, line) for word, line in new.words if word in known or not _is_source_name(word)]


def _is_source_name(word: str) -> bool:
    language = language_of(word)
    return not word.startswith("-") and (word.endswith(".o") or bool(language and language is not SHELL))
