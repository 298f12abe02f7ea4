"""Finding agents and models, and giving a goal another."""

from typing import Annotated, Literal

from pydantic import Field

from loopd.protocol.documents import DocumentResult
from loopd.protocol.goal_shapes import Assignment
from loopd.protocol.goals import GoalParams, GoalResult, on_goal
from loopd.protocol.rows import OWNERS, USERS, Binding, Operation, Params, Result, Shape, Text, choices


class ModelsParams(Params):
    agent: Annotated[Text | None, choices("agents")] = None
    """Whose models to list; by default, the agent that a new goal of yours would get."""


class ModelInfo(Shape):
    id: str
    """What to pass as `model`."""
    provider_id: str | None = Field(alias="providerID")
    model_id: str = Field(alias="modelID")
    name: str
    description: str
    usable: bool
    """The agent offers it. That proves nothing about credit or quota."""


class AgentOffer(Shape):
    name: str
    """What to pass as `agent`: a program, or `program/mode`."""
    description: str
    mode: str | None
    usable: bool


class CatalogInfo(Shape):
    capability: Literal["supported", "unsupported", "unavailable"]
    source: str | None
    """The agent that was asked."""
    switching: bool
    reason: str | None = None


class Quota(Shape):
    """No agent tells what is left of a quota."""

    status: Literal["unknown"] = "unknown"
    capability: Literal["unsupported"] = "unsupported"
    source: str | None
    observed_at: float


class Inventory(Result):
    models: list[ModelInfo]
    catalog: CatalogInfo
    agents: list[AgentOffer]
    agent_catalog: CatalogInfo
    quota: Quota
    assigned_goals: list[Assignment]


class SwitchParams(GoalParams):
    agent: Annotated[Text | None, choices("agents")] = None
    """`name` or `name/mode`; unchanged when left out."""
    model: Annotated[Text | None, choices("goal_models")] = None
    """An id from `loopd_list_models`; unchanged when left out."""
    resume: bool = False
    """Also go on with a goal that a rate limit stopped, or, given `agent`, with any blocked one."""


class Switched(GoalResult):
    outcome: Literal["applied", "deferred"]
    """`deferred` until the present turn ends. An agent that can't switch is refused as `unsupported`."""
    resumed: bool


LIST_MODELS = Operation(
    "loopd_list_models",
    "loopd/goal/listModels",
    "List models and agents",
    "The agents, their modes, one agent's models, and what each goal of yours uses. Quota is always unknown.",
    ModelsParams,
    Inventory,
    OWNERS,
    read_only=True,
    abandonable=True,
)
OPEN_MODELS = Operation(
    "open_model_list",
    "loopd/goal/openModels",
    "Show models and agents",
    "What `loopd_list_models` gives, as a page.",
    ModelsParams,
    DocumentResult,
    USERS,
    Binding(command="models", icon="list-unordered", asks=["agent"], shows="document"),
    read_only=True,
    abandonable=True,
)
SWITCH = Operation(
    "switch_goal_identity",
    "loopd/goal/switch",
    "Switch a goal's agent or model",
    "Gives a goal another model, agent or both, and keeps its contract, counters, spend and transcript. "
    "Do this rather than create the goal again. It never interrupts a turn.",
    SwitchParams,
    Switched,
    OWNERS,
    on_goal("switch", "hubot", asks=["agent", "model"]),
)
