"""`loopd guard`: the guard's findings for the working files, with no server and no loop."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from loopd.config import REPOSITORY_FILE, GuardSettings, load_config
from loopd.domain.errors import Refusal
from loopd.domain.findings import Finding, spelt_rightly
from loopd.local.guard_checkout import open_inert
from loopd.processes.tasks import together
from loopd.verify.guard import Guard, Policy
from loopd.workspace import trees
from loopd.workspace.checkout import Checkout


def judge_working_files(
    folder: Path, base: str | None, commands: Sequence[str], protect: Sequence[str], allow: Sequence[str]
) -> list[Finding]:
    try:
        asked = GuardSettings(protect=list(protect), allow=list(map(spelt_rightly, allow)))
    except ValueError as error:
        raise Refusal("invalid_arguments", f"--allow: {error}.") from None
    with TemporaryDirectory(prefix="loopd-guard-") as scratch:
        return asyncio.run(_judge(folder.resolve(), Path(scratch).resolve(), base, commands, asked))


async def _judge(
    folder: Path, scratch: Path, base: str | None, commands: Sequence[str], asked: GuardSettings
) -> list[Finding]:
    checkout = await open_inert(folder, scratch)
    if checkout is None:
        message = f"{folder} is not in a git checkout, or git ignores it. Run `loopd guard` in one."
        raise Refusal("not_a_repository", message)
    base_tree = await _tree_of(checkout, base)
    settings = await _settings_at(checkout, base_tree, scratch)
    policy = Policy(
        commands,
        os.path.relpath(folder, checkout.root) if commands else "",
        [*settings.protect, *asked.protect],
        [*settings.allow, *asked.allow],
        has_worker=False,
        finds_commands=not commands,
    )
    guard = Guard(checkout, base_tree, policy)
    snapshot = asyncio.ensure_future(checkout.snapshot())
    await together(snapshot, guard.arm())
    return await guard.inspect(snapshot.result().tree)


async def _tree_of(checkout: Checkout, base: str | None) -> str:
    name = "HEAD" if base is None else base
    if tree := await checkout.git.ask(
        "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{tree}}"
    ):
        return tree
    if base is None:  # There is no commit yet.
        return await checkout.git.line("mktree")
    message = f"`{base}` names no commit here. Check its spelling; in a shallow clone, fetch it first."
    raise Refusal("invalid_base", message)


async def _settings_at(checkout: Checkout, tree: str, scratch: Path) -> GuardSettings:
    """Those of the base, so that a change can't allow itself."""
    for entry in (await trees.entries(checkout.git, tree, [REPOSITORY_FILE])).values():
        (scratch / REPOSITORY_FILE).write_bytes((await checkout.read_blobs([entry.id])).get(entry.id, b""))
    try:
        return load_config(scratch / "none", scratch).guard
    except Refusal as refusal:
        raise Refusal(refusal.code, refusal.message.replace(f"{scratch}/", "the base's ")) from None
