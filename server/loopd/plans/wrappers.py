"""What may stand around a plan: the code fence of a chat answer, and YAML front matter."""

import re
from typing import Any

import yaml

from loopd.plans.model import PlanError
from loopd.plans.outline import BOX

_FENCE = re.compile(r"(?m)^(`{3,}+|~{3,}+)[ \t]*+([^`\n]*+)$")
_PLAN_LANGUAGE = re.compile(r"|markdown|md|\w*json\w*|(?:plain)?te?xt", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\s*+---[ \t]*+(?=\n\s*+[\w-]++:)(.*?\n)---[ \t]*+(?:\n|$)", re.DOTALL)
_LISTS_TASKS = re.compile(r"\n(?:todos|tasks):")
_LARGEST_FRONT_MATTER = 200_000


def without_outer_fence(text: str) -> str:
    """Opens a fence that holds the whole plan. Every line keeps its number."""
    fences = list(_FENCE.finditer(text))
    if len(fences) < 2 or not _PLAN_LANGUAGE.fullmatch(fences[0][2].strip()) or fences[-1][2]:
        return text
    first, *inner, last = fences
    before, after = text[: first.start()], text[last.end() :]
    if any(line.startswith("#") or BOX.match(line) for line in (before + after).split("\n")):
        return text
    if inner and not first[2] and inner[0][1].startswith(first[1]) and not inner[0][2]:
        return text  # several plain fences, one after another
    opened = ""
    for fence in inner:
        if not opened:
            opened = fence[1]
        elif fence[1].startswith(opened) and not fence[2]:
            opened = ""
    return text if opened else before + text[first.end() : last.start()] + after


def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """The front matter, if it lists tasks, and the text with blank lines in its place."""
    match = _FRONT_MATTER.match(text)
    if not match:
        return {}, text
    rest = "\n" * match[0].count("\n") + text[match.end() :]
    if not _LISTS_TASKS.search(match[1]):
        return {}, rest
    if len(match[1]) > _LARGEST_FRONT_MATTER:
        raise PlanError(f"the front matter is over {_LARGEST_FRONT_MATTER:,} characters. Split the plan.")
    return _parse("\n" * text.count("\n", 0, match.start(1)) + match[1]), rest


def _parse(source: str) -> dict[str, Any]:
    try:
        # A few aliases can stand for gigabytes.
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(source, yaml.BaseLoader)):
            raise PlanError("the front matter uses a YAML alias. Write the value out, or put it in quotes.")
        document = yaml.load(source, yaml.BaseLoader)  # Every value stays text: the id 1.10 is not 1.1.
    except yaml.MarkedYAMLError as error:
        raise PlanError(
            f"the front matter is not valid YAML ({error.problem}). Put text that has a colon in quotes.",
            error.problem_mark.line + 1 if error.problem_mark else None,
        ) from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        raise PlanError("the front matter is not valid YAML. Correct it.") from None
    return document if isinstance(document, dict) else {}
