"""What every tool has in common."""

import inspect
import os
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ValidationError

from loopd.agents.builtin.reporter import ToolKind

OUTPUT_CHARACTERS = 30_000


class ToolError(Exception):
    """A refusal that the model can act on."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    kind: ToolKind
    run: Callable[[dict[str, Any], Path], Awaitable[str]]

    @property
    def changes_things(self) -> bool:
        return self.kind in ("edit", "execute")


class LocalTool(BaseModel, extra="forbid"):
    """A subclass's fields are the tool's arguments, and its docstring is what the model reads."""

    name: ClassVar[str]
    kind: ClassVar[ToolKind]

    @abstractmethod
    async def run(self, cwd: Path) -> str:
        """What the model is told. Raises ToolError."""

    @classmethod
    def as_tool(cls) -> Tool:
        async def run(arguments: dict[str, Any], cwd: Path) -> str:
            try:
                call = cls.model_validate(arguments)
            except ValidationError as error:
                wrong = "; ".join(f"{detail['loc'][0]}: {detail['msg']}" for detail in error.errors())
                raise ToolError(f"{wrong}. The arguments are {', '.join(cls.model_fields)}.") from error
            return await call.run(cwd)

        schema = cls.model_json_schema()
        del schema["description"]
        return Tool(cls.name, inspect.cleandoc(cls.__doc__ or ""), schema, cls.kind, run)


def locate(cwd: Path, path: str) -> Path:
    return cwd / os.path.expanduser(path)
