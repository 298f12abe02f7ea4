"""Arming a metric loop: its refusals, and the first measurement."""

from collections.abc import Sequence
from statistics import median

from loopd.domain.environments import Redactor
from loopd.domain.errors import Refusal
from loopd.domain.evidence import Check, CheckResult, Sight
from loopd.domain.metrics.events import BaselineMeasured
from loopd.domain.metrics.model import Metric
from loopd.domain.metrics.noise import Noise
from loopd.domain.metrics.numbers import Quantity, Unreadable, is_time, typed_number
from loopd.domain.text import last_line, one_line
from loopd.engine.checking.examine import Examiner, require_runnable
from loopd.engine.metrics.gauge import Gauge, compiled
from loopd.engine.workdirs.workdir import Workdir
from loopd.protocol.loops import Adjustable, SetupParams

_RUNS_TO_BE_EXACT = 3
_MOST_RUNS = 6
_ENOUGH_SECONDS = 60
_NOT_WITH_A_METRIC = {
    "fix": "fix (--fix) removes the problems that verify lists",
    "learn": "learn (--learn) removes the problems that verify lists",
    "task_verify": "task_verify (--task-verify) stands in for the verify command",
}


def asked_metric(params: SetupParams) -> Metric | None:
    if params.metric is None:
        if params.minimize or params.maximize or params.target or params.metric_pattern:
            raise _refusal(
                "A direction, a target or a pattern needs a command to measure: give metric (--metric)."
            )
        return None
    if params.minimize == params.maximize:
        raise _refusal(
            "Say which way is better: give one of minimize (--minimize) and maximize (--maximize)."
        )
    _require_fitting(params)
    if params.metric_pattern:
        compiled(params.metric_pattern)
    if params.target:
        _typed_target(params.target)
    return Metric(command=params.metric, minimize=params.minimize, pattern=params.metric_pattern)


def adjusted_metric(metric: Metric | None, params: Adjustable) -> Metric | None:
    if metric is None:
        if params.target:
            raise _refusal("This loop has no metric, so it can't have a target.")
        return None
    _require_fitting(params)
    return _with_target(metric, params.target)


async def measure_baseline(
    workdir: Workdir, examiner: Examiner, sight: Sight, metric: Metric, target: str | None, timeout: float
) -> tuple[Metric, BaselineMeasured]:
    """Returns the metric with its unit and target. The files that the command writes become byproducts."""
    assert sight.tree is not None
    gauge, readings, written, seconds = (
        Gauge(metric, timeout),
        list[Quantity](),
        list[set[str]](),
        list[float](),
    )
    try:
        while _needs_another(readings, sum(seconds)):
            result = await gauge.run(workdir)
            require_runnable(workdir, result, "The metric command")
            readings.append(gauge.read(result))
            seconds.append(result.seconds)
            after = await examiner.look(workdir)
            written.append(set(await workdir.differences(sight, after)))
            if after.tree and after.tree != sight.tree:
                await workdir.merge(after.tree, sight.tree, "after-metric", examiner.byproducts.paths)
        first = readings[0]
        values = [each.in_unit(first.unit) for each in readings]
    except Unreadable as error:
        raise _refusal(f"The metric command {error}.") from None
    if is_time(first.unit) and not metric.minimize and not metric.pattern:
        raise _refusal(
            f"The last number in `{first.line}` is a time, which is unlikely to be what you maximize. "
            "Name the value with a group in metric_pattern (--metric-pattern)."
        )
    metric, value = _with_target(metric.model_copy(update={"unit": first.unit}), target), median(values)
    if metric.is_reached_by(value):
        message = f"The metric is {metric.words(value)}, so its target is reached already. Set a harder one."
        raise Refusal("already_passing", message)
    examiner.byproducts.learn(workdir, written[0] & written[1])
    event = BaselineMeasured(
        loop_id=workdir.subject,
        value=value,
        tree=sight.tree,
        exact=len(set(values)) == 1,
        noise=Noise().with_repeats(values),
        seconds=max(seconds),
        line=Redactor(workdir.env)(first.line),
    )
    return metric, event


async def require_gates(
    workdir: Workdir, examiner: Examiner, verify: CheckResult, holdout: str | None, timeout: float
) -> None:
    """A try is dropped for breaking a check, so the checks must pass before the first one."""
    if not verify.passed:
        fate = "timed out" if verify.timed_out else f"exits with {verify.exit_code}"
        said = last_line(verify.output)
        raise _refusal(
            f"With a metric, the verify command must pass before any work, but in a new worktree it {fate}"
            f"{said and f' ({said})'}. Make it pass first, or give the worktree a set-up command (--setup)."
        )
    if holdout:
        result = await examiner.run(workdir, Check("holdout", holdout, timeout))
        require_runnable(workdir, result, "The held-out check")
        if not result.passed:
            raise _refusal("With a metric, the held-out check must pass before any work, but it fails.")


def _needs_another(readings: Sequence[Quantity], seconds: float) -> bool:
    repeats = len({(each.value, each.unit) for each in readings}) == 1
    most = _RUNS_TO_BE_EXACT if repeats else _MOST_RUNS
    return len(readings) < 2 or (len(readings) < most and seconds < _ENOUGH_SECONDS)


def _require_fitting(params: Adjustable) -> None:
    for name, purpose in _NOT_WITH_A_METRIC.items():
        if getattr(params, name, None):
            raise _refusal(
                f"{purpose}. With a metric, all of verify must pass for every try, so leave it out."
            )


def _typed_target(text: str) -> Quantity:
    try:
        return typed_number(text)
    except Unreadable:
        raise _refusal(
            f"The target `{one_line(text, 40)}` is not a number such as 90, 1.5e-3 or 200ms."
        ) from None


def _with_target(metric: Metric, text: str | None) -> Metric:
    if text is None:
        return metric
    target = _typed_target(text)
    try:
        return metric.model_copy(
            update={"target": target.in_unit(metric.unit) if target.unit else target.value}
        )
    except Unreadable:
        printed = f"is in {metric.unit}" if metric.unit else "has no unit"
        raise _refusal(
            f"The target is in {target.unit}, but the metric {printed}. Give a plain number."
        ) from None


def _refusal(message: str) -> Refusal:
    return Refusal("invalid_metric", message)
