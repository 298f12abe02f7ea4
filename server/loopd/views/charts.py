"""A loop's burn-down and metric as SVG. The colours read on a light and on a dark page."""

from collections.abc import Callable, Sequence
from html import escape

from loopd.domain.loops.loop import Loop
from loopd.domain.metrics.deciding import climbing
from loopd.protocol.morning import Chart

_WIDTH, _HEIGHT = 560, 200
_LEFT, _RIGHT, _TOP, _BOTTOM = 76, 548, 34, 170
_INK, _LINE, _GOAL = "#808080", "#2f81f7", "#2da44e"
_MOST_POINTS = 280


def charts_of(loop: Loop) -> list[Chart]:
    if loop.climb and loop.climb.history:
        metric, climb = climbing(loop)
        best, dropped = [climb.baseline], {}
        for number, tried in enumerate(climb.history, 1):
            best.append(tried.value if tried.kept and tried.value is not None else best[-1])
            if tried.value is not None and not tried.kept:
                dropped[number] = tried.value
        title = "The best value after each try" + " (a ring is a try that was dropped)" * bool(dropped)
        return [_chart(title, "try", best, metric.words, dropped, metric.target)]
    if len(set(curve := loop.burndown.curve)) > 1:
        return [_chart("Problems at each verify run", "run", curve, lambda value: f"{value:,.0f}", {}, 0)]
    return []


def _chart(
    title: str,
    step: str,
    values: Sequence[float],
    words: Callable[[float], str],
    rings: dict[int, float],
    target: float | None,
) -> Chart:
    levels = [*values, *([] if target is None else [target])]
    low, high, last = min(levels), max(levels), len(values) - 1
    # One very bad try would flatten the line, so the scale reaches only a little beyond it.
    margin = (high - low) / 3 or abs(low) / 5 or 1
    every = [*levels, *rings.values()]
    low, high = max(min(every), low - margin), min(max(every), high + margin)

    def x(number: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * number / last, 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * min(max((value - low) / (high - low or 1), 0), 1), 1)

    def text(at_x: float, at_y: float, anchor: str, content: str) -> str:
        return f'<text x="{at_x}" y="{at_y}" text-anchor="{anchor}">{escape(content)}</text>'

    def rule(value: float, style: str) -> str:
        return f'<path d="M{_LEFT} {y(value)}H{_RIGHT}" {style}/>'

    numbers = sorted({*range(0, last, 1 + last // _MOST_POINTS), last})
    points = " ".join(f"{x(number)},{y(values[number])}" for number in numbers)
    parts = [
        text(0, 14, "start", title),
        *(rule(level, f'stroke="{_INK}" opacity=".3"') for level in {low, high}),
        *(text(_LEFT - 8, y(level) + 4, "end", words(level)) for level in sorted({low, high})),
        "" if target is None else rule(target, f'stroke="{_GOAL}" stroke-dasharray="4 4"'),
        f'<polyline points="{points}" fill="none" stroke="{_LINE}" stroke-width="2"/>',
        f'<circle cx="{x(last)}" cy="{y(values[last])}" r="4" fill="{_LINE}"/>',
        *(
            f'<circle cx="{x(number)}" cy="{y(value)}" r="3" fill="none" stroke="{_INK}"/>'
            for number, value in list(rings.items())[-_MOST_POINTS:]
        ),
        text(_LEFT, _HEIGHT - 10, "start", "start"),
        text(_RIGHT, _HEIGHT - 10, "end", f"{step} {last:,}: {words(values[last])}"),
    ]
    size = f'width="{_WIDTH}" height="{_HEIGHT}" viewBox="0 0 {_WIDTH} {_HEIGHT}"'
    style = f'font-family="sans-serif" font-size="12" fill="{_INK}"'
    return Chart(
        title=title, svg=f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>{"".join(parts)}</svg>'
    )
