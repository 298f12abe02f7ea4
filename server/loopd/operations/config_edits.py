"""Saving settings in a configuration file, whose comments, order and other settings stay as they are."""

import codecs
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from loopd.agents.builtin.disk import replace_file
from loopd.domain.decoding import decode_text
from loopd.domain.errors import Refusal


def save_settings(file: Path, settings: Mapping[str, Any]) -> list[str]:
    """The keys are dotted. Returns those whose value changed."""
    if not settings:
        return []
    try:
        old = file.read_bytes() if file.exists() else b""
        text = decode_text(old, str(file))
        expected = tomllib.loads(text)
        changed = [key for key, value in settings.items() if _put(expected, key, value)]
        if changed:
            document = tomlkit.parse(text)
            for key in changed:
                _put(document, key, settings[key])
            text = tomlkit.dumps(document)
            if tomllib.loads(text) != expected:
                raise ValueError("other settings would change")
            text = text.replace("\n", "\r\n") if b"\r\n" in old else text
            replace_file(file, text.encode("utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8"))
    except (OSError, ValueError, TOMLKitError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        wanted = ", ".join(f"`{key} = {tomlkit.item(value).as_string()}`" for key, value in settings.items())
        raise Refusal(
            "invalid_config", f"{file} was left as it is ({cause}). Add {wanted} yourself."
        ) from None
    return changed


def _put(table: Any, key: str, value: Any) -> bool:
    *path, name = key.split(".")
    for step in path:
        if step not in table:
            table[step] = {}
        table = table[step]
    is_new = table.get(name) != value
    table[name] = value
    return bool(is_new)
