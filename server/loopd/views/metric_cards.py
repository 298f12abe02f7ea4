"""A metric loop's curve, as a result and as rows of its card."""

from collections.abc import Iterator, Sequence

from loopd.domain.loops.loop import Loop
from loopd.domain.metrics.deciding import climbing
from loopd.domain.metrics.model import Try
from loopd.domain.metrics.rulings import is_in_tree
from loopd.domain.metrics.words import result_in_words, value_in_words, way_in_words
from loopd.domain.text import one_line, plain
from loopd.protocol.metrics import MetricInfo, TryInfo
from loopd.protocol.views import Node
from loopd.views.cards import BARS, joined

_MOST_DROPPED_ROWS = 10
_CARD_WIDTH = 12


def metric_info(loop: Loop) -> MetricInfo | None:
    if loop.climb is None:
        return None
    metric, climb = climbing(loop)
    return MetricInfo(
        command=metric.command,
        direction="minimize" if metric.minimize else "maximize",
        unit=metric.unit,
        baseline=climb.baseline,
        best=climb.best,
        target=metric.target,
        improved=climb.has_improved(metric),
        interval=climb.gain and [climb.gain.low, climb.gain.high],
        history=[TryInfo(**tried.model_dump()) for tried in climb.history],
    )


def metric_details(loop: Loop) -> list[str]:
    """For the announcement at arming, so that a wrongly read number is seen at once."""
    if loop.climb is None:
        return []
    metric, climb = climbing(loop)
    noise = "It repeats exactly" if climb.exact else f"It varies by about {climb.noise.variance**0.5:.1%}"
    return [f"Baseline: {metric.words(climb.baseline)}, as in `{climb.line}`. {noise}."]


def curve(loop: Loop, width: int) -> str:
    """The baseline, then the latest tries: a bar for each value, with a mark after those that were kept."""
    climb = climbing(loop)[1]
    tries = climb.history[-width:]
    kept = [climb.baseline, *(each.value for each in climb.history if each.kept and each.value is not None)]
    low, span = min(kept), max(kept) - min(kept)
    # One very bad try would flatten the rest, so the scale reaches only a little beyond the kept values.
    margin = span / 3 or abs(low) / 5 or 1
    values = [*kept, *(each.value for each in tries if each.value is not None)]
    low, high = max(min(values), low - margin), min(max(values), low + span + margin)

    def bar(value: float | None) -> str:
        if value is None:
            return "×"
        return BARS[round(min(max((value - low) / (high - low or 1), 0), 1) * (len(BARS) - 1))]

    points = [bar(each.value) + "✓" * each.kept for each in tries]
    return "".join([bar(climb.baseline), "…" * (len(climb.history) > width), *points]) if tries else ""


def fate(loop: Loop, tried: Try) -> str:
    if tried.kept:
        return "kept" if is_in_tree(loop, tried) else "reverted"
    return "merged by you" if is_in_tree(loop, tried) else "dropped"


def tries_in_words(tries: Sequence[Try]) -> str:
    if not tries:
        return ""
    return (
        f"{sum(each.kept for each in tries):,} of {len(tries):,} {'try' if len(tries) == 1 else 'tries'} kept"
    )


def metric_pill(loop: Loop) -> str:
    return joined(["Loop running", way_in_words(*climbing(loop))])


def metric_nodes(loop: Loop) -> Iterator[Node]:
    """The number and its curve, every kept try, and the latest dropped ones."""
    metric, climb = climbing(loop)
    target = None if metric.target is None else f"target {metric.words(metric.target)}"
    details = [
        f"Metric: {one_line(metric.command, 500)}",
        *metric_details(loop),
        result_in_words(metric, climb),
    ]
    yield Node(
        id=f"{loop.id}/metric",
        parent=loop.id,
        label=way_in_words(metric, climb),
        description=joined([curve(loop, _CARD_WIDTH) or "baseline", target]),
        state="info",
        tooltip="\n".join(
            [*details, "In the curve, ✓ follows a kept try, and × is one that was not measured."]
        ),
        actions=["get_loop_report"],
        open="get_loop_report",
        args={"loop_id": loop.id},
    )
    recent = {each.run_id for each in [each for each in climb.history if not each.kept][-_MOST_DROPPED_ROWS:]}
    yield from (_try_node(loop, each) for each in climb.history if each.kept or each.run_id in recent)


def _try_node(loop: Loop, tried: Try) -> Node:
    value, in_tree = value_in_words(climbing(loop)[0], tried), is_in_tree(loop, tried)
    has_diff = any(run.files for run in loop.plan.tasks[tried.task_id].runs)
    actions = (
        ["task_diff"] * has_diff + ["get_loop_transcript"] + ["task_revert"] * (in_tree and not loop.armed)
    )
    return Node(
        id=f"{loop.id}/try/{tried.run_id}",
        parent=loop.id,
        label=tried.idea,
        description=joined([fate(loop, tried), value if tried.value is not None else None, tried.why]),
        state="done" if in_tree else "stopped",
        tooltip=plain(f"{tried.task_id}: {tried.idea}\n{value}\n{tried.why}".strip()),
        actions=actions,
        open=actions[0],
        args={"loop_id": loop.id, "task_id": tried.task_id},
        finished=not in_tree,
    )
