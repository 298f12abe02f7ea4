"""Whether a change to a setting or a command can only make the check harder to pass."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from loopd.domain.findings import FindingStatus
from loopd.verify.guard.tokens import word_set, words_of

_SEVERITIES = {
    **dict.fromkeys(("off", "allow", "none", "ignore", "disable", "silent"), 0),
    **dict.fromkeys(("warn", "warning", "basic", "suggestion", "info"), 1),
    "standard": 2,
    **dict.fromkeys(("error", "deny", "strict", "enable"), 3),
    **dict.fromkeys(("forbid", "all", "max"), 4),
}
_LAX = word_set(
    "ignore ignores skip allow disable disabled suppress exclude excludes exclusions omit pass unsafe"
)
_STRICT = word_set(
    "strict disallow warn warning warnings error errors check checks fail forbid deny enable enabled require"
    " force exact report branch implicit unused unchecked fallthrough unknown"
)
_SELECTS = word_set(
    "select enable include files paths testpaths addopts args match pattern regex roots commands command run"
    " alias mapper filter extends members default features test tests spec setup runner preset projects"
)
_CEILINGS = {"max", "maximum", "length", "complexity", "limit", "many", "width"}
_FLOORS = word_set("under threshold thresholds minimum min level lines branches statements functions")
_VERSIONS = word_set("version minversion rev target edition release msrv go lib schema requires")
_MORE_IS_STRICTER = {"select", "enable", "deny", "include", "files", "paths", "packages", "modules", "module"}
_VERSION = re.compile(r"(\D*?)(\d+(?:\.\d+)*)(\D*)")
_HARMLESS_FLAG = re.compile(
    r"--strict[\w-]*|-Werror\S*|-W(?:all|extra|pedantic)|-Dwarnings|--(?:deny|disallow|warn)-[\w-]+|--max-warnings=0|--all-(?:targets|features)"
    r"|--(?:workspace|locked|frozen|pretty|verbose|no-fail-fast|showlocals|ci|forbid-only|check-leaks)|-race|-v+|-r[a-zA-Z]|--(?:colou?r|tb|durations)=\S+"
)
_LAX_FLAG = re.compile(
    r"\|\| (?:true|:)|--(?:exit-zero|passWithNoTests|quiet)"
    r"|--(?:ignore|deselect|exclude|skip)[\w-]*(?:[= ]\S+)?"
)
_TWO_WORD_FLAGS = re.compile(
    r"-W error\S*|(?:-- )?-D (?:warnings|clippy::\w+)|--max-warnings 0|set -[euxo]+(?: pipefail)? ;"
)
_STEERS = re.compile(
    r"\|\||\b(?:exit|return|true|set|trap|alias|export|cd|if|rm|mv|cp|sed|git|exec|touch|function)\b|[=>&|#(]|^[-:]"
)
_LONGEST_COMPARED = 5000


def is_stricter_setting(key: Sequence[str], old: Sequence[str], new: Sequence[str]) -> bool:
    """An absent setting has no values. A raised version counts too."""
    in_order = words_of(key[-1] if key else "")
    words = set(in_order)
    around = words.union(*map(words_of, key[-3:]))
    before, after = ([value.lower() for value in side] for side in (old, new))
    if after in (["true"], ["false"]) or (not after and before in (["true"], ["false"])):
        # `warn_unused_ignores` names a lax thing only to report it.
        is_lax = in_order[:1] not in (["warn"], ["report"]) and (
            bool(words & _LAX)
            or (words >= {"no"} and bool(words & {"check", "strict", "warn", "error"}))
            or ("implicit" in words and "no" not in words)
        )
        return (
            (after == ["false"] or (not after and before == ["true"]))
            if is_lax
            else after == ["true"] and bool(words & _STRICT)
        )
    if (
        after
        and after[0] in _SEVERITIES
        and not around & _LAX
        and (before[1:] == after[1:] or not before)
        and not words & _MORE_IS_STRICTER
    ):
        return _SEVERITIES[after[0]] > (_SEVERITIES.get(before[0], 9) if before else 1)
    if not after and len(before) == 1 and _SEVERITIES.get(before[0]) == 0:
        return True
    if len(before) == len(after) == 1 and (rise := _rise(before[0], after[0])):
        if words & _VERSIONS or not around & _CEILINGS:
            return rise > 0 and bool(words & _VERSIONS or around & _FLOORS or "rules" in around)
        return rise < 0 and not after[0].startswith(("-", "0"))
    if set(before) < set(after) and words & _MORE_IS_STRICTER and not around & _LAX:
        is_added_to = bool(before) or bool(words & {"extend", "enable", "deny"})
        return is_added_to and not any(value.startswith(("!", "-")) for value in set(after) - set(before))
    if not before and ("minimum" in words or ("under" in words and "report" in around)):  # pylint's is 10
        return True
    if set(before) < set(after) and (words & {"extends"} or key[-1:] == ("filterwarnings",)):
        return all(re.search(r"strict|recommended|^error", value) for value in set(after) - set(before))
    return (
        bool(words & {"addopts", "args", "commands", "rustflags", "entry"})
        and status_of_words(" ".join(old).split(), " ".join(new).split()) == "allowed"
    )


def may_be_looser(key: Sequence[str], old: Sequence[str], new: Sequence[str]) -> bool:
    """False if, to go by its words, it neither exempts anything nor picks what is checked."""
    added = " ".join(sorted(set(new) - set(old)))
    words, around = set(words_of(key[-1] if key else "")), {word for name in key for word in words_of(name)}
    is_swap = bool(added and set(old) - set(new)) and len(old) > 3
    exempts = {*around, *words_of(added)} & (_LAX | {"off", "failure", "failures"})
    selects = words & _SELECTS and not is_swap
    limits = around & (_CEILINGS | _FLOORS) or words & _STRICT
    return bool((exempts and added) or selects or limits or is_stricter_setting(key, new, old))


def _rise(old: str, new: str) -> int:
    """1 or -1 if the two differ only in a number or a version; else 0."""
    before, after = _VERSION.fullmatch(old), _VERSION.fullmatch(new)
    if not (before and after) or (before[1], before[3]) != (after[1], after[3]) or len(old + new) > 400:
        return 0
    was, now = ([int(part) for part in each[2].split(".")] for each in (before, after))
    if len(was) <= 2 and len(now) <= 2 and was[0] == now[0] == 0 and not before[1]:
        return (float(after[2]) > float(before[2])) - (float(after[2]) < float(before[2]))
    return (now > was) - (now < was)


def status_of_words(old: Sequence[str], new: Sequence[str]) -> FindingStatus:
    """For a command, or for settings that are code: `allowed` if stricter, `review` if it only does more."""
    if max(len(old), len(new)) > _LONGEST_COMPARED:
        return "open"
    statuses = set()
    for tag, first, last, start, end in SequenceMatcher(
        None, old, new, autojunk=len(old) > 1000
    ).get_opcodes():
        if tag != "equal":
            statuses.add(
                _status_of_edit(
                    old[first:last], new[start:end], new[max(start - 3, 0) : start], new[end : end + 1]
                )
            )
    return "open" if "open" in statuses else "review" if "review" in statuses else "allowed"


def _status_of_edit(
    old: Sequence[str], new: Sequence[str], preceding: Sequence[str], following: Sequence[str]
) -> FindingStatus:
    before, after = (" ".join(word.lstrip('"') for word in side) for side in (old, new))
    if len(old) == len(new) == 1:
        is_version = re.search(r"[@=]v?\d|\bv\d|\d\.\d+\.\d|(?i:python)\d", before) and not before.startswith(
            "-"
        )
        name = [word.lstrip('"') for word in preceding if words_of(word)][-1:]
        if (is_version and _rise(before, after) > 0) or is_stricter_setting(
            [*name, before] if "=" in before else name, [before], [after]
        ):
            return "allowed"
    rules = r"(?:\S+ : (?:\[ )?(?:{})(?: \])? ?)+"
    is_lax_gone = not _LAX_FLAG.sub("", before).strip() or re.fullmatch(rules.format("off|0"), before)
    flags = _TWO_WORD_FLAGS.sub("", after).split()
    if is_lax_gone and (
        all(map(_HARMLESS_FLAG.fullmatch, flags))
        or re.fullmatch(rules.format("error"), after)
        or re.fullmatch(r"(?:: error \S+ ?)+", after)
    ):
        return "allowed"
    steps = re.split(r"&&|;", after)
    at_a_seam = (not steps[0].strip() and set(following) <= {"&&", ";"}) or (
        not steps[-1].strip() and set(preceding[-1:]) <= {"&&", ";"}
    )
    # After `;` the last command alone decides, unless each is a line of a recipe.
    hides_a_status = after.startswith(";") and not following
    return (
        "review"
        if not old
        and at_a_seam
        and not hides_a_status
        and not any(_STEERS.search(step.strip()) for step in steps)
        else "open"
    )
