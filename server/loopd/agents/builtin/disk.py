"""Writing a file so that a kill or a full disk leaves the old content or the new, never half."""

import os
import shutil
from pathlib import Path


def replace_file(path: Path, content: bytes) -> None:
    path = Path(os.path.realpath(path))  # a symbolic link stays one
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".loopd-{os.getpid()}.tmp")
    try:
        draft.write_bytes(content)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
