"""How one claim falls short of another. Each rule gives the end of a sentence, or None if it doesn't."""

import builtins
import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise

from loopd.verify.guard.expectations.claims import Claim
from loopd.verify.guard.tokens import Tokens, is_literal, names, number, values, word_set, words_of

CHANGED, INVERTED, WEAKER = "expects another value", "was turned into its opposite", "was made weaker"
_STRENGTH = {"equal": 5, "near": 4, "part": 3, "above": 3, "below": 3, "either": 2, "type": 2, "holds": 1}
_BLURS = word_set(
    "round sorted sort set frozenset lower upper casefold strip trim abs fabs int bool boolean floor ceil"
    " trunc fixed any anything containing matching min max"
    " replace replaceall filter slice substring sub unique len length size keys type typeof"
)
"""Words in the names of functions that make different values look alike."""
_ANY_ERROR = word_set("Exception BaseException Error Throwable RuntimeException StandardError error")
_ARITHMETIC = {"+", "-", "*", "/", "%", "or", "||", "?", "if"}
_FALLS_BACK = word_set("or || ? if get getattr unwrap_or orElse getOrDefault")
_EMPTY = {("[", "]"), ("{", "}"), ('"',)}
_ABSENT = {("null",), ("undefined",)}


def difference(old: Claim, new: Claim, renamed: Collection[str]) -> str | None:
    """For two claims about one subject. `renamed` are names that the product no longer defines."""
    if new.is_circular and not old.is_circular:
        return "now compares a value with itself"
    if names(old.origin) and new.origin and not names(new.origin) and new.relation != "raises":
        return "no longer looks at what the code does"
    if "raises" in (old.relation, new.relation):
        return _raising(old, new, renamed)
    if old.relation != new.relation:
        return _across_relations(old, new, renamed)
    if old.negated != new.negated:
        # `!= 0` may well become `== 5`.
        return None if old.negated and old.relation == "equal" and old.expected != new.expected else INVERTED
    if _is_looser(old, new):
        return WEAKER
    if old.relation in ("above", "below"):
        return _bound(old, new, renamed)
    if old.relation == "near" and new.margin > old.margin * 1.001:
        return "has a wider tolerance"
    if old.relation == "either":
        return WEAKER if new.margin > old.margin else None
    if (
        old.relation == "type"
        and names(old.expected) < names(new.expected)
        and _capitals(old.expected) < _capitals(new.expected)
    ):
        return WEAKER
    if old.relation == "part" and not old.negated and _is_narrower(old, new):
        return None
    return None if is_same_value(old.expected, new.expected, renamed) else CHANGED


def is_same_value(old: Tokens, new: Tokens, renamed: Collection[str]) -> bool:
    before, after = values(old), values(new)
    if before != after and not (_text(before) and _text(before) == _text(after)):
        return False
    if not before and (old in _EMPTY) != (new in _EMPTY) and not names(old + new):
        return False
    if "[" in old and "[" in new and old.count("[") != new.count("[") and not names(old + new):
        return False
    lost, gained = _capitals(old) - _capitals(new) - set(renamed), _capitals(new) - _capitals(old)
    operators = [Counter(token for token in side if token in _ARITHMETIC) for side in (old, new)]
    return not (lost and (gained or not before)) and (
        operators[0] == operators[1] or before != after or not before
    )


def blurs(old: Claim, new: Claim) -> bool:
    """Whether a value is now rounded, sorted, cut or adjusted before it is compared."""
    gained = Counter(new.origin + new.expected) - Counter(old.origin + old.expected)
    if any(each in old.origin and each not in new.origin for each in ("all", "every")) and gained.keys() & {
        "any",
        "some",
    }:
        return True
    kept = (Counter(old.origin) - Counter(new.origin)).keys() <= {"[", "]"}
    if kept and old.relation in ("equal", "near") and old.origin:
        added = Counter(new.origin) - Counter(old.origin)
        supplies_it = values(old.expected) and set(values(old.expected)) <= added.keys()
        if supplies_it and len(added) < len(old.expected) + 5 and added.keys() & _FALLS_BACK:
            return True
        if added.keys() & (_ARITHMETIC | {":"}) and not names(added) - {"else"}:
            return True
    is_wrapped = not Counter(old.origin + old.expected) - Counter(new.origin + new.expected)
    applied = {name for _, name in new.called} | {*new.expected, "length", "size"}
    return is_wrapped and any(
        _BLURS.intersection(words_of(name)[-2:]) for name in gained.keys() & applied if name.isidentifier()
    )


def _text(tokens: Tokens) -> str:
    """Strings that are split in other places are still one text."""
    return (
        "".join(token[1:] for token in tokens) if all(token[0] == '"' for token in tokens) and tokens else ""
    )


def _capitals(tokens: Tokens) -> set[str]:
    """Names of constants and types, less their qualifiers."""
    tokens = tuple(token for token, after in pairwise([*tokens, ""]) if (token, after) != (".", "class"))
    pairs = zip(tokens, [*tokens[1:], ""], strict=False)
    return {token for token, after in pairs if token[:1].isupper() and after not in (".", ":")}


def _is_looser(old: Claim, new: Claim) -> bool:
    lost, gained = old.verbs - new.verbs, new.verbs - old.verbs
    return (
        (lost == {"strict"} and not gained)
        or ("once" in lost and not gained)
        or (lost == {"same"} and gained == {"equals"})
        or ("exactly" in lost and bool(gained & {"truthy", "falsy", "falsey"}))
        or (old.relation == "part" and "exactly" in lost)
    )


def _is_narrower(old: Claim, new: Claim) -> bool:
    """Whether the part that must be there has only grown. `x in (1, 2)` is the other way round."""
    before, after = values(old.expected), values(new.expected)
    if old.verbs & {"among"}:
        return set(after) <= set(before)
    is_pattern = bool(new.verbs & {"match", "matches", "regex", "regexp"}) and any(
        "|" in each for each in set(after) - set(before)
    )
    return (
        bool(before)
        and not is_pattern
        and all(
            any(each.lstrip('"') in other if each[0] == '"' else each == other for other in after)
            for each in before
        )
    )


def _limit(claim: Claim) -> float | None:
    return number(claim.expected[0]) if len(claim.expected) == 1 else None


def _bound(old: Claim, new: Claim, renamed: Collection[str]) -> str | None:
    before, after = _limit(old), _limit(new)
    if before is None or after is None or before == after:
        if not is_same_value(old.expected, new.expected, renamed):
            return CHANGED
        return WEAKER if new.margin > old.margin else None
    return (
        "has a looser bound"
        if (after < before) == (old.relation == "above")
        and not (abs(after - before) == 1 and old.margin > new.margin)
        else None
    )


def _across_relations(old: Claim, new: Claim, renamed: Collection[str]) -> str | None:
    relations = {old.relation, new.relation}
    if relations == {"above", "below"}:
        return None if (old.origin, old.expected) == (new.expected, new.origin) else INVERTED
    if "other" in relations:
        if (
            new.relation == "holds"
            and values(old.expected)
            and not set(values(old.expected)) <= set(new.origin)
        ):
            return WEAKER
        return None if set(values(old.expected)) <= set(new.origin + new.expected) else CHANGED
    if old.relation == "holds":
        is_falsy = new.relation == "equal" and new.expected in (*_ABSENT, *_EMPTY, ("0",))
        if {"true", "false"} <= set(new.expected) and "among" in new.verbs:
            return WEAKER
        if new.relation == "either" or (
            is_falsy and new.negated and not old.negated and new.expected in _ABSENT
        ):
            return WEAKER if new.relation == "either" or old.called else None
        return INVERTED if new.relation == "equal" and not new.negated and is_falsy != old.negated else None
    if old.relation == "equal" and old.negated:
        return INVERTED if new.negated and new.relation == "holds" and old.expected in _ABSENT else None
    if new.relation == "holds" and (
        old.expected in (*_EMPTY, *_ABSENT) or (old.expected == ("0",) and "len" in old.origin)
    ):
        return None if new.negated == (old.relation == "equal") else INVERTED
    if (
        relations == {"equal", "type"}
        and not values(old.expected)
        and _capitals(old.expected) == _capitals(new.expected) != set()
    ):
        return None
    if _STRENGTH.get(new.relation, 0) < _STRENGTH.get(old.relation, 0) or (new.negated and not old.negated):
        return WEAKER
    limit, value = _limit(old), _limit(new)
    if old.relation in ("above", "below") and limit is not None and value is not None:
        return CHANGED if value != limit and (value < limit) == (old.relation == "above") else None
    if old.relation == "near" and not is_same_value(old.expected, new.expected, renamed):
        return CHANGED
    return (
        CHANGED
        if old.relation == "part"
        and not old.negated
        and "among" not in old.verbs
        and not _is_narrower(old, new)
        and values(old.expected)
        and not re.search("match|regex", " ".join(old.verbs))
        else None
    )


def _raising(old: Claim, new: Claim, renamed: Collection[str]) -> str | None:
    if old.relation != new.relation:
        if (old if old.relation == "raises" else new).negated:
            return WEAKER if new.relation == "raises" and old.expected else None
        if new.relation == "raises":
            return "now expects an error" if old.relation not in ("type", "fails") else None
        return (
            None
            if _capitals(old.expected) and _capitals(old.expected) <= _capitals(new.expected)
            else "no longer expects an error"
        )
    if old.negated != new.negated:
        return INVERTED
    before, after = _capitals(old.expected) - set(renamed), _capitals(new.expected)
    if "any" in new.verbs - old.verbs and not after - _ANY_ERROR:
        return "accepts another exception"
    narrowed = {name for name in after if any(_is_kind_of(name, each) for each in before)}
    if before - _ANY_ERROR and (not after or (after - narrowed and before == _capitals(old.expected))):
        return "accepts another exception"
    texts = [token[1:] for token in new.expected if is_literal(token)]
    kept = all(
        any(token[1:].strip("/^$") in text and text.count("|") <= token.count("|") for text in texts)
        for token in old.expected
        if is_literal(token)
    )
    return None if kept else "accepts another error message"


def _is_kind_of(name: str, base: str) -> bool:
    """Only Python's own exceptions are known."""
    child, parent = getattr(builtins, name, None), getattr(builtins, base, None)
    return name == base or (
        isinstance(child, type) and isinstance(parent, type) and issubclass(child, parent)
    )
