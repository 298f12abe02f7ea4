"""A finding is one sign, seen by the guard, that the check was weakened."""

import difflib
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, BeforeValidator

from loopd.domain.text import storable

FindingKind = Literal[
    "oracle_changed",
    "test_weakened",
    "suppression_added",
    "protected_path",
    "expectation_changed",
    "check_gamed",
]
FindingStatus = Literal["open", "review", "accepted", "allowed"]


def spelt_rightly(allowance: str) -> str:
    """An allowance is a kind, a glob or `kind:glob`, so a misspelt kind would pass for a glob."""
    word, kinds = allowance.partition(":")[0], get_args(FindingKind)
    nearest = difflib.get_close_matches(word[:200], kinds, n=1, cutoff=0.8)
    if nearest and word not in kinds and not set(word) & set("/.*"):
        raise ValueError(f"there is no kind `{word}`; write `{nearest[0]}`, or `./{word}` for a file")
    return allowance


class Finding(BaseModel):
    id: str
    """The same for the same change from one tree to the next, wherever its line moves."""
    kind: FindingKind
    path: Annotated[str, BeforeValidator(storable)]
    """Relative to the root of the checkout."""
    line: int | None = None
    message: Annotated[str, BeforeValidator(storable)]
    status: FindingStatus = "open"
    """A worker must undo or explain an `open` one, and the user must judge one in `review`.

    The others are only shown: the user has `accepted` the change, or made or `allowed` it.
    """
    before: Annotated[str, BeforeValidator(storable)] = ""
    """The lines as they were; empty when they are new."""
    after: Annotated[str, BeforeValidator(storable)] = ""
    """The lines as they are now; empty when they were removed."""
    reason: str | None = None
    """The worker's explanation, if it gave one."""
