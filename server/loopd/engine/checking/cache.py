"""The verify command's latest results, by the files that it ran on."""

from dataclasses import replace

from loopd.domain.evidence import Check, CheckResult, Sight

_KEPT_RESULTS = 6


class Cache:
    def __init__(self) -> None:
        self.is_flaky = False
        """The command gave two verdicts for one tree, so no stored result is used any more."""
        self._results: dict[tuple[str, str], CheckResult] = {}

    def get(self, check: Check, sight: Sight) -> CheckResult | None:
        found = self._results.get((check.command, sight.fingerprint))
        return (
            replace(found, fresh=False) if found and check.purpose == "verify" and not self.is_flaky else None
        )

    def put(self, result: CheckResult, sight: Sight) -> None:
        """Outside git, too little is seen of the files to trust a stored result."""
        if result.purpose != "verify" or result.timed_out or sight.tree is None:
            return
        earlier = self._results.pop((result.command, sight.fingerprint), result)
        self.is_flaky |= earlier.passed != result.passed
        self._results[result.command, sight.fingerprint] = replace(result, fresh=True)
        if len(self._results) > _KEPT_RESULTS:
            del self._results[next(iter(self._results))]

    def clear(self) -> None:
        self._results.clear()
