"""The list of files from black, and from `ruff format --check` before it printed places."""

import re

from loopd.verify.problems.collector import Collector

_FILE = re.compile(r"\n[Ww]ould reformat:? ([^\n]{1,1024})")


def read(text: str, found: Collector) -> str:
    if "ould reformat" in text:
        for printed in _FILE.findall(text):
            found.add(found.find(printed), None, None, "unformatted", "File would be reformatted")
    return text
