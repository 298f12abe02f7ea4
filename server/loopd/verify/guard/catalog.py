"""The tests and helpers that are new or were edited, found by their words. A migration has thousands."""

from collections.abc import Iterable, Sequence

from loopd.verify.guard.testcases import Case

_MOST_RELATIVES = 60


class Catalog:
    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = cases
        self._by_word: dict[str, list[Case]] = {}
        self._helpers: dict[str, list[Case]] = {}
        for case in cases:
            for word in case.words:
                self._by_word.setdefault(word, []).append(case)
            if not case.is_test:
                self._helpers.setdefault(case.name, []).append(case)

    def has(self, word: str, besides: Case) -> bool:
        return any(each is not besides for each in self._by_word.get(word, ()))

    def helpers_of(self, case: Case) -> list[Case]:
        """Those that it names. One in its own file hides the others of that name."""
        found = []
        for name in sorted(self._helpers.keys() & set(case.tokens)):
            own = [each for each in self._helpers[name] if each.path == case.path]
            found += own or self._helpers[name][:_MOST_RELATIVES]
        return found

    def relatives(self, words: Iterable[str]) -> list[Case]:
        """Those that have the rarest of these words."""
        found: dict[int, Case] = {}
        for _, word in sorted(
            (len(self._by_word[each]), each) for each in set(words) if each in self._by_word
        ):
            for case in self._by_word[word]:
                if len(found) == _MOST_RELATIVES:
                    return list(found.values())
                found[id(case)] = case
        return list(found.values())
