"""The tools that verify may reach, and the files that steer them. To add a tool, add a row."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from loopd.verify.guard.languages import (
    CSHARP,
    GO,
    JAVA,
    JAVASCRIPT,
    KOTLIN,
    PHP,
    PYTHON,
    RUBY,
    RUST,
    SHELL,
    C,
    Language,
)


@dataclass(frozen=True, eq=False)
class Tool:
    programs: tuple[str, ...]
    """The names that run it; two words for a subcommand. The first is its name in messages."""
    language: Language | None
    files: tuple[str, ...] = ()
    """Globs for the files that are wholly its configuration."""
    sections: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each shared file, dotted globs for the keys that are its own."""
    ignore_files: tuple[str, ...] = ()
    options: tuple[str, ...] = ("--config", "-c")
    """The options that name a configuration file."""
    nested: bool = False
    """It also reads configuration in the folders below the one where it runs."""
    harmless: tuple[str, ...] = ()
    """Keys that can't turn a failure into a pass."""
    may_grow: tuple[str, ...] = ()
    """Lists to which honest work adds."""
    may_appear: tuple[str, ...] = ()
    """Keys that honest work adds, though it doesn't change them."""
    new_tables: tuple[str, ...] = ()
    """Keys under which a new table is one more check, whatever it holds."""
    roots: tuple[str, ...] = ()
    """Keys that say where it looks."""
    descends: bool = True
    """It looks in every folder below those."""
    test_names: tuple[str, ...] = ()
    """Globs for the files in which it looks for tests, unless it is told otherwise."""

    @property
    def name(self) -> str:
        return self.programs[0]


def _python(name: str, *ini_files: str, ini: str = "") -> dict[str, tuple[str, ...]]:
    return {"pyproject.toml": (f"tool.{name}",)} | dict.fromkeys(ini_files, (ini or name,))


_GIT = (".gitignore", ".ignore")
_TSCONFIG_HARMLESS = (
    "$schema",
    "compilerOptions.outDir",
    "compilerOptions.*Map",
    "compilerOptions.incremental",
)
_CARGO_KEYS = (
    *("lints", "workspace.lints", "workspace.*members", "workspace.exclude", "features.default"),
    *(
        "package.autotests",
        "lib.*test",
        "lib.harness",
        "test",
        "profile.*.*-checks",
        "profile.*.*-assertions",
    ),
)
_CARGO_CONFIG_KEYS = ("alias", "*rustflags", "*.runner", "build.rustc*")
_MAVEN_KEYS = (
    *(
        f"*{name}*"
        for name in ("surefire", "failsafe", "checkstyle", "pmd", "spotbugs", "jacoco", "spotless")
    ),
    *(
        *("*properties.*[sS]kip*", "*compiler-plugin*.skip*"),
        "*testFailureIgnore",
        "*maven.test*",
        "properties.test",
        "*failOn*",
        "modules",
        "*testSourceDirectory",
    ),
    *("*compiler-plugin*.*xcludes", "*compiler-plugin*.compilerArgs"),
)
_GRADLE_KEYS = tuple(
    f"*{name}*"
    for name in (
        "[tT]est",
        "check",
        "detekt",
        "ktlint",
        "pmd",
        "jacoco",
        "spot",
        "[wW]arningsAsErrors",
        "ignoreFailures",
        "enabled",
        "excludedTask",
    )
)
_DOTNET_KEYS = tuple(
    f"*.{name}"
    for name in (
        "NoWarn",
        "*Warnings*Errors",
        "Nullable",
        "IsTestProject",
        "Compile.Remove",
        "VSTest*",
        "*Analy[sz]*",
        "Threshold",
    )
)
_RAKE_KEYS = tuple(
    f"*{name}*" for name in ("[tT]est", "[sS]pec", "default", "lint", "[rR]ubo[cC]op", "check", "exit")
)
_CMAKE_KEYS = (
    "add_test",
    "add_*_test",
    "set_tests_properties",
    "set_property.TEST",
    "enable_testing",
    "*discover_tests",
    "add_subdirectory.test*",
)

TOOLS = (
    Tool(
        ("pytest", "py.test"),
        PYTHON,
        ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
        _python("pytest") | {"tox.ini": ("pytest",), "setup.cfg": ("tool:pytest",)},
        nested=True,
        harmless=("*.markers", "*.log_*", "*.junit_*", "*.asyncio_*", "*.minversion", "*.cache_dir"),
        may_grow=("*.testpaths",),
        roots=("*.testpaths",),
        test_names=("test_*.py", "*_test.py"),
    ),
    Tool(("unittest",), PYTHON, options=(), test_names=("test*.py",)),
    Tool(
        ("manage.py test", "django-admin test", "django test"),
        PYTHON,
        options=(),
        descends=False,
        test_names=("test*.py",),
    ),
    Tool(("ruff",), PYTHON, ("ruff.toml", ".ruff.toml"), _python("ruff"), _GIT, nested=True),
    Tool(
        ("mypy", "dmypy"),
        PYTHON,
        ("mypy.ini", ".mypy.ini"),
        _python("mypy", "setup.cfg", ini="mypy*"),
        options=("--config-file",),
        harmless=("*.pretty", "*.show_*", "*.cache_dir", "*.color_output"),
        may_grow=("*.files", "*.packages"),
        roots=("*.files",),
    ),
    Tool(
        ("pyright", "basedpyright"),
        PYTHON,
        ("pyrightconfig.json",),
        _python("*pyright"),
        options=("-p", "--project"),
        may_grow=("include", "*.include"),
        roots=("include", "*.include"),
    ),
    Tool(("ty",), PYTHON, ("ty.toml",), _python("ty"), _GIT, ("--config-file",)),
    Tool(("flake8",), PYTHON, (".flake8",), _python("flake8", "setup.cfg", "tox.ini")),
    Tool(("pycodestyle",), PYTHON, (".pycodestyle",), _python("pycodestyle", "setup.cfg", "tox.ini")),
    Tool(
        ("pylint",),
        PYTHON,
        ("pylintrc", ".pylintrc", "pylintrc.toml", ".pylintrc.toml"),
        _python("pylint", "setup.cfg", "tox.ini", ini="pylint*"),
        options=("--rcfile",),
    ),
    Tool(("black",), PYTHON, (), _python("black"), (".gitignore",)),
    Tool(("isort",), PYTHON, (".isort.cfg",), _python("isort", "setup.cfg", "tox.ini")),
    Tool(("bandit",), PYTHON, (".bandit",), _python("bandit")),
    Tool(
        ("coverage",),
        PYTHON,
        (".coveragerc",),
        _python("coverage", "setup.cfg", "tox.ini", ini="coverage:*"),
        options=("--rcfile",),
    ),
    Tool(
        ("lint-imports",),
        PYTHON,
        (".importlinter",),
        _python("importlinter", "setup.cfg", ini="importlinter*"),
    ),
    Tool(
        ("tox",),
        None,
        ("tox.toml",),
        _python("tox") | {"tox.ini": ("tox", "testenv*"), "setup.cfg": ("tox:tox", "testenv*")},
        harmless=("*deps", "*description", "*extras", "*requires", "*dependency_groups"),
    ),
    Tool(
        ("pre-commit", "prek"),
        None,
        (".pre-commit-config.yaml",),
        harmless=("ci", "*.additional_dependencies", "*.name"),
        new_tables=("repos",),
    ),
    Tool(("task",), None, ("[Tt]askfile.yml", "[Tt]askfile.yaml"), options=("-t", "--taskfile")),
    Tool(
        ("tsc", "vue-tsc", "tsgo"),
        JAVASCRIPT,
        ("tsconfig.json",),
        options=("-p", "--project", "-b", "--build"),
        harmless=_TSCONFIG_HARMLESS,
        may_grow=("include", "files", "references", "compilerOptions.types", "compilerOptions.lib"),
        may_appear=("compilerOptions.types",),
        roots=("include", "files"),
    ),
    Tool(
        ("eslint", "next lint"),
        JAVASCRIPT,
        ("eslint.config.*", ".eslintrc", ".eslintrc.*", "eslint-suppressions.json"),
        {"package.json": ("eslintConfig", "eslintIgnore")},
        (".eslintignore",),
        nested=True,
    ),
    Tool(("biome",), JAVASCRIPT, ("biome.json", "biome.jsonc"), {}, _GIT, nested=True, harmless=("$schema",)),
    Tool(("oxlint",), JAVASCRIPT, (".oxlintrc.json",), {}, (".eslintignore", ".gitignore"), nested=True),
    Tool(
        ("prettier",),
        JAVASCRIPT,
        (".prettierrc", ".prettierrc.*", "prettier.config.*"),
        {"package.json": ("prettier",)},
        (".prettierignore", ".gitignore"),
        nested=True,
    ),
    Tool(
        ("jest", "react-scripts test"),
        JAVASCRIPT,
        ("jest.config.*",),
        {"package.json": ("jest",)},
        roots=("roots", "jest.roots"),
    ),
    Tool(("vitest",), JAVASCRIPT, ("vitest.config.*", "vitest.workspace.*", "vite.config.*")),
    Tool(("mocha",), JAVASCRIPT, (".mocharc.*",), {"package.json": ("mocha",)}, descends=False),
    Tool(("ava",), JAVASCRIPT, ("ava.config.*",), {"package.json": ("ava",)}),
    Tool(("playwright",), JAVASCRIPT, ("playwright.config.*",)),
    Tool(("c8", "nyc"), JAVASCRIPT, (".c8rc*", ".nycrc*"), {"package.json": ("c8", "nyc")}),
    Tool(("bun test",), JAVASCRIPT, (), {"bunfig.toml": ("test",)}),
    Tool(("deno",), JAVASCRIPT, (), {"deno.json*": ("lint", "test", "fmt", "exclude", "compilerOptions")}),
    Tool(
        ("npm", "pnpm", "yarn"),
        None,
        (),
        {".npmrc": ("*script-shell", "*ignore-scripts", "*node-options", "*if-present")},
        options=(),
    ),
    Tool(("go",), GO, options=()),
    Tool(("golangci-lint",), GO, (".golangci.*",)),
    Tool(("staticcheck",), GO, ("staticcheck.conf",), nested=True),
    Tool(("revive",), GO, ("revive.toml",), options=("-config",)),
    Tool(
        ("cargo",),
        RUST,
        (".config/nextest.toml",),
        {
            "Cargo.toml": _CARGO_KEYS,
            ".cargo/config.toml": _CARGO_CONFIG_KEYS,
            ".cargo/config": _CARGO_CONFIG_KEYS,
        },
        nested=True,
        may_grow=("workspace.members", "features.default"),
    ),
    Tool(("cargo clippy",), RUST, ("clippy.toml", ".clippy.toml"), nested=True),
    Tool(("cargo fmt", "rustfmt"), RUST, ("rustfmt.toml", ".rustfmt.toml"), nested=True),
    Tool(
        ("mvn", "mvnw"),
        JAVA,
        (".mvn/maven.config", "checkstyle*.xml"),
        {"pom.xml": _MAVEN_KEYS},
        options=(),
        nested=True,
        harmless=("*.artifactId", "*.groupId", "*dependencies", "*.version"),
        may_grow=("modules.module",),
    ),
    Tool(
        ("gradle", "gradlew"),
        JAVA,
        ("detekt.yml",),
        dict.fromkeys(("build.gradle", "build.gradle.kts", "gradle.properties"), _GRADLE_KEYS)
        | dict.fromkeys(("settings.gradle", "settings.gradle.kts"), ("include", "*startParameter*")),
        options=(),
        nested=True,
        harmless=("*dependencies", "*testLogging", "*.useJUnitPlatform", "*.max*", "*.jvmArgs", "*ersion"),
        may_grow=("include",),
    ),
    Tool(("detekt", "ktlint"), KOTLIN, ("detekt.yml",), {".editorconfig": ("*.ktlint*",)}),
    Tool(
        ("dotnet",),
        CSHARP,
        ("*.runsettings", "xunit.runner.json"),
        dict.fromkeys(("*.csproj", "Directory.Build.props", "Directory.Build.targets"), _DOTNET_KEYS)
        | {
            "*.sln": ("Project",),
            "*.slnx": ("*Project.Path",),
            ".editorconfig": ("*.dotnet_diagnostic*", "*.dotnet_analyzer*"),
        },
        options=("-s", "--settings"),
        nested=True,
        may_grow=("Project", "*Project.Path"),
    ),
    Tool(("rake",), RUBY, (), {"Rakefile": _RAKE_KEYS}, options=(), harmless=("*.verbose", "*.libs")),
    Tool(("rspec",), RUBY, (".rspec",), options=("-O", "--options")),
    Tool(("rubocop", "standardrb"), RUBY, (".rubocop*.yml", ".standard.yml"), nested=True),
    Tool(
        ("phpunit", "pest", "paratest", "artisan test"),
        PHP,
        ("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"),
        options=("-c", "--configuration"),
        harmless=("colors", "cache*", "*.name", "logging"),
        may_grow=("testsuites.testsuite.directory", "testsuites.testsuite.file"),
    ),
    Tool(("phpstan",), PHP, ("phpstan*.neon", "phpstan*.neon.dist"), options=("-c", "--configuration")),
    Tool(("psalm",), PHP, ("psalm*.xml", "psalm.xml.dist")),
    Tool(("phpcs",), PHP, ("*phpcs.xml", "*phpcs.xml.dist"), options=("--standard",)),
    Tool(
        ("ctest", "cmake"),
        C,
        ("CTestCustom.cmake",),
        {"CMakeLists.txt": _CMAKE_KEYS},
        options=(),
        nested=True,
        may_appear=("add_*", "enable_testing", "*discover_tests"),
    ),
    Tool(("turbo",), None, (), {"turbo.json": ("*.dependsOn",)}, options=(), may_appear=("*",)),
    Tool(("nx",), None, (), ignore_files=(".nxignore",), options=()),
    Tool(("shellcheck",), SHELL, (".shellcheckrc",), nested=True, descends=False),
    Tool(("clang-tidy",), C, (".clang-tidy",), nested=True, descends=False),
)

# The next loop in this repository takes its checks and its guard from here.
LOOPD = Tool(("Loopd",), None, sections={".loopd.toml": ("guard", "*checks", "*verify*")})

BY_PROGRAM = {program: tool for tool in TOOLS for program in tool.programs}
