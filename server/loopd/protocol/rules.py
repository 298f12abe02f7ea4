"""The ladder of fixers, and the rules that a loop learns."""

from pydantic import Field

from loopd.domain.loops.learning import RuleStatus
from loopd.domain.loops.plan import Rung
from loopd.domain.usage import Usage
from loopd.protocol.rows import Done, Operation, Params, Shape


class RungInfo(Shape):
    rung: Rung
    name: str
    """The fixer's command, or the agent."""
    runs: int
    """Of an agent. For learned rules, these are the rule writer's."""
    fixed: int
    """Problems that it removed."""
    seconds: float
    usage: Usage


class RuleInfo(Shape):
    problem: str
    language: str
    status: RuleStatus
    """`withdrawn` when its task was dropped or reverted."""
    reason: str
    """Why it was rejected."""
    rule: str
    """ast-grep YAML."""
    task_id: str | None
    fixed: int


class RuleParams(Params):
    rule: str = Field(max_length=20_000)
    """ast-grep YAML with a `fix`."""


PROPOSE_RULE = Operation(
    "propose_rule",
    "loopd/rule/propose",
    "Propose a rule",
    "Proposes an ast-grep rule for the fixes that you were shown. It is tried on them at once, and a "
    "rejection says why.",
    RuleParams,
    Done,
    frozenset({"rule_writer"}),
)
