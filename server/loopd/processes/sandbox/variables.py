"""The part of an environment that a confined process gets."""

import fnmatch
import re
from collections.abc import Iterable, Mapping

from loopd.processes.sandbox import places
from loopd.processes.sandbox.agent_homes import AGENT_HOMES, in_full

_HARMLESS = """
    PATH HOME USER LOGNAME SHELL PWD HOSTNAME LANG LANGUAGE LC_* LOCALE_ARCHIVE TZ TZDIR TERM TERMINFO*
    COLORTERM NO_COLOR FORCE_COLOR CLICOLOR* COLUMNS LINES PAGER CI SOURCE_DATE_EPOCH XDG_*_HOME XDG_*_DIRS
    SSL_CERT_* *_CA_BUNDLE *_CA_CERTS GIT_SSL_CAINFO GIT_AUTHOR_* GIT_COMMITTER_* GIT_CONFIG_GLOBAL
    GIT_CONFIG_NOSYSTEM GIT_EXEC_PATH PYTHON* VIRTUAL_ENV CONDA_* MAMBA_* PYENV_* PIP_* UV_* POETRY_* PDM_*
    PYTEST_* MYPY* RUFF_* TOX* DJANGO_SETTINGS_MODULE NODE_* NPM_CONFIG_* NVM_* FNM_* VOLTA_HOME PNPM_HOME
    YARN_* COREPACK_* BUN_* DENO_DIR PLAYWRIGHT_BROWSERS_PATH CARGO_* RUST* GOROOT GOPATH GOBIN GOCACHE
    GOMODCACHE GOFLAGS GOPROXY GOPRIVATE GO*SUMDB GONOPROXY GOOS GOARCH GOTOOLCHAIN GOWORK GOENV GOEXPERIMENT
    GOMAXPROCS GO111MODULE CGO_* JAVA_* JDK_* CLASSPATH MAVEN_* M2_HOME GRADLE_* ANDROID_HOME DOTNET_*
    GEM_HOME GEM_PATH RBENV_* RUBY* BUNDLE_PATH BUNDLE_GEMFILE RAILS_ENV MIX_ENV PERL5LIB ASDF_* MISE_* NIX_*
    HOMEBREW_PREFIX SDKROOT DEVELOPER_DIR CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH *INCLUDE_PATH
    *LIBRARY_PATH PKG_CONFIG* CMAKE_* MAKEFLAGS CCACHE_DIR CUDA_* *_NUM_THREADS GIT_CONFIG_PARAMETERS
"""
# A proxy's address may hold a password, but without it nothing can be fetched.
_ALWAYS = "LOOPD_* HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY"
_SECRET_NAME = re.compile(r"(?i)KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH(?!OR)")
_KEY_NAME = re.compile(r"\b[A-Z][A-Z0-9_]*_KEY\b")
# An agent that uses a cloud's models needs that cloud's variables.
_CLOUDS = {"CLAUDE_CODE_USE_BEDROCK": "AWS_*", "CLAUDE_CODE_USE_VERTEX": "CLOUD_ML_REGION GOOGLE_* VERTEX_*"}
_PROVIDERS = {"google": "GEMINI_* GOOGLE_*", "google-vertex": "GOOGLE_* VERTEX_*", "amazon-bedrock": "AWS_*"}


def _matcher(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "$^", re.IGNORECASE)


_IS_HARMLESS = _matcher(_HARMLESS.split())


def filtered(env: Mapping[str, str], passed: Iterable[str]) -> dict[str, str]:
    """`passed` has names, in which `*` stands for anything."""
    is_passed = _matcher([*_ALWAYS.split(), *passed])

    def is_harmless(name: str, value: str) -> bool:
        is_secret = _SECRET_NAME.search(name) or re.search(places.LOGIN_IN_URL, value)
        return bool(_IS_HARMLESS.match(name)) and not is_secret

    kept = {name: value for name, value in env.items() if is_passed.match(name) or is_harmless(name, value)}
    return kept | {"TMPDIR": "/tmp"}


def set_inside(env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """A prefix that sets these variables, and the harmless ones that carry them there.

    The sandbox's own program starts outside, where a variable such as LD_PRELOAD could have it run a
    worker's code. Arguments would show the values to other users.
    """
    carriers = {
        f"LOOPD_INSIDE_{number}": f"{name}={value}" for number, (name, value) in enumerate(env.items())
    }
    script = "".join(f'export "${name}"; unset {name}; ' for name in carriers)
    return (["/bin/sh", "-c", f'{script}exec "$@"', "sh"] if env else []), carriers


def of_provider(provider: str) -> list[str]:
    return _PROVIDERS.get(provider, f"{re.sub(r'[^A-Za-z0-9]', '_', provider)}_*").split()


def of_agent(name: str, env: Mapping[str, str]) -> list[str]:
    """Its own, and the keys that its settings name, as they do for a provider that the user has added."""
    agent = AGENT_HOMES[name]
    own = _matcher(agent.variables.split())
    settings = [places.text_of(path) for path in places.paths(in_full(agent.settings, agent), env)]
    settings += [value for variable, value in env.items() if own.match(variable)]
    clouds = [names for switch, names in _CLOUDS.items() if own.match(switch) and env.get(switch)]
    return [*agent.variables.split(), *" ".join(clouds).split(), *_KEY_NAME.findall("\n".join(settings))]
