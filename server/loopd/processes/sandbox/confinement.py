"""The sandbox around one process: how to start it there, and how to read its failure."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from loopd.domain.text import one_line
from loopd.processes.sandbox import probe, variables
from loopd.processes.sandbox.denials import Denial, find_denial
from loopd.processes.sandbox.layout import Layout
from loopd.processes.sandbox.policy import Policy, real

# With these, the system's loader or a shell runs other code as a program starts.
_LOADS_CODE = re.compile(r"(LD|DYLD)_.*|GCONV_PATH|LOCPATH|BASH_ENV|ENV")


@dataclass(frozen=True)
class Confinement:
    program: str
    layout: Layout
    policy: Policy
    passed: Sequence[str] = ()
    """The variables that the process gets besides the harmless ones."""
    is_news: Callable[[str], bool] = bool
    """Whether a denial should stop the work, which it does only once."""

    def wrap(
        self, env: Mapping[str, str], untrusted: Mapping[str, str] | None = None, *, interactive: bool = False
    ) -> tuple[list[str], dict[str, str]]:
        """The command's prefix and environment. `untrusted` are further variables, which a worker chose."""
        kept = variables.filtered(env, self.passed)
        late = {name: kept.pop(name) for name in list(kept) if _LOADS_CODE.fullmatch(name)}
        setter, carriers = variables.set_inside({**late, **(untrusted or {})})
        return [*probe.prefix(self.program, self.policy, interactive=interactive), *setter], kept | carriers

    def shows(self, folder: Path) -> bool:
        return self.policy.is_visible(real(folder))

    def denial(self, output: str, cwd: Path) -> Denial | None:
        """For a process that failed. Raises `sandbox_unavailable` if it was the sandbox that didn't start."""
        if re.fullmatch(rf"{probe.PROGRAM}: .*", output.strip()):
            reason = f"{one_line(output, 300).rstrip('.')}."
            raise probe.Obstacle(reason, "`loopd doctor` tries the sandbox and names the cure.").refusal()
        env = self.layout.env
        withheld = env.keys() - variables.filtered(env, self.passed).keys()
        return find_denial(output, cwd, self.layout, self.policy, withheld)
