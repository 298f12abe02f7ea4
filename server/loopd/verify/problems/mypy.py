"""`mypy --pretty`, which wraps a message and puts an excerpt under it. Plain mypy prints ordinary lines."""

import re

from loopd.verify.problems.collector import Collector

_WRAPPED = re.compile(
    r"\n([^\n:]{1,1024}+(?<=\.py|pyi):[\d:]{2,40}+ error:[^\n]*+(?:\n(?![^\n:]*+:\d)\S[^\n]*+){0,20})"
    r"\n    [^\n]*+\n {4,}+\^~*+"
)


def read(text: str, _found: Collector) -> str:
    """Only unwraps, for the reader of lines."""
    if ": error:" not in text:
        return text
    return _WRAPPED.sub(lambda error: "\n" + error[1].replace("\n", " "), text)
