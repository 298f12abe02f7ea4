"""Starting a loop."""

from loopd.domain.text import one_line
from loopd.engine.loops.arming import arm
from loopd.operations.dispatch import Call, handles
from loopd.protocol import loops as rows
from loopd.protocol.loops import LoopResult, SetupParams
from loopd.views.loop_info import limits_in_words, loop_info


@handles(rows.SETUP_LOOP)
async def setup_loop(call: Call, params: SetupParams) -> LoopResult:
    loop = await arm(call.services.loops, call.caller, params)
    details = [f"Worker: {one_line(str(loop.spec.identity))}", f"Limits: {limits_in_words(loop)}"]
    details += [f"Guarded: {line}" for line in loop.guarded]
    return LoopResult(
        loop=loop_info(call.state, loop), message=f"Armed {loop.id}.", warnings=loop.warnings, details=details
    )
