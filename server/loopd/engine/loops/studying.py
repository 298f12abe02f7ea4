"""Collecting a loop's verified fixes, for a rule to be learned from."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from loopd.domain.environments import Redactor
from loopd.domain.loops.assessment import Assessment
from loopd.domain.loops.learning import FixesSeen, wants_a_rule
from loopd.domain.loops.lessons import FEWEST_PROBLEMS_LEFT, MOST_FIXES_SHOWN, VerifiedFix
from loopd.domain.problems import Problem
from loopd.domain.state import Event
from loopd.engine.loops.context import Listing, LoopContext
from loopd.engine.workdirs.workdir import Workdir
from loopd.verify.rules.fixes import fixes_in
from loopd.verify.rules.kinds import Kind, kind_of
from loopd.workspace.contents import read_texts

_MOST_FILES_PER_KIND = 6
_MOST_FIXES_PER_FILE = 200
_WORDS = re.compile(r"\w+|\S")


async def study(context: LoopContext, workdir: Workdir, seen: Assessment) -> list[Event]:
    """Compares the evidence with the last that could be trusted, and takes its place."""
    loop, tree, earlier = context.loop, seen.evidence.sight.tree, context.listing
    if seen.verify is None or seen.problems is None or tree is None:
        return []
    now = context.listing = Listing(tree, [] if seen.verify.passed else seen.verify.reading.problems)
    if not loop.spec.learn:
        return []
    counts = await asyncio.to_thread(_count, now.problems)
    left = Counter[Kind]()
    for (kind, _), number in counts.items():
        left[kind] += number
    kinds = {Kind(lesson.name, lesson.language) for lesson in loop.lessons.values()}
    kinds |= {kind for kind in left if left[kind] >= FEWEST_PROBLEMS_LEFT}
    wanted = [
        kind for kind in kinds if kind.key not in loop.lessons or wants_a_rule(loop, loop.lessons[kind.key])
    ]
    known = {
        kind: loop.lessons[kind.key].fixes if kind.key in loop.lessons else [] for kind in sorted(wanted)
    }
    found: dict[Kind, list[VerifiedFix]] = {}
    if earlier and any(not work.attempt.by_host for work in seen.landed):
        fewer = await asyncio.to_thread(_count, earlier.problems) - counts
        hosts = {path for work in seen.landed if work.attempt.by_host for path in work.touched}
        paths = {
            path
            for kind, fixes in known.items()
            if len(fixes) < MOST_FIXES_SHOWN
            for path in islice((path for each, path in fewer if each == kind), _MOST_FILES_PER_KIND)
        }
        found = await _fixes_between(workdir, earlier, now, sorted(paths - hosts))
    events: list[Event] = []
    for kind, fixes in known.items():
        new, lesson = _most_varied(fixes, found.get(kind, [])), loop.lessons.get(kind.key)
        if new or (lesson and lesson.left != left[kind]):
            events.append(
                FixesSeen(loop_id=loop.id, lesson=kind.key, **kind._asdict(), left=left[kind], fixes=new)
            )
    return events


def _count(problems: Iterable[Problem]) -> Counter[tuple[Kind, str]]:
    """By kind and file."""
    return Counter((kind, problem.path) for problem in problems if (kind := kind_of(problem)))


async def _fixes_between(
    workdir: Workdir, earlier: Listing, now: Listing, paths: Sequence[str]
) -> dict[Kind, list[VerifiedFix]]:
    assert workdir.checkout is not None
    redact = Redactor(workdir.env)
    names, found = dict(zip(workdir.from_root(paths), paths, strict=True)), dict[Kind, list[VerifiedFix]]()
    for name, file in (await read_texts(workdir.checkout, earlier.tree, names)).items():
        diff = (await workdir.checkout.diff(earlier.tree, now.tree, [name])).decode(errors="replace")
        before, after = ([each for each in at.problems if each.path == names[name]] for at in (earlier, now))
        fixes = islice(
            fixes_in(names[name], file.entry.id, file.text, diff, before, after), _MOST_FIXES_PER_FILE
        )
        for kind, fix in await asyncio.to_thread(list, fixes):
            if redact(fix.old + fix.new) == fix.old + fix.new:  # A fix is stored, and a secret must not be.
                found.setdefault(kind, []).append(fix)
    return found


def _most_varied(known: Sequence[VerifiedFix], new: Sequence[VerifiedFix]) -> list[VerifiedFix]:
    """A fix of a shape that was seen less often comes first, so that the rule covers more."""
    seen, ranked = Counter(map(_shape, known)), []
    for fix in new:
        ranked.append((seen[shape := _shape(fix)], fix))
        seen[shape] += 1
    ranked.sort(key=lambda each: each[0])
    return [fix for _, fix in ranked[: MOST_FIXES_SHOWN - len(known)]]


def _shape(fix: VerifiedFix) -> tuple[frozenset[str], frozenset[str]]:
    old, new = (Counter(_WORDS.findall(text)) for text in (fix.old, fix.new))
    return frozenset(old - new), frozenset(new - old)
