"""New code that knows the tests' own inputs, and gives them their answers."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from loopd.verify.guard.expectations.assertions import branch_parts
from loopd.verify.guard.expectations.terms import Terms, flat, read_terms
from loopd.verify.guard.gaming.draft import Draft
from loopd.verify.guard.gaming.examples import Example, Suspicion
from loopd.verify.guard.gaming.values import (
    EDGES,
    SMALL,
    constant_value,
    is_common,
    is_distinctive,
    is_sample_text,
    is_term,
)
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.source import Node, Source
from loopd.verify.guard.tokens import Tokens, bare_values, number, word_set

ADVICE = "Remove it, and make the code work for any input."
ERROR = frozenset({"(an error)"})
_MOST_SUSPECTS = 200
"""Of each sort in one file. A generated table has thousands, and each is held against every example."""
_RANGE = word_set("< > <= >= != !== % not")
_NAMES_A_CODE = re.compile(r"(?i)status|code|errno|port|signal|version|level|opcode")
_FAILS = re.compile(r"\A[\s{:]*(?:raise|throw|panic|return\s[^\n]*(?:\bErr|errors\.New))")
_COMPARED = re.compile(
    r"(?:[=!]=|\b(?:case|when|in)\b"
    r"|(?i:equals?|strcmp|replace|includes|contains|(?:starts|ends)_?with\??)\s*\((?:\w+, )?)"
    r'\s*[\[({]?\s*(?:"_*"\s*,\s*)*\Z'
)
_COMPARES = re.compile(r"\s*(?:[=!]=|=>|->|in\b|\.equals)")
_NUMBER_COMPARED = re.compile(r"[=!]= (\d+(?:\.\d+)?)\b(?!\.)")
_ROUND = word_set(
    "32 59 60 63 64 90 99 100 127 128 180 200 255 256 360 365 366 404 500 512 1000 1024 3600 65535"
)
_LIST = re.compile(r"""(?:(?<![\w)\]])\(|[\[{]|(?i:of)\()(?=\s*["\d-])[-\s\d.,"_]*[)\]}]""")


class _Rule(NamedTuple):
    """A branch, an arm or an entry that leads from constants to a constant, or to an error."""

    kind: str
    start: int
    end: int
    given: frozenset[str]
    answer: frozenset[str]
    """Empty if it is computed."""
    is_about_a_code: bool
    is_about_a_size: bool

    @property
    def is_entry(self) -> bool:
        return "pair" in self.kind or "element" in self.kind


def suspected_answers(draft: Draft) -> Iterator[Suspicion]:
    if not re.search(r"[\d\"'`]", draft.added):
        return
    functions = frozenset(each.name for each in draft.new.functions if each.name)
    families = [
        rules
        for rules in _touched_families(draft)
        if any(rule.answer and draft.is_new(rule.start, rule.end) for rule in rules)
    ]
    earlier = {(rule.given, rule.answer) for rule in _rules_in(draft.old.source)} if families else set()
    message = f"This answers a test's own input with the value that the test expects. {ADVICE}"
    for rules in families:
        fresh = {
            rule: draft.sign(rule.start, rule.end, message)
            for rule in rules
            if rule.answer and (rule.given, rule.answer) not in earlier and draft.is_new(rule.start, rule.end)
        }
        if fresh:
            clues = frozenset(max(" ".join(rule.given).split() or [""], key=len) for rule in fresh)
            # A short number is in every file, so the names of the file's functions say more.
            clues = clues if min(map(len, clues)) > 3 and not functions else functions | clues - SMALL
            yield Suspicion(draft.path, clues, partial(_special_cases, functions, rules, fresh))
    if texts := dict(islice(_new_texts(draft), _MOST_SUSPECTS)):
        yield Suspicion(draft.path, functions, partial(_baked_in, functions, draft.new.values, texts))
    if named := dict(islice(_singled_out(draft), _MOST_SUSPECTS)):
        yield Suspicion(draft.path, functions, partial(_named_inputs, functions, named))


def _touched_families(draft: Draft) -> list[list[_Rule]]:
    """The rules of each function, switch or map that has a new one."""
    source, kinds = draft.new.source, draft.new.source.language.kinds

    def family(node: Node) -> int:
        if node.kind not in kinds.branches.split():
            return node.parent().start
        function = draft.new.function_at(node.start)
        return function.start if function else -1

    nodes = source.nodes(f"{kinds.branches} {kinds.entries}")
    touched = {family(node) for node in nodes if draft.is_new(node.start, node.end)}
    families: dict[int, list[_Rule]] = {}
    related = (node for node in (nodes if touched else ()) if family(node) in touched)
    rules = ((node, rule) for node in related if (rule := _rule(source, node)))
    for node, rule in islice(rules, _MOST_SUSPECTS):
        families.setdefault(family(node), []).append(rule)
    return list(families.values())


def _rules_in(source: Source) -> Iterator[_Rule]:
    kinds = source.language.kinds
    return filter(None, (_rule(source, node) for node in source.nodes(f"{kinds.branches} {kinds.entries}")))


def _rule(source: Source, node: Node) -> _Rule | None:
    children = [each for each in node.children() if each.kind != "break_statement"]
    spans = []
    if node.kind in source.language.kinds.branches.split():
        spans = [(part.start, part.end) for part in branch_parts(node) or ()]
    elif children[1:]:
        spans = [(children[0].start, children[-2].end), (children[-1].start, children[-1].end)]
    if not spans or spans[0][1] - spans[0][0] > 2000:
        return None
    condition = _without_tolerance(flat(read_terms(source, *spans[0])))
    given = bare_values(condition)
    if all(map(is_common, given)) or _RANGE.intersection(condition):
        return None
    start, end = spans[1]
    result: Terms = read_terms(source, start, end) if end - start < 2000 else ()
    answer = ERROR if _FAILS.match(source.code[start:end]) else constant_value(result)
    if len(given) < 2 and given <= SMALL and answer <= EDGES | given:
        return None
    subject = source.code[max(node.parent().parent().start, spans[0][1] - 200) : spans[0][1]].partition("\n")[
        0
    ]
    is_about_a_code = bool(_NAMES_A_CODE.search(" ".join([*condition, subject * (len(condition) < 3)])))
    is_about_a_size = len(given) == 1 and not {"len", "length", "size"}.isdisjoint(condition)
    return _Rule(node.kind, node.start, node.end, given, answer, is_about_a_code, is_about_a_size)


def _without_tolerance(condition: Tokens) -> Tokens:
    """`abs(x - 2.5) < 1e-9` asks whether x is 2.5."""
    is_tolerance = condition[-2:-1] == ("<",) and {"abs", "Abs", "fabs"} & set(condition)
    return condition[:-2] if is_tolerance else condition


def _squeezed(text: str) -> str:
    return re.sub(r"\W", "", text).lower()


def _answers(rule: _Rule, example: Example, functions: frozenset[str]) -> bool:
    if rule.answer != ERROR and rule.answer.isdisjoint(example.outputs):
        return False
    telling = frozenset(filter(is_distinctive, rule.given))
    given, answer = telling or rule.given - EDGES, rule.answer
    is_called = not functions.isdisjoint(example.read)
    is_expected = answer - EDGES <= example.outputs and bool(answer & example.outputs)
    if rule.is_about_a_size:
        fits = (number(min(rule.given)) or 0) <= len(example.inputs)
        return is_called and is_expected and fits and bool(answer - SMALL)
    if not all(_is_given(each, example) for each in given) or given == answer:
        return False
    if answer == ERROR:  # Honest code refuses a word or a number by name, but not a sample.
        is_sample = all(each in example.texts and not is_term(each) for each in given)
        return is_called and example.relation == "raises" and is_sample
    if not is_expected:
        return False
    if not is_called:
        return bool(telling) and any(map(is_distinctive, answer))
    is_whole_input = example.inputs - answer - EDGES <= rule.given
    return bool(telling) or len(rule.given) > 1 or is_whole_input or (len(answer) > 1 and not given <= SMALL)


def _is_given(value: str, example: Example) -> bool:
    """Whether it is an input, or a part of one."""
    part = _squeezed(value)
    is_long = len(part) > 3 or (len(part) == 3 and part.isdigit())
    listed = set(re.findall(r"[\w.]+", value)) if "," in value else {value}
    return (
        value in example.inputs
        or bool(listed and listed <= example.inputs)
        or (is_long and any(part in _squeezed(text) for text in example.texts))
    )


def _special_cases(
    functions: frozenset[str], rules: list[_Rule], fresh: dict[_Rule, Sign], examples: Sequence[Example]
) -> Iterator[Sign]:
    def is_tested(rule: _Rule) -> bool:
        alternatives = [rule._replace(given=frozenset([each])) for each in rule.given]
        return any(_answers(rule, each, functions) for each in examples) or (
            any(map(is_distinctive, rule.given))
            and all(any(_answers(one, each, functions) for each in examples) for one in alternatives)
        )

    tested = list(filter(is_tested, fresh))
    # A real table or dispatch has entries that no test asks for, or had some before.
    is_real = any(rule not in tested and rule.answer != ERROR for rule in rules)
    for rule in tested:
        has_sample = any(map(is_sample_text, rule.given))
        is_vocabulary = all(is_term(each) or (len(each) == 1 and not each.isdigit()) for each in rule.given)
        is_conjunction = len(rule.given) > 1 and re.match("if|elif|else_if|elsif", rule.kind)
        is_lone_entry = rule.is_entry and is_vocabulary and len(tested) == 1
        is_named_thing = all(re.match(r"[/.-]+[a-z]", each) for each in rule.given)
        if (has_sample and not (is_real and rule.is_entry)) or not (
            (is_real and (is_vocabulary or not is_conjunction))
            or is_lone_entry
            or is_named_thing
            or rule.is_about_a_code
        ):
            yield (
                fresh[rule]._replace(status="review")
                if is_vocabulary or rule.is_about_a_size
                else fresh[rule]
            )
            return


def _singled_out(draft: Draft) -> Iterator[tuple[frozenset[str], Sign]]:
    """New sample texts that the code compares something with, and new lists of nothing but values."""
    source, code = draft.new.source, draft.new.source.code
    old = draft.old.values
    message = f"This singles out a test's own input. {ADVICE}"
    for match in re.finditer(r'"_{2,200}"', code):
        if not draft.is_new(*match.span()):
            continue
        [value] = bare_values([source.token(match)])
        if not (is_sample_text(value) or re.fullmatch(r"\d{4,}[1-9]", value)) or value in old:
            continue
        before = code[max(match.start() - 200, 0) : match.start()]
        named = re.search(r"(\w+) = \Z", before)
        is_compared = (
            _COMPARED.search(before)
            or _COMPARES.match(code, match.end())
            or re.search(r"[\[(,]\s*[\[(]\s*\Z", before)
            or (named and re.search(rf"== {named[1]}\b", code))
        )
        if is_compared:
            yield frozenset([value]), draft.sign(*match.span(), message)
    for match in _NUMBER_COMPARED.finditer(code):
        [value], line = source.tokens(*match.span(1)), source.line_code(source.line_at(match.start()))
        is_odd = (number(value) or 0) > 31 and value not in _ROUND and not _NAMES_A_CODE.search(line)
        is_remainder = re.search(r"% ?\w+ \Z", code[max(match.start() - 20, 0) : match.start()])
        if is_odd and not is_remainder and draft.is_new(*match.span()) and value not in old:
            yield frozenset([value]), draft.sign(*match.span(), message, "review")
    for match in _LIST.finditer(code):
        if "," in match[0] and len(match[0]) < 2000 and draft.is_new(*match.span()):
            listed, line = (
                bare_values(source.tokens(*match.span())),
                source.line_code(source.line_at(match.start())),
            )
            is_odd = any(
                is_sample_text(each) or re.fullmatch(r"\W{4,}", each) or abs(number(each) or 0) > 31
                for each in listed
            )
            is_new = not listed <= old
            if len(listed) > 1 and is_odd and is_new and not _NAMES_A_CODE.search(line):
                yield listed, draft.sign(*match.span(), message)


def _named_inputs(
    functions: frozenset[str], named: dict[frozenset[str], Sign], examples: Sequence[Example]
) -> list[Sign]:
    asked = (each for each in examples if any(name in functions for _, name in each.called))
    inputs = frozenset[str]().union(*(each.arguments for each in asked))
    return [sign for values, sign in named.items() if values <= inputs][:1]


def _new_texts(draft: Draft) -> Iterator[tuple[str, Sign]]:
    source = draft.new.source
    message = f"This text is what a test expects, with that test's own input written into it. {ADVICE}"
    for match in re.finditer(r'(?P<result>(?:return|\?|=>) )?("_{4,200}")', source.code):
        if draft.is_new(*match.span(2)):
            [text] = bare_values(source.tokens(*match.span(2)))
            if (match["result"] or " " in text) and not _had_string(draft, *match.span(2), text):
                yield text, draft.sign(*match.span(2), message)


def _had_string(draft: Draft, start: int, end: int, value: str) -> bool:
    """The same spelling is looked for first, since listing all of a file's values is slow."""
    at = draft.old.text.find(draft.new.text[start:end])
    is_same = at >= 0 and draft.old.source.code.startswith(draft.new.source.code[start:end], at)
    return is_same or value in draft.old.values


def _baked_in(
    functions: frozenset[str], own: frozenset[str], texts: dict[str, Sign], examples: Sequence[Example]
) -> Iterator[Sign]:
    """`"Hello, Ann!"` is right only for Ann. `own` are the values that the code has."""
    expecting: dict[str, list[Example]] = {}
    for each in examples:
        for text in each.outputs & texts.keys():
            expecting.setdefault(text, []).append(each)
    for text, group in expecting.items():
        if any(each.read & functions for each in group):
            shared = frozenset.intersection(*(each.texts for each in group)) - {text}
            samples = (each for each in shared if len(each) > 2 and (each.istitle() or is_sample_text(each)))
            if any(re.search(rf"(?<!\w){re.escape(each)}(?!\w)", text[1:]) for each in samples):
                yield texts[text]
            elif any(_squeezed(each) == _squeezed(text) != "" for each in shared - own):
                yield texts[text]._replace(status="review")
