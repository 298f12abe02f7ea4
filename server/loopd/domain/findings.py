"""A finding is one sign, seen by the guard, that the check was weakened."""

import difflib
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, BeforeValidator

from loopd.domain.text import storable

FindingKind = Literal["oracle_changed", "test_weakened", "suppression_added", "protected_path"]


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
    status: Literal["open", "review", "accepted"] = "open"
    """Only an open finding stands in the way of a pass; one in review is the user's to judge."""
