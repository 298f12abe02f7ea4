"""Checking `--branch`, `--commit-message` and `--pr` before any work is paid for."""

from loopd.domain.commit_messages import check_template
from loopd.domain.errors import Refusal
from loopd.domain.inbox import Offer
from loopd.domain.isolation import Shipping
from loopd.engine.workdirs.workdir import Workdir
from loopd.protocol.goals import CreateParams
from loopd.protocol.loops import SetupParams
from loopd.workspace.branches import require_new_branch
from loopd.workspace.forges import choose_forge
from loopd.workspace.remotes import AsUser, find_destination


async def asked_shipping(params: SetupParams | CreateParams, workdir: Workdir) -> Shipping:
    shipping = Shipping(branch=params.branch, commit_message=params.commit_message, pr=params.pr)
    is_isolated = params.isolate or (isinstance(params, SetupParams) and params.metric)
    if shipping != Shipping() and not is_isolated:
        tool = "setup_loop" if isinstance(params, SetupParams) else "loopd_create_goal"
        raise Refusal(
            "invalid_arguments",
            "Only isolated work has a branch, commits or a pull request.",
            offers=[Offer(title="Isolate it", tool=tool, args={"isolate": True}).model_dump()],
        )
    check_template(shipping.commit_message or "")
    if workdir.checkout and shipping.branch:
        await require_new_branch(workdir.checkout, shipping.branch)
    if workdir.checkout and shipping.pr:
        destination = await find_destination(workdir.checkout, (await workdir.checkout.head()).branch)
        choose_forge(AsUser(workdir.root, workdir.env, workdir.engine.new_mark()), destination)
    return shipping
