"""Taking one finding's change back out of a file."""

from difflib import SequenceMatcher


def without_change(old: bytes, new: bytes, line: int, length: int) -> bytes | None:
    """`new`, with the change nearest to `line` undone. The finding covers `length` lines from there.

    It is None if other new lines would go too.
    """
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    first = line - 1
    changes = [each[1:] for each in SequenceMatcher(None, before, after).get_opcodes() if each[0] != "equal"]
    if not changes:
        return new

    def distance(change: tuple[int, int, int, int]) -> int:
        return max(change[2] - first, first - max(change[2], change[3] - 1), 0)

    old_start, old_end, start, end = min(changes, key=distance)
    if old_end - old_start == end - start and start <= first < end:
        # Line replaces line, so the neighbours' changes can stay.
        old_start, start, end = old_start + first - start, first, min(end, first + length)
        old_end = old_start + end - start
    elif end - start > length:
        return None
    return b"".join([*after[:start], *before[old_start:old_end], *after[end:]])
