"""An area adds its events, rows, handlers, cards and commands as new modules, and edits no list."""

import importlib
import pkgutil
from functools import cache


@cache
def import_all(package: str) -> None:
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        importlib.import_module(module.name)
