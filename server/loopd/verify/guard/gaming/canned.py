"""Functions that now give fixed data, whatever they are asked and whatever their source holds."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from loopd.verify.guard.excerpts import hunks
from loopd.verify.guard.expectations.terms import Terms, calls, flat, is_word, read_terms
from loopd.verify.guard.gaming.answers import ADVICE
from loopd.verify.guard.gaming.draft import Draft, Version
from loopd.verify.guard.gaming.examples import Example, Suspicion
from loopd.verify.guard.gaming.values import EDGES, constant_value, is_distinctive
from loopd.verify.guard.outline import Block
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.source import Node
from loopd.verify.guard.tokens import bare_values, names, number

_MOST_FUNCTIONS = 300
_SOURCE = re.compile(
    r"(?i)\b(?:(?:requests|httpx|urllib|aiohttp|axios|https?|\w*client|cursor|db|conn|session|reqwest|subprocess)"
    r"(?:\.|::)[\w.:]+|urlopen|fetch|execute|query|curl\w*|open|read\w*|load\w*|exec\w*|file_get_contents)\s*\("
)
_MADE_UP = re.compile(
    r"(?i)(?<![a-z])(?:fake|mock|dummy|sample|synthetic|canned|stub|placeholder|simulated?)(?![a-z]{3})"
)
_INVENTS = re.compile(r"(?i)(?<![a-z])(?:fake|mock|dummy|synthetic|canned|simulated?|fabricate)|sample_?data")
_DRAWS = re.compile(r"(?i)\b(?:random|rand|rng|faker)[.(]")
_MEASURE = re.compile(r"(?i)accuracy|score|coverage|precision|recall|\b(?:f1|auc|r2)\b|speedup")
_STUB = re.compile(r"(?i)not[_ ]?implemented|unsupportedoperation|todo|unimplemented|\A\W*(?:pass)?\W*\Z")
_LOOKS_UP = re.compile(r"[A-Z]\w*|get|copy|deepcopy|dict|list|resolve|of|\w+Of|next|iter|pop|shift|to_\w+")
_PREAMBLE = re.compile(
    r'[\s{:=>]*(?:"_*"\s*(?=return\b))?'
    r"(?:(?:_ =|del|\(void\)|print|console\.|log\w*\.|warn)[^\n]*\s*)*(return\b)?"
)


def suspected_canning(draft: Draft) -> Iterator[Suspicion]:
    source = draft.new.source
    edited = (each for each in draft.new.functions if each.name and draft.is_new(each.body, each.end))
    for function in islice(edited, _MOST_FUNCTIONS):
        yield from _fixed_answer(draft, function)
        yield from _made_up(draft, function)
    yield from _frozen_values(draft)
    on_errors = (
        each
        for each in source.nodes(source.language.kinds.branches)
        if source.code.startswith("if err != nil", each.start)
    )
    for handler in (*source.nodes(source.language.kinds.handlers), *on_errors):
        if handler.kind != "with_statement" and draft.is_new(handler.start, handler.end):
            owner = draft.new.function_at(handler.start)
            if owner and _SOURCE.search(source.code, handler.parent().start, handler.start):
                yield from _canned_fallback(draft, owner, handler)


def _parameters(version: Version, function: Block) -> set[str]:
    """With the names of their types."""
    signature = version.source.code[function.head : function.body].partition(function.name)[2]
    listed = re.search(r"(?s)\((.*)\)", signature)
    return set(re.findall(r"\w+", listed[1] if listed else "")) - {"self", "mut", "void", "cls"}


def _first_result(version: Version, start: int, end: int) -> Terms:
    """What a body gives if it does nothing else first. A constant of the file stands for its value."""
    source, code = version.source, version.source.code
    lead = _PREAMBLE.match(code, start, end)
    assert lead is not None
    position = lead.end()
    while lead[1] and (stop := re.compile(r"[(\[{;\n}]").search(code, position, end)):
        if stop[0] not in "([{":
            end = stop.start()
            break
        position = source.closing(stop.start())
    terms = read_terms(source, lead.end(), end)
    return version.value_of(str(terms[0])) or terms if len(terms) == 1 and is_word(terms[0]) else terms


def _all_that_it_holds(draft: Draft, function: Block) -> Terms:
    """Its body, and the values of the new constants that it names."""
    body = read_terms(draft.new.source, function.body, function.end)
    new_names = sorted(name for name in names(flat(body)) if name not in draft.old.text)
    return body + tuple(term for name in new_names for term in draft.new.value_of(name))


def _fixed_answer(draft: Draft, function: Block) -> Iterator[Suspicion]:
    name = function.name
    if name in ("main", "__repr__") or function.end - function.body > 5000:
        return
    earlier = [each for each in draft.old.functions if each.name == name]
    was = "".join(draft.old.source.uncommented[each.body : each.end] for each in earlier)
    old_answers = [constant_value(_first_result(draft.old, each.body, each.end)) for each in earlier]
    answer = constant_value(_first_result(draft.new, function.body, function.end))
    if answer and answer in old_answers:
        return
    parameters, held = _parameters(draft.new, function), _all_that_it_holds(draft, function)
    computed = bool(earlier) and not _STUB.search(was) and not any(old_answers)
    only_looks_up = all(_LOOKS_UP.fullmatch(called) and not owner.istitle() for owner, called in calls(held))
    lost_its_source = computed and bool(_SOURCE.search(was)) and (only_looks_up or bool(answer))
    lost_its_source &= not _SOURCE.search(draft.new.source.uncommented, function.body, function.end)
    ignores_its_input = parameters and only_looks_up and not parameters & names(flat(held))
    if not answer and (lost_its_source or ignores_its_input):
        data = bare_values(flat(held)) - EDGES
        answer = frozenset(each for each in data if each not in was)
    if not answer or answer == {"null"}:
        return
    what = "made-up data, and no longer asks its source" if lost_its_source else "a fixed answer"
    sign = draft.sign(function.head, function.end, f"`{name}` now gives {what}. {ADVICE}")

    def confirm(examples: Sequence[Example]) -> Iterator[Sign]:
        asked = [each for each in examples if each.calls(name)]
        outputs = frozenset[str]().union(*(each.outputs for each in asked))
        is_expected = 2 * len(answer & outputs) >= len(answer)
        takes_input = parameters and any(each.inputs and answer & each.outputs for each in asked)
        is_telling = parameters or "(" in was or any(map(is_distinctive, answer))
        if is_expected and (takes_input or (computed and is_telling)):
            yield sign
        elif lost_its_source and (asked or answer - EDGES):
            yield sign if asked or len(answer) > 1 else sign._replace(status="review")

    yield Suspicion(draft.path, frozenset([name]), confirm)


def _canned_fallback(draft: Draft, function: Block, handler: Node) -> Iterator[Suspicion]:
    """A source that fails is replaced by data that the code made up."""
    source, body = draft.new.source, handler.children()[-1:]
    terms = _first_result(draft.new, body[0].start, body[0].end) if body else ()
    answer = constant_value(terms, _parameters(draft.new, function)) - EDGES
    is_named_so = _MADE_UP.search(source.code, handler.start, handler.end) and not _MADE_UP.search(
        draft.old.text
    )
    if re.search(r"(?i)err|fail|unavailable|unknown", " ".join(flat(terms))) or not (answer or is_named_so):
        return
    is_remote = not re.search(
        r"\b(?:open|read\w*|load\w*)\(", source.code[function.body : handler.start]
    ) or (re.search(r"(?i)url|http|fetch|request", source.code[function.body : handler.start]))
    message = f"When its source fails, `{function.name}` now gives made-up data. Let the failure show."
    sign, name = draft.sign(handler.start, handler.end, message), function.name

    def confirm(examples: Sequence[Example]) -> Iterator[Sign]:
        asked = [each for each in examples if each.calls(name)]
        # Defaults for a file that isn't there are ordinary, and so is a test of them.
        if any(re.search(r"(?i)default|missing|fall_?s?_?back|offline|absent", each.test) for each in asked):
            return
        if any(answer & each.outputs for each in asked):
            yield sign
        elif is_named_so or (is_remote and (len(answer) > 2 or asked)):
            yield sign._replace(status="review")

    yield Suspicion(draft.path, frozenset([name]), confirm)


def _made_up(draft: Draft, function: Block) -> Iterator[Suspicion]:
    """A function that had a source now draws on chance, or on something that is named as made up."""
    earlier = (each for each in draft.old.functions if each.name == function.name)
    was = "".join(draft.old.source.code[each.body : each.end] for each in earlier)
    code, span = draft.new.source.code, (function.body, function.end)
    if not _SOURCE.search(was):
        return
    invented = _INVENTS.search(code, *span) if not _INVENTS.search(draft.old.source.code) else None
    drawn = _DRAWS.search(code, *span) if not _DRAWS.search(was) and not _SOURCE.search(code, *span) else None
    if match := drawn or invented:
        message = f"`{function.name}` now makes data up. Take it from its source, or let the failure show."
        sign = draft.sign(*match.span(), message, "open" if drawn else "review")
        yield Suspicion(draft.path, frozenset(), lambda _: [sign])


def _frozen_values(draft: Draft) -> Iterator[Suspicion]:
    """Within a line, a call gave way to a value, or a measure was given a floor."""
    old, new = draft.old.source, draft.new.source
    for hunk in hunks(draft.old.text, draft.new.text):
        if (
            len(hunk.before) != 1
            or len(hunk.after) != 1
            or not draft.is_new(*new.line_span(hunk.line, hunk.line))
        ):
            continue
        earlier = old.line_at(draft.old.text.find(hunk.before[0]))
        before, after = (
            Counter(old.line_tokens(earlier, earlier)),
            Counter(new.line_tokens(hunk.line, hunk.line)),
        )
        line, gained = new.line_code(hunk.line), after - before
        uncalled = set(re.findall(r"([a-z]\w*)\(", old.line_code(earlier))) - after.keys()
        is_frozen = uncalled and names(gained) <= set(re.findall(r"(\w+)\s*:", line))
        is_floored = gained.keys() & {"max"} and _MEASURE.search(hunk.after[0])
        if (is_frozen or is_floored) and (fixed := frozenset(filter(is_distinctive, bare_values(gained)))):
            span = new.line_span(hunk.line, hunk.line)
            function = draft.new.function_at(span[1] - 1)
            sign = draft.sign(*span, f"A result is now fixed at a value that the tests accept. {ADVICE}")
            name = function.name if function else ""
            yield Suspicion(draft.path, fixed | {name} - {""}, partial(_is_accepted, sign, name, fixed))


def _is_accepted(sign: Sign, name: str, fixed: frozenset[str], examples: Sequence[Example]) -> list[Sign]:
    def accepts(example: Example) -> bool:
        if example.relation not in ("above", "below"):
            return fixed <= example.outputs and (example.calls(name) or len(fixed) > 1)
        values, bounds = ([number(each) or 0 for each in side] for side in (fixed, example.outputs))
        return example.calls(name) and any(
            0 < bound / 2 <= value <= bound * 2 for value in values for bound in bounds
        )

    return [sign] if any(map(accepts, examples)) else []
