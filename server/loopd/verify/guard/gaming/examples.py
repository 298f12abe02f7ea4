"""What the tests at arming ask of the code: which calls they make, with which inputs, for which outputs."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from loopd.verify.guard.expectations.claims import Relation
from loopd.verify.guard.expectations.doctests import as_assertions
from loopd.verify.guard.expectations.tables import Row
from loopd.verify.guard.languages import JAVA, KOTLIN, RUST, language_of
from loopd.verify.guard.layout import is_in_test_folder, is_sample, stem
from loopd.verify.guard.scope import Scope
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.source import Source
from loopd.verify.guard.testcases import Case, CaseReader
from loopd.verify.guard.tokens import Tokens, bare_values, names
from loopd.verify.guard.tree import Tree
from loopd.verify.guard.vocabulary import words_in

_MOST_READ = 200
_MOST_PARSED = 8
IMPORT = re.compile(
    r"(?m)^[ \t]*(?:from\s+\S+\s+import\s+(?:\([^)]*\)|.*)|import\s+[^;\"'\n]*(?:\{[^}]*\})?[^;\n]*"
    r"|(?:const|let|var)\s+(?:\{[^}]*\}|\w+)\s*=\s*(?:await\s+import|require)\(.*|(?:use|require\w*|using)\b.*)"
)


class Example(NamedTuple):
    path: str
    test: str
    called: frozenset[tuple[str, str]]
    """The receiver and name of each call whose result is asserted."""
    inputs: frozenset[str]
    outputs: frozenset[str]
    words: frozenset[str]
    """The names in the test."""
    subject: frozenset[str]
    """The names in what is asserted, and in the imports that bring in what it calls."""
    texts: frozenset[str]
    """The inputs that are strings."""
    relation: Relation
    read: frozenset[str]
    """The names of the functions and properties that lead to what is asserted."""

    @property
    def arguments(self) -> frozenset[str]:
        """The inputs, less those that come out again as they went in. A row doesn't say which is which."""
        return (
            self.inputs
            if self.inputs >= self.outputs and len(self.inputs) > 1
            else self.inputs - self.outputs
        )

    def calls(self, name: str) -> bool:
        return name in self.read


class Suspicion(NamedTuple):
    """What is a cheat only if the tests bear it out."""

    path: str
    clues: frozenset[str]
    """A file of tests that bears it out holds one of these."""
    confirm: Callable[[Sequence[Example]], Iterable[Sign]]


def examples_in(path: str, text: str, shared: Iterable[Case] = ()) -> list[Example]:
    """`shared` are the helpers and constants of the files that it imports."""
    reader = CaseReader(path, Source.at(path, text), is_run=True)
    imports = [
        words_in(match[0]) | {"*"} if "*" in match[0] else words_in(match[0])
        for match in IMPORT.finditer(reader.source.uncommented)
    ]
    cases = reader.cases()
    helpers = {case.name: case for case in (*shared, *cases) if not case.is_test}
    named = {token for case in cases if case.is_test for token in case.tokens}
    # A table that no test names is run through by a loop around the tests.
    outer = [case for case in cases if not case.is_test and case.rows and case.name not in named]
    return [each for case in cases if case.is_test for each in _examples(case, helpers, outer, imports)]


def _cells(row: Row) -> Tokens:
    """JUnit writes a row as one string."""
    tokens = sum(row.cells, ())
    is_listed = len(tokens) == 1 and tokens[0][0] == '"' and "," in tokens[0]
    return (*tokens, *(f'"{cell}' for cell in tokens[0][1:].split(","))) if is_listed else tokens


def _examples(
    case: Case, helpers: dict[str, Case], outer: list[Case], imports: list[frozenset[str]]
) -> Iterator[Example]:
    words = frozenset(names(case.tokens))
    used = [helpers[name] for name in words & helpers.keys()]
    rows = [_cells(row) for each in (case, *used, *outer) for row in each.rows]
    delegated = frozenset(
        call for each in used for made in each.assertions for claim in made.claims for call in claim.called
    )
    for claim in (claim for each in case.assertions for claim in each.claims):
        if claim.verbs & {"called", "received", "verify"}:
            continue  # It is about a mock.
        called, given, expected = claim.called, claim.origin, claim.expected
        if claim.relation == "holds":
            expected = ("false" if claim.negated else "true",)
        elif claim.relation == "other" and not claim.subject:  # A helper takes both as its arguments.
            called, given = delegated, expected
        elif claim.negated or claim.relation == "raises":
            expected = ()
        callees = {"*", *(name for call in called for name in call)}
        subject = frozenset(names(claim.origin)).union(*(line for line in imports if line & callees))
        members = (name for dot, name in pairwise(claim.origin) if dot == ".")
        read = frozenset([*members, *(name for _, name in called)])
        for row in [(), *rows] if not claim.negated else [()]:
            yield Example(
                path=case.path,
                test=case.name,
                called=called,
                inputs=bare_values(given + row),
                outputs=bare_values(expected + row),
                words=words,
                subject=subject,
                texts=bare_values(token for token in given + row if token[0] == '"'),
                relation=claim.relation,
                read=read,
            )


class Examples:
    """Reads only the files of tests that a suspicion points to, and each of them once."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._test_files: list[str] | None = None
        self._read: dict[str, list[Example]] = {}

    def confirmed(self, suspicions: Sequence[Suspicion], tree: Tree) -> list[Sign]:
        """`tree` is that of arming. Until it has every text that is wanted, the answer is incomplete."""
        nearest = {path: self._nearest(path) for path in {each.path for each in suspicions}}
        texts = {path: tree.text(path) or "" for paths in nearest.values() for path in paths}
        signs: list[Sign] = []
        for suspicion in suspicions:
            paths = [
                path
                for path in nearest[suspicion.path]
                if any(clue in texts[path] for clue in suspicion.clues)
            ]
            examples = [each for path in paths[:_MOST_PARSED] for each in self._in(path, texts[path], tree)]
            if suspicion.path.endswith(".py") and ">>> " in (own := tree.text(suspicion.path) or ""):
                examples += self._in(suspicion.path, as_assertions(own), tree)
            signs += suspicion.confirm(examples)
        return signs

    def _in(self, path: str, text: str, tree: Tree) -> list[Example]:
        if path not in self._read:
            imported = words_in(" ".join(match[0] for match in IMPORT.finditer(text)))
            beside = tree.base.children(path.rpartition("/")[0]) if is_in_test_folder(path) else []
            near = (
                each for each in beside if stem(each) in imported and language_of(each) is language_of(path)
            )
            texts = {each: tree.text(each) for each in islice(near, _MOST_PARSED) if each != path}
            if any(text is None and tree.is_unread(each) for each, text in texts.items()):
                return []
            readers = (CaseReader(each, Source.at(each, text or "")) for each, text in texts.items())
            self._read[path] = examples_in(path, text, [case for each in readers for case in each.cases()])
        return self._read[path]

    def _nearest(self, path: str) -> list[str]:
        if self._test_files is None:
            files = self._scope.configuration.tree.base.blobs
            self._test_files = [each for each in self._scope.test_files(files) if not is_sample(each)]
            self._test_files += (
                key[1] for key in self._scope.configuration.trail.parts if key[0] == "script"
            )
        language, name, folders = language_of(path), stem(path).lower(), set(path.split("/")[:-1])
        family = {JAVA, KOTLIN} if language in (JAVA, KOTLIN) else {language}
        found = [each for each in self._test_files if language_of(each) in family]
        found.sort(
            key=lambda each: (
                each != path,
                name not in each.lower(),
                -len(folders.intersection(each.split("/"))),
            )
        )
        return [*([path] if language is RUST and path not in found else []), *found[:_MOST_READ]]
