"""A checkout that can be read without running anything that it configures, or writing anything to it."""

from pathlib import Path

from loopd.workspace.checkout import Checkout, open_checkout
from loopd.workspace.git import split
from loopd.workspace.index import PrivateIndex


class _InertCheckout(Checkout):
    """Loopd's git never runs hooks. This one also runs no filter, and keeps its objects apart."""

    def __init__(self, checkout: Checkout, filters: set[str]) -> None:
        super().__init__(checkout.root, checkout.git_dir, checkout.common_dir, checkout.state_dir)
        objects = self.private_dir / "objects"
        (objects / "info").mkdir(parents=True, exist_ok=True)
        (objects / "info/alternates").write_bytes(bytes(self.common_dir / "objects") + b"\n")
        switched_off = [
            (f"{name}.{key}", "")
            for name in sorted(filters)
            for key in ("clean", "smudge", "process", "required")
        ]
        env = {
            "GIT_OBJECT_DIRECTORY": str(objects),
            "GIT_NO_LAZY_FETCH": "1",
            "GIT_ALLOW_PROTOCOL": "none",
            "GIT_CONFIG_COUNT": str(len(switched_off)),
        }
        for index, (key, value) in enumerate(switched_off):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        self.git = self.git.using(**env)
        self._index = PrivateIndex(self.git, self.git_dir, self.common_dir, self.private_dir)

    async def submodule(self, path: str) -> Checkout | None:
        found = await super().submodule(path)
        return found and await _made_inert(found)

    async def retain(self, commit: str) -> None:
        """Nothing outlives the command, so nothing needs a ref."""


async def _made_inert(checkout: Checkout) -> Checkout:
    _, keys, _ = await checkout.git.attempt("config", "-z", "--name-only", "--get-regexp", r"^filter\.")
    return _InertCheckout(checkout, {key.rpartition(".")[0] for key in split(keys)})


async def open_inert(folder: Path, scratch: Path) -> Checkout | None:
    found = await open_checkout(folder, scratch)
    return found and await _made_inert(found)
