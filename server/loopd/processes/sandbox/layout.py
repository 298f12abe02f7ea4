"""The one policy: from what a process is for, to what it may do with each path."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

import loopd
from loopd.processes.sandbox import places
from loopd.processes.sandbox.agent_homes import AGENT_HOMES, GITIGNORE, AgentHome, in_full
from loopd.processes.sandbox.policy import Access, Policy, links_to, real


@dataclass(frozen=True)
class Layout:
    """A relative path is taken from the root of the tree."""

    tree: Path
    env: Mapping[str, str]
    scratch: Path
    folder: str = ""
    """Where the process starts."""
    read_only: bool = False
    """The tree can't be written either."""
    source: Path | None = None
    """The user's checkout, when the tree is a worktree that was made from it."""
    git_folders: Sequence[Path] = ()
    ignored: Sequence[str] = ()
    """They are read-only, unless `writable` names them."""
    protected: Sequence[str] = ()
    settings: Sequence[str] = ()
    """What this tree adds to `places.PROJECT_SETTINGS`."""
    programs: Sequence[Path] = ()
    """Files that the command needs, even if they are in a temporary folder."""
    agent: str | None = None
    """A key of `AGENT_HOMES`."""
    loopd_hidden: Sequence[Path] = ()
    loopd_readable: Sequence[Path] = ()
    loopd_writable: Sequence[Path] = ()
    writable: Sequence[str] = ()
    hidden: Sequence[str] = ()
    """With `writable` and `network`, as in the user's settings."""
    sees_hidden: bool = False
    network: bool = True


def policy_for(layout: Layout) -> Policy:
    """It makes the cache and state folders that are missing, since only what exists can be mounted."""
    return _Builder(layout).build()


def is_opened(name: str, writable: Iterable[str]) -> bool:
    """Whether a relative entry of `sandbox.writable` covers this path in the tree."""
    patterns = [os.path.normpath(each) for each in writable if not each.startswith(("/", "~", "$"))]
    paths = [PurePath(name), *PurePath(name).parents[:-1]]
    return any(pattern == "." or path.match(pattern) for pattern in patterns for path in paths)


class _Builder:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._env = layout.env
        self._tree = real(layout.tree)
        self._checkouts = [self._tree, *([real(layout.source)] if layout.source else [])]
        folder = self._tree / layout.folder
        self._levels = [each for each in (folder, *folder.parents) if each.is_relative_to(self._tree)]
        self._policy = Policy(layout.scratch, layout.network)
        self._opened = [real(path) for path in self._named(layout.writable) if self._is_direct(path)]

    def build(self) -> Policy:
        """Each step overrides those before it."""
        self._close_shared_folders()
        self._open_caches()
        self._open_tree()
        self._open_what_the_user_names()
        self._hide_logins()
        self._guard_settings()
        self._protect_files()
        self._hide_the_rest()
        return self._policy

    def _close_shared_folders(self) -> None:
        layout, policy = self._layout, self._policy
        policy.rules |= {real(path): "private" for path in places.paths(places.PRIVATE_FOLDERS, {})}
        policy.show(places.home(self._env))
        for path in places.paths(places.SOCKET_FOLDERS, self._env):
            policy.hide(path)
        ours = [
            Path(sys.prefix),
            Path(sys.base_prefix),
            Path(sys.executable),
            Path(loopd.__file__).parents[1],
        ]
        resolver = [Path("/etc/resolv.conf")]
        # The file is replaced when the network changes, which would end a mount of the file alone.
        if layout.network and len((folder := real(resolver[0]).parent).parts) > 2:
            resolver.insert(0, folder)
        for path in (*ours, *resolver, *_program_folders(self._env), *layout.programs):
            if self._is_direct(path):
                policy.show(path)

    def _open_caches(self) -> None:
        for path, is_missing in places.caches(self._env):
            if self._is_direct(path):
                self._open(path, make=is_missing)

    def _open_tree(self) -> None:
        layout = self._layout
        for path in self._checkouts[1:]:
            self._policy.open(path, "read_only")
        self._policy.open(layout.tree, "read_only" if layout.read_only else "writable")

    def _open_what_the_user_names(self) -> None:
        for path in self._named(self._layout.writable):
            # In the tree, the setting only lifts what would be read-only.
            if not path.is_relative_to(self._tree) and self._is_direct(path):
                self._open(path, make=not os.path.lexists(path) and not path.suffix)

    def _hide_logins(self) -> None:
        own = AGENT_HOMES.get(self._layout.agent or "")
        spared = (
            [real(path) for path in places.paths(f"{own.state} {own.readable}", self._env)] if own else []
        )
        theirs = " ".join(f"{agent.state} {agent.readable}" for agent in AGENT_HOMES.values())
        kept = [*spared, *self._opened, *self._checkouts]
        for path in (*places.logins(self._env), *places.usual_and_actual(theirs, self._env)):
            if os.path.exists(path):
                self._policy.hide(path, but=kept)
        if own:
            self._open_agent_home(own)

    def _open_agent_home(self, agent: AgentHome) -> None:
        for path in places.paths(agent.state, self._env):
            self._open(path, make=True)
        for path in places.paths(agent.readable, self._env):
            self._policy.show(path)
        for path in places.paths(in_full(agent.scratch, agent), self._env):
            if self._is_direct(path):
                self._open(path, "private", make=True)
        for path in places.paths(in_full(agent.settings_folders, agent), self._env):
            # An agent fills some of these at its first start. It may, but the result is thrown away.
            is_empty = not os.path.lexists(path) or (path.is_dir() and not any(path.iterdir()))
            if is_empty and self._is_direct(path):
                self._open(path, "private", make=True)
        for path in (
            level / name for level in self._levels for name in places.paths(agent.needs_gitignore, self._env)
        ):
            if self._is_direct(path) and self._policy.access(real(path)) != "private":
                with contextlib.suppress(OSError), open(path / ".gitignore", "x") as file:
                    file.write(GITIGNORE)

    def _guard_settings(self) -> None:
        layout = self._layout
        settings = [level / name for level in self._levels for name in places.PROJECT_SETTINGS.split()]
        settings += [self._tree / name for name in layout.settings]
        settings += places.paths(places.USER_SETTINGS, self._env)
        for agent in AGENT_HOMES.values():
            for path in places.paths(in_full(f"{agent.settings} {agent.settings_folders}", agent), self._env):
                if "*" not in path.name:
                    settings.append(path)
                elif self._policy.access(real(path.parent)) == "writable":
                    settings += path.parent.glob(path.name)
        for path in settings:
            is_named = bool(self._opened) and path.name != ".git" and real(path) in self._opened
            if not (is_named and self._is_direct(path)):
                self._policy.guard(path)
        for path in layout.git_folders:
            self._policy.show(path)
            self._policy.guard(path)

    def _protect_files(self) -> None:
        layout, policy = self._layout, self._policy
        for name in layout.ignored:
            path = self._tree / name
            if is_opened(name, layout.writable) or any(path.is_relative_to(each) for each in self._inside()):
                continue
            caches = places.CACHES_IN_NODE_MODULES.split() if path.name == "node_modules" else []
            inner = [*(path / cache for cache in caches), *(e for e in self._inside() if path in e.parents)]
            was_writable = policy.access(path) == "writable"
            self._protect(path)
            for folder in inner:
                if was_writable and os.path.isdir(path) and self._is_direct(folder):
                    self._open(folder, make=not os.path.lexists(folder))
        for name in layout.protected:
            self._protect(self._tree / name)

    def _hide_the_rest(self) -> None:
        layout, policy = self._layout, self._policy
        needed = [*self._checkouts, *map(real, layout.git_folders)]
        for path in self._named(layout.hidden, self._checkouts):
            if not layout.sees_hidden:
                policy.hide(path, but=needed)
            elif self._is_direct(path) and policy.access(real(path)) == "private":
                policy.show(path)
        for path in layout.loopd_hidden:
            policy.guard(path)
            policy.hide(path, but=needed)
        for path in layout.loopd_readable:
            policy.open(path, "read_only")
        for path in layout.loopd_writable:
            if self._is_direct(path):
                self._open(path, make=True)
                policy.pin_parents(real(path))

    def _inside(self) -> list[Path]:
        return [path for path in self._opened if path.is_relative_to(self._tree)]

    def _named(self, entries: Iterable[str], roots: Sequence[Path] = ()) -> Iterator[Path]:
        for path in filter(None, (places.expand(entry, self._env) for entry in entries if entry.strip())):
            for root in roots or self._checkouts[:1]:
                # `..` leads from the user's checkout, wherever its worktree is.
                base = self._checkouts[-1] if path.parts[:1] == ("..",) else root
                yield Path(os.path.normpath(base / path))

    def _is_direct(self, path: Path) -> bool:
        """No link leads to it that a worker could have made, to have some other place opened."""
        return not any(
            self._policy.access(link) == "writable" or any(map(link.is_relative_to, self._checkouts))
            for link in links_to(path)
        )

    def _open(self, path: Path, access: Access = "writable", *, make: bool) -> None:
        if make:
            with contextlib.suppress(OSError):
                path.mkdir(parents=True, exist_ok=True)
        self._policy.open(path, access)

    def _protect(self, path: Path) -> None:
        """A link holds no bytes to lose, and what it leads to has a rule of its own."""
        if not os.path.islink(path):
            self._policy.protect(path)


def _program_folders(env: Mapping[str, str]) -> Iterator[Path]:
    """Those on PATH, with the libraries that belong to them."""
    for entry in (Path(each) for each in os.get_exec_path(env) if os.path.isabs(each)):
        is_installation = entry.parent.name == "node_modules" or os.path.isdir(entry.parent / "lib")
        yield entry.parent if is_installation and len(entry.parts) > 3 else entry
