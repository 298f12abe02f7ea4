"""Working round the interpreter, in processes that have threads."""

import __future__

import ast
import asyncio
import builtins
import contextlib
import gc
import importlib
import sys
import threading
from collections.abc import Iterator
from types import ModuleType
from typing import Any

# Reading verify's output makes many objects, and a full collection stalls requests for up to 100 ms.
_USUAL_THRESHOLDS = 10_000, 10, 10


def parse_one_at_a_time() -> None:
    """Before 3.11.8, two threads that build syntax trees at once can fail with SystemError (gh-106905).

    The guard, pydantic and anyio all build them, so the lock has to be in `compile` itself.
    """
    if sys.version_info >= (3, 11, 8):
        return
    lock, plain = threading.RLock(), builtins.compile

    def compile(
        source: Any,
        filename: Any,
        mode: str,
        flags: int = 0,
        dont_inherit: bool = False,
        optimize: int = -1,
        **options: Any,
    ) -> Any:
        if not dont_inherit:  # from the caller, not from here
            flags |= sys._getframe(1).f_code.co_flags & __future__.annotations.compiler_flag
        if not flags & ast.PyCF_ONLY_AST:
            return plain(source, filename, mode, flags, True, optimize, **options)
        with lock:
            return plain(source, filename, mode, flags, True, optimize, **options)

    vars(builtins)["compile"] = compile


@contextlib.contextmanager
def without_full_collections() -> Iterator[None]:
    """While large libraries load: most of what they make lasts, and looking through it again is slow."""
    gc.set_threshold(*_USUAL_THRESHOLDS[:2], 10**6)
    try:
        yield
    finally:
        gc.set_threshold(*_USUAL_THRESHOLDS)


@contextlib.contextmanager
def without_collections() -> Iterator[None]:
    """Around a fork: in the child, a finalizer would close its files and write to its terminal."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


async def import_in_background(name: str) -> ModuleType:
    is_new = name not in sys.modules
    with without_full_collections():
        module = await asyncio.to_thread(importlib.import_module, name)
    if is_new:
        gc.collect(1)
        gc.freeze()  # or each full collection would look through the library, and stall every request
    return module
