"""Showing the change that a finding is about, and undoing it."""

import asyncio

from loopd.domain.commit_messages import CommitMessage
from loopd.domain.errors import Refusal
from loopd.domain.findings import Finding
from loopd.domain.goals.model import Goals
from loopd.domain.loops.events import LoopTreeSeen
from loopd.domain.loops.loop import Loops
from loopd.domain.review import Reviews
from loopd.domain.text import one_line
from loopd.domain.undoing import without_change
from loopd.engine.loops.appraisal import reappraise, users_changes
from loopd.engine.loops.landing import move_work
from loopd.operations.checkpoints import commit_users_step
from loopd.operations.diffs import diff_of, repository
from loopd.operations.dispatch import Call, handles
from loopd.operations.loop_lookup import context_of, find_loop
from loopd.operations.review import find_finding
from loopd.protocol.morning import (
    SHOW_FINDING,
    UNDO_FINDING,
)
from loopd.protocol.review import FindingParams
from loopd.protocol.rows import Done
from loopd.protocol.tasks import Diff
from loopd.views.review import why_no_undo
from loopd.workspace import trees
from loopd.workspace.checkout import REFS, Checkout


@handles(SHOW_FINDING)
async def show_finding(call: Call, params: FindingParams) -> Diff:
    subject, finding = find_finding(call, params)
    loop, goal = call.state.of(Loops).by_id.get(subject), call.state.of(Goals).by_id.get(subject)
    base = loop.site.base_tree if loop else goal and goal.contract.base_tree
    latest = loop.last_tree if loop else goal and goal.headway.last_tree
    checkout = await repository(call, subject, call.state.of(Reviews).checkouts[subject])
    if checkout and base and latest:
        span = base, await checkout.with_files_of(latest, [finding.path], base)
        if (diff := await diff_of(checkout, f"Before and after: {finding.path}", [span])).files:
            return diff
    raise Refusal("not_found", "No checkpoint holds that change. The report has all that is known of it.")


@handles(UNDO_FINDING)
async def undo_finding(call: Call, params: FindingParams) -> Done:
    subject, finding = find_finding(call, params)
    if obstacle := why_no_undo(call.state, subject, finding):
        raise Refusal("unsupported", obstacle)
    loop = find_loop(call, subject)
    context, saved_as = context_of(call, loop), f"{finding.id}/before-undo"
    async with call.engine.holding(loop.site.checkout, "undoing a change"):
        await call.engine.background.join(loop.id)
        async with context.tree_lock:
            workdir = await context.workdir()
            await call.engine.journal.commit(*await users_changes(context, call.caller))
            present = (await context.examiner.look(workdir)).tree
            assert workdir.checkout and loop.site.base_tree and present
            _, finding = find_finding(call, params)  # the user's edits may have moved or removed it
            undone = await _undone(workdir.checkout, loop.site.base_tree, present, finding)
            if undone == present:
                raise Refusal("not_found", "No checkpoint holds that change, so undo it by hand.")
            if not (await move_work(context, workdir, present, undone, saved_as)).applied:
                raise Refusal("conflict", f"{finding.path} changed meanwhile, so nothing was undone.")
            await call.engine.journal.commit(LoopTreeSeen(loop_id=loop.id, tree=undone))
        await commit_users_step(context, CommitMessage(f"Undo a change to {finding.path}"))
        verdict = await reappraise(context, f"You undid a change to {finding.path}")
    kept = f"The files from before are saved as {REFS}{loop.id}/{saved_as}."
    return Done(message=f"Undid the change to {one_line(finding.path)}. {verdict} {kept}")


async def _undone(checkout: Checkout, base: str, present: str, finding: Finding) -> str:
    path = finding.path
    was = next((each.old_path for each in await checkout.changes(base, present) if each.path == path), path)
    old = (await trees.entries(checkout.git, base, {was})).get(was)
    new = (await trees.entries(checkout.git, present, {path})).get(path)
    is_about_a_move = (finding.before, finding.after) == (was, path)
    if new is None or finding.line is None or is_about_a_move:
        return await checkout.with_files_of(base, sorted({was, path}), present)
    blobs = await checkout.read_blobs([each.id for each in (old, new) if each])
    before, length = blobs[old.id] if old else b"", max(1, len(finding.after.splitlines()))
    data = await asyncio.to_thread(without_change, before, blobs[new.id], finding.line, length)
    if data is None:
        raise Refusal("unsupported", f"That is part of a larger change to {path}, so undo it by hand.")
    if not (old or data):
        return await checkout.with_files_of(base, [path], present)
    blob = await checkout.git.line("hash-object", "-w", "--no-filters", "--stdin", stdin=data)
    return await trees.edited(checkout.git, checkout.state_dir, present, {path: trees.Entry(new.mode, blob)})
