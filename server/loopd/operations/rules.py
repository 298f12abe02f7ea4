"""What a rule writer proposes."""

from loopd.domain.errors import Refusal
from loopd.domain.loops.loop import Loops
from loopd.engine.loops.rules import judge_proposal
from loopd.operations.dispatch import Call, handles
from loopd.protocol import rules as rows
from loopd.protocol.rows import Done
from loopd.protocol.rules import RuleParams


@handles(rows.PROPOSE_RULE)
async def propose_rule(call: Call, params: RuleParams) -> Done:
    context = call.services.loops.context(call.state.of(Loops).by_id[call.run.request.subject])
    if rejection := await judge_proposal(context, call.caller.run_id, call.redact(params.rule)):
        raise Refusal("invalid_rule", f"The rule is rejected. {rejection}")
    return Done(message="Accepted. The host applies it next. End your turn.")
