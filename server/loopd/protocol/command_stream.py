"""The terminal stream: a command's bytes to its viewers, and their keys to it."""

from pydantic import BaseModel, NonNegativeInt

from loopd.protocol.commands import STARTERS, AboutCommand, CommandInfo, CommandParams
from loopd.protocol.rows import Notification, Operation, Result


class AttachParams(CommandParams):
    offset: NonNegativeInt | None = None
    """Replay from this byte of the log. Default: the recent tail."""


class Attached(AboutCommand):
    offset: int
    """Where the replay starts."""
    replay_end: int
    """Where it ends. A terminal's answers to queries that came before this are stale."""
    notice: str | None = None
    """To show above the replay, if that leaves out output which `loopd_command_log` has."""


class Input(BaseModel):
    command_id: str
    data: str
    """Base64."""


class Output(Input):
    offset: int
    """Of the first byte, in the log. A jump means that bytes were skipped."""


class Ended(BaseModel):
    command_id: str
    command: CommandInfo


class Restarted(BaseModel):
    command_id: str
    """The one that was attached."""
    command: CommandInfo
    """Its new copy."""


class InputRefused(BaseModel):
    command_id: str
    message: str


ATTACH = Operation(
    "loopd_command_attach",
    "loopd/command/attach",
    "Attach to a command",
    "Replays a command's output, then follows it, and ends with `loopd/command/ended`. Output may arrive "
    "before the answer. It replaces this connection's earlier attachment to the same command.",
    AttachParams,
    Attached,
    STARTERS,
    read_only=True,
    plumbing=True,
)
DETACH = Operation(
    "loopd_command_detach",
    "loopd/command/detach",
    "Detach from a command",
    "Ends this connection's stream of a command's output. The command goes on.",
    CommandParams,
    Result,
    STARTERS,
    read_only=True,
    plumbing=True,
)
INPUT = Notification("loopd/command/input", "server", "Keystrokes or a paste, as raw bytes.", Input)
INPUT_REFUSED = Notification(
    "loopd/command/inputRefused", "client", "Input was not delivered, and why.", InputRefused
)
OUTPUT = Notification("loopd/command/output", "client", "Bytes from an attached command.", Output)
ENDED = Notification(
    "loopd/command/ended", "client", "An attached command is over, and all its output has been sent.", Ended
)
RESTARTED = Notification(
    "loopd/command/restarted",
    "client",
    "A command that ended, and was not detached, runs again. Attach to the copy to follow it.",
    Restarted,
)
