"""A session's models and modes, which agents offer as config options or by older methods."""

import difflib
from typing import Any, Literal

from loopd.agents.acp.messages import Json, dig, objects, string
from loopd.domain.agents import Catalog, Choice

Setting = Literal["model", "mode"]
# For each setting: its field, and within that the fields of the choices and of the current one.
_OLDER_FIELDS: dict[Setting, tuple[str, str, str]] = {
    "model": ("models", "availableModels", "currentModelId"),
    "mode": ("modes", "availableModes", "currentModeId"),
}
_NAMES_SHOWN = 8


class Options:
    def __init__(self) -> None:
        self.current: dict[Setting, str] = {}
        self.choices: dict[Setting, list[Choice]] = {}
        self._config_ids: dict[Setting, str] = {}

    @property
    def catalog(self) -> Catalog:
        return Catalog(
            models=self.choices.get("model", []),
            modes=self.choices.get("mode", []),
            model=self.current.get("model") or None,
            mode=self.current.get("mode") or None,
        )

    def ids(self, setting: Setting) -> list[str]:
        return [choice.id for choice in self.choices.get(setting, [])]

    def take(self, message: Json) -> None:
        """From any answer or update that may describe them."""
        if mode := string(message.get("currentModeId")):
            self.current["mode"] = mode
        for setting, (field, available, current) in _OLDER_FIELDS.items():
            if option := _config_option(message, setting):
                self._config_ids[setting] = string(option.get("id"))
                self.choices[setting] = _choices(option.get("options"))
                self.current[setting] = string(option.get("currentValue"))
            elif message.get(field):
                self.choices[setting] = _choices(dig(message, field, available))
                self.current[setting] = string(dig(message, field, current))

    def request_for(self, setting: Setting, value: str) -> tuple[str, Json]:
        if setting in self._config_ids:
            return "session/set_config_option", {"configId": self._config_ids[setting], "value": value}
        return f"session/set_{setting}", {f"{setting}Id": value}

    def advice(self, setting: Setting, value: str) -> str:
        ids = self.ids(setting)
        if len(ids) > _NAMES_SHOWN:
            return f"the nearest are {', '.join(difflib.get_close_matches(value, ids, cutoff=0))}"
        return f"it offers {', '.join(ids)}" if ids else f"it offers no choice of {setting}"


def _config_option(message: Json, setting: Setting) -> Json | None:
    options = objects(message.get("configOptions"))
    named = [option for key in ("id", "category") for option in options if option.get(key) == setting]
    return named[0] if named else None


def _choices(entries: Any) -> list[Choice]:
    choices = []
    for entry in objects(entries):
        choices += _choices(entry.get("options"))  # a group
        if key := string(entry.get("value") or entry.get("modelId") or entry.get("id")):
            name, description = string(entry.get("name")), string(entry.get("description"))
            choices.append(Choice(id=key, name=name or key, description=description))
    return choices
