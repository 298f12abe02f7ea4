"""The user's own configuration, for services that look at it after every commit."""

import contextlib

from loopd.config import Config
from loopd.domain.errors import Refusal
from loopd.engine.core import Engine


class UserSettings:
    def __init__(self, engine: Engine) -> None:
        self.saved_at = 0.0
        self._engine = engine
        self._config = Config()
        self._version: object = None

    def current(self) -> Config:
        """While the file has a fault, its last good settings hold, so that a typo lifts no cap."""
        try:
            status = self._engine.config_file.stat()
            version: object = (status.st_ino, status.st_mtime_ns, status.st_size)
            self.saved_at = status.st_mtime
        except OSError:
            version = "missing"
        if version != self._version:
            self._version = version
            with contextlib.suppress(Refusal):
                self._config = self._engine.config()
        return self._config
