"""A metric loop's part of the report."""

from loopd.domain.loops.loop import Loop
from loopd.domain.markdown import MOST_ROWS, markdown_code, markdown_text
from loopd.domain.metrics.deciding import climbing
from loopd.domain.metrics.words import result_in_words, value_in_words
from loopd.views.metric_cards import curve, fate, tries_in_words

_CURVE_WIDTH = 60


def metric_section(loop: Loop) -> str:
    """Empty for a loop that has no metric."""
    if loop.climb is None:
        return ""
    metric, climb = climbing(loop)
    target = "" if metric.target is None else f", to {metric.words(metric.target)}"
    result = result_in_words(metric, climb)
    lines = [
        "## The metric\n",
        *([] if result in loop.reason else [f"**{result}**\n"]),
        f"- {'Minimize' if metric.minimize else 'Maximize'}: {markdown_code(metric.command)}{target}",
    ]
    if climb.history:
        lines += [
            f"- Curve: {curve(loop, _CURVE_WIDTH)} ({tries_in_words(climb.history)}; "
            "✓ follows a kept try, and × is one that was not measured)",
            "\n| Task | Idea | Value, against the best then | Result |",
            "|---|---|---|---|",
        ]
    for tried in climb.history[-MOST_ROWS:]:
        end = fate(loop, tried).capitalize()
        end = f"**{end}**" if tried.kept else f"{end}. {markdown_text(tried.why)}"
        cells = [
            markdown_text(tried.task_id),
            markdown_text(tried.idea),
            value_in_words(metric, tried),
            end,
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
