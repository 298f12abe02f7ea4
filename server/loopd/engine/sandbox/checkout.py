"""A checkout that doesn't run git in a repository which a sandboxed process may have rigged."""

from collections.abc import Callable
from pathlib import Path

from loopd.workspace.checkout import Checkout


class WaryCheckout(Checkout):
    """A snapshot of a repository inside would run that repository's filters, outside the sandbox."""

    def __init__(self, plain: Checkout, may_be_rigged: Callable[[Path], bool]) -> None:
        super().__init__(plain.root, plain.git_dir, plain.common_dir, plain.state_dir)
        self._plain = plain
        self._may_be_rigged = may_be_rigged
        self._inner: dict[str, WaryCheckout] = {}

    async def submodule(self, path: str) -> Checkout | None:
        found = None if self._may_be_rigged(self.root / path) else await self._plain.submodule(path)
        if found is None:
            return None
        if path not in self._inner or self._inner[path]._plain is not found:
            self._inner[path] = WaryCheckout(found, self._may_be_rigged)
        return self._inner[path]
