"""A finding is one sign, seen by the guard, that the check was weakened."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from loopd.domain.text import storable

FindingKind = Literal["oracle_changed", "test_weakened", "suppression_added", "protected_path"]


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
