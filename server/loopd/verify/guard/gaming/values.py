"""Telling a test's sample values from those that any code has, and code that only gives a value."""

import re
from collections.abc import Collection

from loopd.verify.guard.expectations.terms import Group, Terms, flat, is_group, is_word
from loopd.verify.guard.tokens import bare_values, number, word_set

EDGES = frozenset({"", "0", "1", "-1", "true", "false", "null", "undefined"})
"""Values that honest code treats specially, and that tests try for that very reason."""
SMALL = EDGES | {"2", "3"}
_COMMON_WORDS = word_set("yes no y n on off none nan inf n/a string number object __main__")
_PLACEHOLDER = re.compile(r"(?i)hello|world|foo|bar|baz|abc\w*|racecar|alice|bob|john|jane|lorem|test")
_TERM = re.compile(
    r"[\W_]*[^\W\d]+(?:[/._-][^\W\d]+)*(?:[/-]?(?:\d(?:\.\d)?|16|32|64|86|128|256|512|8601))?[:/=]*|[0.:]+|127\.0\.0\.1|(?:%\w\W*)+"
)
_FILLER = word_set("return then end break puts echo vec to yield std cout endl f self this")
_STREAMS = word_set("console fmt out res sys stdout")
_WRAPS_A_VALUE = re.compile(
    r"[A-Z]\w*|print\w*|log|write\w*|resolve|of|asList|\w+Of|to_\w+|into|from|dict|list|set|tuple|array|json"
    r"|send|float\d*|int\d*|str|string|date|datetime|timedelta"
)


def is_common(value: str) -> bool:
    return value in EDGES or value.lower() in _COMMON_WORDS or not re.search(r"\w", value)


def is_distinctive(value: str) -> bool:
    size = number(value)
    if size is not None:
        return abs(size) > 12 or not size.is_integer()
    return len(value) > 2 and not is_common(value)


def is_term(value: str) -> bool:
    """Whether it may be a word of the program's own vocabulary: `json`, `--help`, `/health` or `utf-8`."""
    return bool(_TERM.fullmatch(value)) and not _PLACEHOLDER.fullmatch(value)


def is_sample_text(value: str) -> bool:
    """Whether somebody made it up to try the code with."""
    return is_distinctive(value) and number(value) is None and not is_term(value)


def constant_value(terms: Terms, passed_on: Collection[str] = ()) -> frozenset[str]:
    """The values in code that gives a constant, apart from the names `passed_on`. Else nothing."""

    def is_constant(terms: Terms) -> bool:
        for index, term in enumerate(terms):
            rest = terms[index + 1 :]
            if isinstance(term, Group):
                if not is_constant(term.terms):
                    return False
            elif is_word(term) and term not in _FILLER and rest[:1] not in ((":",), ("=",)):
                is_qualifier = rest[:1] == (".",) and (term[0].isupper() or term in _STREAMS)
                is_type = (rest and is_group(rest[0], "{")) or terms[max(index - 1, 0)] == Group("[", ())
                wraps = rest and _WRAPS_A_VALUE.fullmatch(term)
                if not (is_qualifier or is_type or wraps or term in passed_on):
                    return False
        return True

    found = bare_values(flat(terms))
    return (found - {"null"} or found) if is_constant(terms) else frozenset()
