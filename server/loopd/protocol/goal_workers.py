"""The tools of a goal's worker."""

from typing import Annotated

from pydantic import Field

from loopd.protocol.goal_shapes import GoalInfo
from loopd.protocol.goals import GoalParams
from loopd.protocol.rows import GOAL_WORKERS, OWNERS, Binding, Done, Operation, Params, Result, Text, choices


class OwnGoal(Result):
    goal: GoalInfo


class ProgressParams(Params):
    summary: Text
    """What you changed or established."""
    next: str | None = Field(default=None, max_length=100_000)
    """What you will do next."""
    evidence: str | None = Field(default=None, max_length=100_000)
    """A path, a test result or the like."""


class CompleteParams(Params):
    summary: Text
    """What was achieved."""
    evidence: str = Field(default="", max_length=100_000)
    """For each requirement, what shows that it is met."""


class BlockParams(Params):
    reason: Text
    """What stands in the way."""
    needed: Text = "Look at the reason, then retry the goal."
    """What the user must do or provide."""


class QuestionParams(Params):
    question: Text
    """It must make sense to someone who has not followed your work."""
    options: list[Text] = Field(default_factory=list, max_length=10)
    """Likely answers. The user may give another."""


class Answer(Result):
    answer: str


class ArtifactParams(Params):
    path: Text
    """Relative to the goal's artifact folder."""
    content: str = Field(max_length=10_000_000)
    """The file's text."""
    append: bool = False
    """Add to the file instead of replacing it."""


class ArtifactWritten(Result):
    path: str


class AwaitParams(GoalParams):
    command_id: str
    """From `loopd_command_start`."""
    goal_id: Annotated[str | None, choices("goals")] = Field(default=None, title="Goal to wake")
    """The goal to wake. A worker leaves it out."""
    until: Text | None = Field(default=None, title="Wake at a line that matches")
    """A regular expression: wake at the first line that matches, and leave the command running."""
    ignore_case: bool = False
    """For `until`."""


GET_GOAL = Operation(
    "get_goal",
    "loopd/goal/get",
    "Read your goal",
    "Your Loopd goal: objective, checks, limits, spend, progress so far and the host's last verdict.",
    Params,
    OwnGoal,
    GOAL_WORKERS,
    read_only=True,
)
REPORT_PROGRESS = Operation(
    "report_goal_progress",
    "loopd/goal/reportProgress",
    "Report progress",
    "Records a step that you finished, for the user and for your later turns.",
    ProgressParams,
    Done,
    GOAL_WORKERS,
)
COMPLETE = Operation(
    "complete_goal",
    "loopd/goal/complete",
    "Propose completion",
    "Asks Loopd to run the checks. If they pass the goal is complete; otherwise you get their output. "
    "Only a few rejections are allowed, so call it when you have evidence for every requirement.",
    CompleteParams,
    Done,
    GOAL_WORKERS,
)
BLOCK = Operation(
    "block_goal",
    "loopd/goal/block",
    "Report a blocker",
    "Stops the goal until the user acts. For what you can't get past yourself, such as a missing "
    "credential or checks that contradict the objective.",
    BlockParams,
    Done,
    GOAL_WORKERS,
)
QUESTION = Operation(
    "question",
    "loopd/goal/question",
    "Ask the user",
    "Asks the user something that only they know, and returns their answer. That can take hours. "
    "A loop's worker may be told to end its run meanwhile; its task starts again with the answer.",
    QuestionParams,
    Answer,
    GOAL_WORKERS | {"task_worker"},
    abandonable=True,
    waits=True,
)
WRITE_ARTIFACT = Operation(
    "write_artifact",
    "loopd/goal/writeArtifact",
    "Write an artifact",
    "Writes a text file in the goal's artifact folder. It is how a read-only goal delivers its results.",
    ArtifactParams,
    ArtifactWritten,
    GOAL_WORKERS,
)
AWAIT_COMMAND = Operation(
    "loopd_command_await",
    "loopd/command/await",
    "Make a goal wait for a command",
    "Returns at once. The goal then takes no turns until the command ends, or prints a line that matches "
    "`until`, and is woken once with the evidence. A worker should end its turn after calling this.",
    AwaitParams,
    Done,
    OWNERS | {"goal_worker"},
    Binding(command="command-await", icon="watch", target="commands", asks=["goal_id", "until"]),
)
