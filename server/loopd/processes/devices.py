"""Starting a child on a pseudo-terminal, or on pipes where there is none to be had."""

import contextlib
import errno
import os
import signal
import subprocess
import termios
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path

from ptyprocess import PtyProcess

from loopd.domain.environments import umask_in
from loopd.interpreter import without_collections

_IUTF8 = 0x4000  # the same on Linux and macOS; Python names it only from 3.13
_INPUT_FLAGS, _LOCAL_FLAGS = 0, 3


class _PtyProcess(PtyProcess):  # type: ignore[misc]
    def __del__(self) -> None:
        """Only a failed spawn leaves one open. The inherited clean-up would sleep."""
        if not self.closed:
            self.fileobj.close()
            os.waitpid(self.pid, 0)


class Pty:
    def __init__(
        self, program: str, argv: Sequence[str], cwd: Path, env: Mapping[str, str], cols: int, rows: int
    ) -> None:
        umask = umask_in(env)

        def become_the_program() -> None:
            # All that can fail is done here: elsewhere, ptyprocess lets an exception escape in the fork.
            for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
                signal.signal(number, signal.SIG_DFL)
            modes = termios.tcgetattr(0)
            modes[_INPUT_FLAGS] |= _IUTF8
            termios.tcsetattr(0, termios.TCSANOW, modes)
            if umask >= 0:
                os.umask(umask)
            try:
                os.chdir(cwd)
                os.execve(program, list(argv), env)
            except OSError as error:
                raise OSError(error.errno) from None
            except ValueError:
                raise OSError(errno.EINVAL) from None

        try:
            with without_collections():
                self._process = _PtyProcess.spawn(
                    [program], preexec_fn=become_the_program, dimensions=(rows, cols)
                )
        except OSError as error:
            traceback.clear_frames(error.__traceback__)  # or a cycle keeps the terminal and the zombie
            number = error.errno or (int(error.args[0]) if str(error).isdecimal() else errno.ENOENT)
        else:
            self._process.closed = True
            self.pid: int = self._process.pid
            self.output: int = self._process.fd
            self.input = self.output
            os.set_inheritable(self.output, False)
            return
        raise OSError(number, os.strerror(number))

    def wait(self) -> int:
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def resize(self, cols: int, rows: int) -> None:
        with contextlib.suppress(OSError):
            self._process.setwinsize(rows, cols)

    def foreground(self) -> int:
        with contextlib.suppress(OSError):
            if (group := os.tcgetpgrp(self.output)) > 1 and group != os.getpgrp():
                return group
        return self.pid

    def reads_keys(self) -> bool:
        """As opposed to lines: such a program draws for itself."""
        try:
            return not termios.tcgetattr(self.output)[_LOCAL_FLAGS] & termios.ICANON
        except termios.error:
            return False

    def close(self) -> None:
        self._process.fileobj.close()


class Pipes:
    def __init__(self, program: str, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        self._process = subprocess.Popen(
            argv,
            executable=program,
            cwd=cwd,
            env=env,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            umask=umask_in(env),
        )
        assert self._process.stdin is not None and self._process.stdout is not None
        self._pipes = (self._process.stdin, self._process.stdout)
        self.pid = self._process.pid
        self.input, self.output = (pipe.fileno() for pipe in self._pipes)

    def wait(self) -> int:
        return self._process.wait()

    def resize(self, cols: int, rows: int) -> None:
        """A pipe has no size."""

    def foreground(self) -> int:
        return self.pid

    def reads_keys(self) -> bool:
        return False

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()


def pty_available() -> bool:
    try:
        descriptors = os.openpty()
    except OSError:
        return False
    for descriptor in descriptors:
        os.close(descriptor)
    return True
