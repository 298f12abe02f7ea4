"""The one policy for an exception that ends the work on a loop, a goal or a chat."""

import logging

from loopd.domain.errors import Refusal
from loopd.domain.text import one_line
from loopd.engine.core import Engine
from loopd.engine.storage import why_unwritable

log = logging.getLogger(__name__)


def reason_to_block(engine: Engine, subject: str, error: Exception) -> str:
    """What to tell the owner. When nothing can be recorded it raises the error again, for a later try."""
    if isinstance(error, Refusal) and error.code == "storage_failed":
        raise error
    if cause := why_unwritable(engine.state_dir):
        engine.journal.failed.emit(cause)
        raise Refusal("storage_failed", f"{engine.state_dir} can't be written: {cause}.") from error
    if isinstance(error, Refusal):
        return error.message
    if isinstance(error, OSError):
        return f"{one_line(str(error))}."
    log.error("%s failed", subject, exc_info=error)
    return f"Loopd has a fault: {one_line(repr(error))}. Details: {engine.state_dir}/server.log"
