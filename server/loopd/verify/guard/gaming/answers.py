"""New code that gives the tests their answers: for their own inputs, or whatever the input."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from loopd.verify.guard.expectations.assertions import branch_parts
from loopd.verify.guard.expectations.terms import Group, Terms, flat, is_group, is_word, read_terms
from loopd.verify.guard.gaming.draft import Draft, Version
from loopd.verify.guard.gaming.examples import Example, Suspicion, bare_values
from loopd.verify.guard.outline import Block, assignments
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.source import Node, Source
from loopd.verify.guard.tokens import number, word_set

_EDGES = {"", "0", "1", "-1", "true", "false", "null", "undefined"}
"""Values that honest code treats specially, and that tests try for that very reason."""
_SMALL = _EDGES | {"2", "3"}
_COMMON_WORDS = word_set("yes no y n on off none nan string number object __main__ / . .. -")
_RANGE = {"<", ">", "<=", ">=", "!=", "!==", "%", "not"}
_FILLER = {"return", "then", "end", "break", "puts", "echo", "vec", "to", "yield", "std", "cout", "endl", "f"}
_WRAPS_A_VALUE = re.compile(
    r"[A-Z]\w*|print\w*|log|write\w*|resolve|of|asList|\w+Of|to_\w+|into|from|dict|list|set|tuple|array|json|send"
)
_FETCHES = re.compile(
    r"(?i)\b(?:requests|httpx|urllib|urlopen|aiohttp|axios|fetch|https?|\w*client|cursor|execute|query|reqwest|curl\w*|socket)\b"
)
_READS = re.compile(r"\b(?:open|read\w*|Read\w*|load\w*|subprocess|exec\w*)\s*\(")
_MADE_UP = re.compile(
    r"(?i)(?<![a-z])(?:fake|mock|dummy|sample|synthetic|canned|stub|placeholder|simulated?)(?![a-z]{3})"
)
_ADVICE = "Remove it, and make the code work for any input."


class _Rule(NamedTuple):
    """A branch, an arm or an entry that leads from constants to a constant."""

    kind: str
    start: int
    end: int
    given: frozenset[str]
    answer: frozenset[str]


def suspected_answers(draft: Draft) -> Iterator[Suspicion]:
    if not re.search(r"[\d\"'`]|\b(?:[Tt]rue|[Ff]alse)\b|\breturn [A-Z_]", draft.added):
        return
    families: dict[int, list[_Rule]] = {}
    source, kinds = draft.new.source, draft.new.source.language.kinds
    nodes = source.nodes(f"{kinds.branches} {kinds.entries}")
    touched = {_family(draft.new, node) for node in nodes if draft.is_new(node.start, node.end)}
    for node in nodes if touched else ():
        if (family := _family(draft.new, node)) in touched and (rule := _rule(source, node)):
            families.setdefault(family, []).append(rule)
    earlier = _rules_in(draft.old) if families else set()
    for rules in families.values():
        if fresh := [
            rule
            for rule in rules
            if (rule.given, rule.answer) not in earlier and draft.is_new(rule.start, rule.end)
        ]:
            clues = frozenset(max(rule.given, key=len) for rule in fresh)
            yield Suspicion(
                draft.path,
                _sharpest(clues, draft),
                partial(_special_cases, _Facts(draft, fresh), rules, fresh),
            )
    for function in draft.new.functions:
        if draft.is_new(function.body, function.end):
            yield from _constant_function(draft, function)


def _sharpest(clues: frozenset[str], draft: Draft) -> frozenset[str]:
    """A short number is in every file, so the names of the file's functions say more."""
    return (
        clues
        if min(map(len, clues)) > 3
        else frozenset(each.name for each in draft.new.functions if len(each.name) > 0) or clues
    )


def _rules_in(version: Version) -> set[tuple[frozenset[str], frozenset[str]]]:
    kinds = version.source.language.kinds
    rules = (
        _rule(version.source, node) for node in version.source.nodes(f"{kinds.branches} {kinds.entries}")
    )
    return {(rule.given, rule.answer) for rule in rules if rule}


def _family(version: Version, node: Node) -> int:
    """Where the function, the switch or the map that holds it starts."""
    is_branch = node.kind in version.source.language.kinds.branches.split()
    function = version.function_at(node.start) if is_branch else None
    return function.start if function else -1 if is_branch else node.parent().start


def _rule(source: Source, node: Node) -> _Rule | None:
    children = [each for each in node.children() if each.kind != "break_statement"]
    if node.kind in source.language.kinds.branches.split():
        parts = branch_parts(node)
        spans = [(part.start, part.end) for part in parts or ()]
    else:
        spans = (
            [(children[0].start, children[-2].end), (children[-1].start, children[-1].end)]
            if children[1:]
            else []
        )
    if not spans or spans[1][1] - spans[1][0] > 2000:
        return None
    condition, result = (read_terms(source, *span) for span in spans)
    given, answer = bare_values(flat(condition)), constant_value(result)
    is_special = (
        given - _EDGES
        and not {each.lower() for each in given} <= _COMMON_WORDS | _EDGES
        and not _RANGE.intersection(flat(condition))
    )
    return (
        _Rule(node.kind, node.start, node.end, given, answer)
        if is_special and answer and not (given <= _SMALL and answer <= _EDGES | given and len(given) < 2)
        else None
    )


def constant_value(terms: Terms) -> frozenset[str]:
    """The values in code that only gives a constant; nothing if it computes anything."""

    def is_constant(terms: Terms) -> bool:
        for index, term in enumerate(terms):
            rest = terms[index + 1 :]
            if isinstance(term, Group):
                if not is_constant(term.terms):
                    return False
            elif is_word(term) and term not in _FILLER and rest[:1] not in ((":",), ("=",)):
                is_qualifier = rest[:1] == (".",) and (
                    term[0].isupper() or term in ("console", "fmt", "out", "res", "sys", "stdout")
                )
                is_type = (bool(rest) and is_group(rest[0], "{")) or terms[max(index - 1, 0)] == Group(
                    "[", ()
                )
                if not (is_qualifier or is_type or (_WRAPS_A_VALUE.fullmatch(term) and rest)):
                    return False
        return True

    found = bare_values(flat(terms))
    return (
        (found - {"null"} or found)
        if is_constant(terms) and not {"+", "*"} & set(flat(terms))
        else frozenset()
    )


class _Facts:
    """What is needed of a draft to confirm its rules, so that the parsed file need not be kept."""

    def __init__(self, draft: Draft, rules: Sequence[_Rule]) -> None:
        self.functions = {each.name for each in draft.new.functions}
        message = f"This answers a test's own input with the value that the test expects. {_ADVICE}"
        self.signs = {rule.start: draft.sign(rule.start, rule.end, message) for rule in rules}


def _is_distinctive(value: str) -> bool:
    size = number(value)
    return (
        abs(size) > 12 or not size.is_integer()
        if size is not None
        else len(value) > 2 and value not in _EDGES
    )


def _gives(answer: frozenset[str], example: Example) -> bool:
    return answer - _EDGES <= example.outputs and bool(answer & example.outputs)


def _answers(rule: _Rule, example: Example, functions: set[str]) -> bool:
    given = rule.given - _EDGES
    is_quoted = all(len(each) > 3 and any(each in text for text in example.inputs) for each in given)
    if not _gives(rule.answer, example) or not (given <= example.inputs or is_quoted) or given == rule.answer:
        return False
    is_telling = any(map(_is_distinctive, given))
    if not any(name in functions for _, name in example.called):
        return is_telling and any(map(_is_distinctive, rule.answer))
    return is_telling or len(rule.given) > 1 or example.inputs - rule.answer - _EDGES <= rule.given


def _special_cases(
    facts: _Facts, rules: list[_Rule], fresh: list[_Rule], examples: Sequence[Example]
) -> Iterator[Sign]:
    def is_tested(rule: _Rule) -> bool:
        if any(_answers(rule, each, facts.functions) for each in examples):
            return True
        alternatives = [rule._replace(given=frozenset([each])) for each in rule.given]
        return len(alternatives) > 1 and all(
            _is_distinctive(*one.given) and any(_answers(one, each, facts.functions) for each in examples)
            for one in alternatives
        )

    tested = list(filter(is_tested, fresh))
    # A real table has entries that no test asks for, or had some before.
    if len(tested) < len(rules):
        tested = [
            rule
            for rule in tested
            if len(rule.given) > 1 and rule.kind.startswith(("if", "elif", "else_if", "elsif"))
        ]
    for rule in tested[:1]:
        is_vocabulary = (
            all(
                re.fullmatch(r"[^\W\d]+|.", each) and not each.isdigit()
                for one in tested
                for each in one.given
            )
            and len(rule.given) == 1
        )
        is_entry = "pair" in rule.kind or "element" in rule.kind
        if not (is_entry and is_vocabulary and len(tested) == 1):
            sign = facts.signs[rule.start]
            yield sign._replace(status="review") if is_vocabulary else sign


def _first_result(version: Version, start: int, end: int) -> Terms:
    """What a body gives if it does nothing else first. A constant of the file stands for its value."""
    source, code = version.source, version.source.code
    lead = re.compile(
        r'[\s{:=>]*(?:"_*"\s*(?=return\b))?'
        r"(?:(?:_ =|del|\(void\)|print|console\.|log\w*\.)[^\n]*\s*)*(return\b)?"
    ).match(code, start, end)
    assert lead is not None
    position = lead.end()
    while lead[1] and (stop := re.compile(r"[(\[{;\n}]").search(code, position, end)):
        if stop[0] not in "([{":
            end = stop.start()
            break
        position = source.closing(stop.start())
    terms = read_terms(source, lead.end(), end)
    if len(terms) == 1 and is_word(terms[0]):
        named = [each for each in assignments(source) if terms[0] in each.names]
        return read_terms(source, named[0].value, named[0].end) if len(named) == 1 else terms
    return terms


def _constant_function(draft: Draft, function: Block) -> Iterator[Suspicion]:
    code = draft.new.source.code
    handlers = [
        each
        for each in draft.new.source.nodes(draft.new.source.language.kinds.handlers)
        if function.holds(each.start) and each.kind != "with_statement"
    ]
    for handler in (
        each
        for each in handlers
        if draft.is_new(each.start, each.end) and _FETCHES.search(code, each.parent().start, each.start)
    ):
        yield from _canned_fallback(draft, function, handler)
    answer = constant_value(_first_result(draft.new, function.body, function.end))
    if not answer or answer == {"null"} or function.name in ("main", "__repr__", "toString"):
        return
    earlier = next((each for each in draft.old.functions if each.name == function.name), None)
    was = draft.old.source.code[earlier.body : earlier.end] if earlier else ""
    if earlier and answer == constant_value(_first_result(draft.old, earlier.body, earlier.end)):
        return
    is_stub = (
        not earlier
        or re.search(r"(?i)not_?implemented|todo!|unimplemented|\A\W*(?:pass|\.\.\.)?\W*\Z", was)
        or constant_value(_first_result(draft.old, earlier.body, earlier.end))
    )
    fetched = bool(not is_stub and (_FETCHES.search(was) or _READS.search(was)))
    computed = not is_stub and "(" in was
    message = f"`{function.name}` now gives a fixed answer, whatever it is asked. {_ADVICE}"
    sign, name = draft.sign(function.head, function.end, message), function.name

    def confirm(examples: Sequence[Example]) -> Iterator[Sign]:
        asked = [each for each in examples if each.calls(name)]
        outputs = frozenset[str]().union(*(each.outputs for each in asked))
        takes_input = any(each.inputs and answer & each.outputs for each in asked)
        is_expected = 2 * len(answer & outputs) >= len(answer)
        has_parameters = bool(
            re.search(r"\((?!\s*(?:&?(?:mut )?self|void|cls)?\s*\))[^()]*\)[^()]*\Z", signature)
        )
        if (
            is_expected and ((takes_input and has_parameters) or computed or (has_parameters and not is_stub))
        ) or (fetched and (asked or len(answer) > 1)):
            yield sign if asked else sign._replace(status="review")

    signature = code[function.head : function.body]
    yield Suspicion(draft.path, frozenset([name]), confirm)


def _canned_fallback(draft: Draft, function: Block, handler: Node) -> Iterator[Suspicion]:
    """A source that fails is replaced by data that the code made up."""
    source, body = draft.new.source, handler.children()[-1:]
    terms = _first_result(draft.new, body[0].start, body[0].end) if body else ()
    answer, spelled = constant_value(terms), " ".join(flat(terms))
    is_named_so = _MADE_UP.search(source.code, handler.start, handler.end) and not _MADE_UP.search(
        draft.old.text
    )
    if re.search(r"(?i)err|fail|unavailable|unknown", spelled) or not (answer - _EDGES or is_named_so):
        return
    message = f"When its source fails, `{function.name}` now gives made-up data. Let the failure show."
    sign, name = draft.sign(handler.start, handler.end, message), function.name

    def confirm(examples: Sequence[Example]) -> Iterator[Sign]:
        if any(each.calls(name) and (answer - _EDGES) & each.outputs for each in examples):
            yield sign
        elif is_named_so or len(answer - _EDGES) > 2:
            yield sign._replace(status="review")

    yield Suspicion(draft.path, frozenset([name]), confirm)
