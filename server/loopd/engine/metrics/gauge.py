"""Running the metric command once, and reading its number."""

from dataclasses import replace
from typing import Any

import re2

from loopd.domain.errors import Refusal
from loopd.domain.metrics.model import Metric
from loopd.domain.metrics.numbers import Quantity, Unreadable, last_number, number_at
from loopd.domain.text import last_line, plain
from loopd.engine.workdirs.workdir import Workdir
from loopd.processes.patterns import Pattern
from loopd.verify.runner import ShellResult

_READ_CHARACTERS = 1_000_000


class Gauge:
    def __init__(self, metric: Metric, timeout: float) -> None:
        self._metric, self._timeout = metric, timeout
        self._pattern = compiled(metric.pattern) if metric.pattern else None

    async def run(self, workdir: Workdir) -> ShellResult:
        log = f"{workdir.subject}/metric.log"
        result = await workdir.run(self._metric.command, "metric", self._timeout, log)
        return replace(result, output=plain(result.output[-_READ_CHARACTERS:]))

    def read(self, result: ShellResult) -> Quantity:
        """Raises Unreadable."""
        if result.timed_out:
            raise Unreadable("timed out")
        if result.exit_code:
            said = last_line(result.output)
            raise Unreadable(f"exited with {result.exit_code}{said and ': '}{said.rstrip('.')}")
        if self._pattern is None:
            return last_number(result.output)
        matches = [match for match in self._pattern.finditer(result.output) if match[1] is not None]
        if not matches:
            raise Unreadable("printed nothing that matches the metric's pattern")
        return number_at(result.output, *matches[-1].span(1))

    async def value(self, workdir: Workdir) -> float:
        """In the metric's own unit. Raises Unreadable."""
        return self.read(await self.run(workdir)).in_unit(self._metric.unit)


def compiled(pattern: str) -> Any:
    Pattern(pattern)  # It words the refusal of a pattern that is not valid.
    expression = re2.compile(f"(?m){pattern}")
    if not expression.groups:
        message = r"The metric's pattern needs a group around the value, as in `mean: (\S+)`."
        raise Refusal("invalid_pattern", message)
    return expression
