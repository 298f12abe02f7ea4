"""The phrases that describe a metric's results everywhere."""

from loopd.domain.metrics.model import Climb, Metric, Try
from loopd.domain.text import count


def change_in_words(before: float, after: float) -> str:
    """Such as `+12.5%`. From zero, there is no percentage."""
    return _signed(_percent(after - before, before)) if before else ""


def way_in_words(metric: Metric, climb: Climb) -> str:
    if climb.best == climb.baseline:
        return metric.words(climb.best)
    change = change_in_words(climb.baseline, climb.best)
    return f"{metric.words(climb.baseline)} → {metric.words(climb.best)}{change and f' ({change})'}"


def result_in_words(metric: Metric, climb: Climb) -> str:
    """The gain, and how sure it is."""
    gain, way = climb.gain, way_in_words(metric, climb)
    if climb.best == climb.baseline:
        return f"The metric stays at {way}."
    if gain is None:
        return f"The metric went {way}, by the tries' own measurements. It is not measured afresh yet."
    if gain.low == gain.high:
        return f"Measured afresh, the metric went {way}, and it repeats exactly."
    low, high = (
        _signed(_percent(each, gain.before)) if gain.before else metric.words(each)
        for each in (gain.low, gain.high)
    )
    doubt = "" if climb.has_improved(metric) else " That is no clear gain."
    return (
        f"Measured afresh in {count(gain.pairs, 'pair')}, the metric went {way}, "
        f"with 95% confidence between {low} and {high}.{doubt}"
    )


def value_in_words(metric: Metric, tried: Try) -> str:
    if tried.value is None:
        return "not measured"
    change = "" if tried.against is None else change_in_words(tried.against, tried.value)
    return f"{metric.words(tried.value)}{change and f' ({change})'}"


def _percent(difference: float, of: float) -> str:
    share = 100 * difference / abs(of)
    return f"{share:+,.1f}%" if abs(share) >= 0.1 or not share else f"{share:+.1g}%"


def _signed(text: str) -> str:
    return text.replace("-", "−", 1) if text.startswith("-") else text
