"""What a branch holds, whole or cut into one part for each group of code owners."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

from codeowners import CodeOwners

from loopd.domain.decoding import decode_text
from loopd.domain.errors import Refusal
from loopd.domain.text import storable
from loopd.workspace import branches, trees
from loopd.workspace.checkout import REFS, Checkout
from loopd.workspace.git import split
from loopd.workspace.trees import Difference

UNOWNED = "no owner"
_FILES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
_COMMENT = re.compile(r"\s#.*")
# GitLab: `[Docs][2] @writers` gives its owners to the rules below it that name none.
_SECTION = re.compile(r"\^?\[[^\]]+\](?:\[\d+\])?(\s.*|$)")


@dataclass(frozen=True)
class Commit:
    subject: str
    body: str
    paths: list[str]


async def commits_between(checkout: Checkout, start: str, tip: str) -> list[Commit]:
    """The oldest first, without merges and trailers."""
    options = ("--reverse", "--no-merges", "--first-parent", "--no-show-signature", "--no-renames")
    form = "--format=%x00%x00%s%x00%b%x00%(trailers)"
    output = await checkout.git.run("log", *options, "-z", "--name-only", form, f"{start}..{tip}", "--")
    fields, commits = iter(split(output)), list[Commit]()
    for field in fields:
        if field:
            commits[-1].paths.append(field.removeprefix("\n"))
        else:
            _, subject, body, trailers = (storable(next(fields)) for _ in range(4))
            commits.append(Commit(subject, body.removesuffix(trailers).strip(), []))
    return commits


async def group_by_owners(checkout: Checkout, start: str, tip: str) -> dict[str, list[Difference]]:
    """By the CODEOWNERS of `start`, which the work can't have changed. A renamed file stays in one group."""
    found = await trees.entries(checkout.git, start, _FILES)
    name = next((name for name in _FILES if name in found), None)
    if name is None:
        message = "There is no CODEOWNERS file to split by. Commit one, or leave out --split."
        raise Refusal("not_found", message)
    text = decode_text((await checkout.read_blobs([found[name].id]))[found[name].id], name)
    try:
        owners = CodeOwners(_plain_rules(text))
    except (ValueError, re.error) as error:
        raise Refusal("invalid_config", f"Can't read {name}: {error}.") from None
    groups = defaultdict(list)
    for change in await trees.differences(checkout.git, start, tip, renames=True):
        names = sorted({owner.lower().rstrip(",") for _, owner in owners.of(change.path)})
        groups[" ".join(names) or UNOWNED].append(change)
    return dict(sorted(groups.items()))


def _plain_rules(text: str) -> str:
    rules, defaults = [], ""
    for line in (_COMMENT.sub("", line.strip()) for line in text.split("\n")):
        if section := _SECTION.fullmatch(line):
            defaults = section[1]
        elif line:
            rules.append(line if "@" in line else line + defaults)
    return "\n".join(rules)


def name_part(branch: str, owners: str, taken: set[str]) -> str:
    """Without the organisation, which every team's name repeats."""
    slug = branches.slug_of(re.sub(r"@[^/\s]+/", "", owners)) or "part"
    names = (f"{branch}-{slug}" if number == 1 else f"{branch}-{slug}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


async def commit_part(
    checkout: Checkout, ref: str, start: str, changes: list[Difference], message: str
) -> str:
    """Adds to the part's earlier commits, so that pushing it again needs no force."""
    edits = {change.old_path: None for change in changes} | {change.path: change.new for change in changes}
    tree = await trees.edited(
        checkout.git, checkout.state_dir, await branches.tree_of(checkout, start), edits
    )
    tip = await checkout.git.ask("rev-parse", "--verify", "--quiet", REFS + ref) or start
    if tree != await branches.tree_of(checkout, tip):
        tip = await branches.commit_tree(checkout, tree=tree, parent=tip, message=message)
        await checkout.keep({ref: tip})
    return tip
