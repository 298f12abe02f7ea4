"""Where programs keep their logins, caches and settings. Each table is a list of words."""

import fnmatch
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

_DEFAULTS = {
    "XDG_CACHE_HOME": "~/.cache",
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_DATA_HOME": "~/.local/share",
    "XDG_STATE_HOME": "~/.local/state",
    "CARGO_HOME": "~/.cargo",
    "GOPATH": "~/go",
    "GRADLE_USER_HOME": "~/.gradle",
    "CLAUDE_CONFIG_DIR": "~/.claude",
    "CODEX_HOME": "~/.codex",
    "GEMINI_CLI_HOME": "~",
}
PRIVATE_FOLDERS = "/tmp /var/tmp"
SOCKET_FOLDERS = """
    /run /var/run $XDG_RUNTIME_DIR $SSH_AUTH_SOCK /var/snap /var/lib/lxd /var/lib/incus
    ~/.docker ~/.colima ~/.lima ~/.orbstack ~/.rd ~/.1password
"""
LOGINS = """
    ~/.ssh ~/.gnupg $GNUPGHOME ~/.password-store $XDG_DATA_HOME/keyrings $XDG_CONFIG_HOME/op
    $XDG_CONFIG_HOME/sops ~/.vault-token ~/.pgpass ~/.my.cnf ~/.aws $AWS_SHARED_CREDENTIALS_FILE ~/.azure
    $XDG_CONFIG_HOME/gcloud $GOOGLE_APPLICATION_CREDENTIALS ~/.kube $KUBECONFIG ~/.oci ~/.fly ~/.s3cfg ~/.boto
    ~/.terraformrc ~/.terraform.d/credentials.tfrc.json ~/.pulumi/credentials.json $XDG_CONFIG_HOME/doctl
    $XDG_CONFIG_HOME/rclone $XDG_CONFIG_HOME/containers/auth.json ~/.netrc ~/.git-credentials
    $XDG_CONFIG_HOME/git/credentials ~/.git-credential-cache $XDG_CACHE_HOME/git $XDG_CONFIG_HOME/gh
    $GH_CONFIG_DIR $XDG_CONFIG_HOME/glab-cli $XDG_CONFIG_HOME/hub ~/.pypirc
    $XDG_CONFIG_HOME/pypoetry/auth.toml $XDG_DATA_HOME/uv/credentials $CARGO_HOME/credentials
    $CARGO_HOME/credentials.toml ~/.gem/credentials $XDG_CONFIG_HOME/composer/auth.json
    $XDG_CACHE_HOME/huggingface/token $XDG_CACHE_HOME/huggingface/stored_tokens
    $XDG_CONFIG_HOME/github-copilot ~/.copilot ~/.cursor ~/.qwen ~/.aider.conf.yml ~/.bash_history
    ~/.zsh_history $XDG_DATA_HOME/fish/fish_history ~/.mozilla $XDG_CONFIG_HOME/google-chrome
    $XDG_CONFIG_HOME/chromium ~/Library/Cookies ~/Library/Keychains
"""
# These also name mirrors that an install needs, so they are hidden only when there is a login in them.
_MAY_HOLD_LOGINS = """
    ~/.npmrc $NPM_CONFIG_USERCONFIG ~/.yarnrc.yml ~/.bunfig.toml $XDG_CONFIG_HOME/pip/pip.conf ~/.pip/pip.conf
    $XDG_CONFIG_HOME/uv/uv.toml ~/.condarc ~/.m2/settings.xml $GRADLE_USER_HOME/gradle.properties
    ~/.bundle/config ~/.nuget/NuGet/NuGet.Config ~/.gitconfig $XDG_CONFIG_HOME/git/config
"""
LOGIN_IN_URL = r"://(?!git@)[^/@\s]+@"
_LOGIN = re.compile(rf'(?im)^(?!\s*[#;]).*(?:_auth|(?:token|password)\s*[=:>"]|extraheader|{LOGIN_IN_URL})')
# By the programs that use them. A cache is made only for a program that is installed.
_CACHES = {
    "pip pip3": "$XDG_CACHE_HOME/pip $PIP_CACHE_DIR",
    "uv": "$XDG_CACHE_HOME/uv $UV_CACHE_DIR",
    "poetry": "$XDG_CACHE_HOME/pypoetry $POETRY_CACHE_DIR",
    "pdm": "$XDG_CACHE_HOME/pdm $XDG_STATE_HOME/pdm",
    "pipenv": "$XDG_CACHE_HOME/pipenv",
    "virtualenv tox nox poetry pipenv": "$XDG_CACHE_HOME/virtualenv $XDG_DATA_HOME/virtualenv",
    "pylint": "$XDG_CACHE_HOME/pylint",
    "pyright": "$XDG_CACHE_HOME/pyright-python",
    "npm": "~/.npm $npm_config_cache $NPM_CONFIG_CACHE $XDG_CACHE_HOME/node-gyp",
    "yarn": "$XDG_CACHE_HOME/yarn ~/.yarn/berry $YARN_CACHE_FOLDER $XDG_CACHE_HOME/node/corepack",
    "pnpm": "$XDG_CACHE_HOME/pnpm $XDG_DATA_HOME/pnpm/store $PNPM_HOME/store $XDG_CACHE_HOME/node/corepack",
    "bun": "~/.bun/install/cache",
    "deno": "$XDG_CACHE_HOME/deno $DENO_DIR",
    "cargo": "$CARGO_HOME/registry $CARGO_HOME/git $CARGO_TARGET_DIR",
    "go": "$XDG_CACHE_HOME/go-build $GOCACHE $GOPATH/pkg $GOMODCACHE",
    "golangci-lint": "$XDG_CACHE_HOME/golangci-lint",
    "staticcheck": "$XDG_CACHE_HOME/staticcheck",
    "ccache": "$XDG_CACHE_HOME/ccache $CCACHE_DIR",
    "sccache": "$XDG_CACHE_HOME/sccache",
    "zig": "$XDG_CACHE_HOME/zig",
    "java": """~/.m2/repository ~/.m2/wrapper $GRADLE_USER_HOME/caches $GRADLE_USER_HOME/wrapper
        $GRADLE_USER_HOME/native $GRADLE_USER_HOME/daemon $GRADLE_USER_HOME/.tmp""",
    "dotnet": "~/.nuget/packages",
    "composer": "$XDG_CACHE_HOME/composer",
    "bundle": "~/.bundle/cache",
    "mix": "~/.hex/packages",
}
_MAC_CACHES = "pip pypoetry go-build Yarn node-gyp pnpm deno golangci-lint ccache composer"
# What git, Loopd and the agents run or obey when they are next started in a folder.
PROJECT_SETTINGS = """
    .git .loopd.toml .worktreeinclude .husky .githooks .pre-commit-config.yaml lefthook.yml .lefthook.yml
    .claude .mcp.json .codex .gemini .opencode opencode.json opencode.jsonc
"""
USER_SETTINGS = "~/.gitconfig $XDG_CONFIG_HOME/git $GIT_CONFIG_GLOBAL"
_BUILD_OUTPUT = """
    *cache *caches *cache_* *cache-* .hypothesis .tox .nox .eggs *.egg-info .coverage* coverage coverage.*
    htmlcov .nyc_output junit*.xml test-results playwright-report .benchmarks .dmypy.json build _build build-*
    cmake-build-* CMakeFiles dist out target obj bin zig-out .gradle .build .dart_tool .next .nuxt .svelte-kit
    .astro .angular .turbo .vite .output tmp log logs .loopd *.pyc *.o *.a *.so *.d *.dylib *.class *.beam
    *.test *.tsbuildinfo *.map *.log
"""
_IS_BUILD_OUTPUT = re.compile("|".join(map(fnmatch.translate, _BUILD_OUTPUT.split())))
CACHES_IN_NODE_MODULES = ".cache .vite .vite-temp .tmp"
_path = lru_cache(maxsize=1024)(Path)  # Every process needs the same few hundred.


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def expand(word: str, env: Mapping[str, str]) -> Path | None:
    """With a leading `~` or `$NAME` filled in. None for a variable that has no folder as its value."""
    first, _, rest = word.partition("/")
    if first.startswith("$"):
        name = first.strip("${}")
        value = (env.get(name) or _DEFAULTS.get(name, "")).split(os.pathsep)[0]
        return expand(f"{value}/{rest}", env) if value.startswith(("/", "~")) else None
    return _path(env.get("HOME") or Path.home(), rest.lstrip("/")) if first == "~" else _path(word)


def paths(table: str, env: Mapping[str, str]) -> list[Path]:
    return list(dict.fromkeys(filter(None, (expand(word, env) for word in table.split()))))


def usual_and_actual(table: str, env: Mapping[str, str]) -> list[Path]:
    """A login may be left in the usual place, after a variable has moved it."""
    return list(dict.fromkeys([*paths(table, env), *paths(table, {"HOME": str(home(env))})]))


def logins(env: Mapping[str, str]) -> list[Path]:
    mixed = [path for path in paths(_MAY_HOLD_LOGINS, env) if _LOGIN.search(text_of(path))]
    return [*usual_and_actual(LOGINS, env), *mixed]


def caches(env: Mapping[str, str]) -> Iterator[tuple[Path, bool]]:
    """Each with whether it is missing, though its program is installed."""
    for programs, table in _CACHES.items():
        found = {path: os.path.isdir(path) for path in paths(table, env)}
        wanted = not all(found.values()) and any(
            shutil.which(name, path=env.get("PATH", "")) for name in programs.split()
        )
        yield from ((path, not exists) for path, exists in found.items() if exists or wanted)
    if os.path.isdir(library := home(env) / "Library/Caches"):
        yield from ((library / name, False) for name in _MAC_CACHES.split())


def is_build_output(path: Path) -> bool:
    """Or a cache: something that a tool makes again when it is gone."""
    if os.path.exists(path / "pyvenv.cfg"):  # uv tags these as caches
        return False
    return bool(_IS_BUILD_OUTPUT.match(path.name.strip("_"))) or os.path.exists(path / "CACHEDIR.TAG")


def text_of(path: Path) -> str:
    try:
        return path.read_text(errors="replace") if path.is_file() else ""
    except OSError:
        return ""
