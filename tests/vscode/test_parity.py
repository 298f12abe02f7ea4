"""The extension and the registry say the same thing."""

import json
import runpy

import pytest

from loopd.protocol.registry import operations
from loopd.views.cards import cards
from tests.support.programs import ROOT

CLIENT = ROOT / "vscode-client"
CONTRIBUTES = json.loads((CLIENT / "package.json").read_text())["contributes"]
COMMANDS = {entry["command"]: entry["title"] for entry in CONTRIBUTES["commands"]}


@pytest.mark.parametrize("name", ["package.json", "src/protocol.ts"])
def test_generated_files_are_current(name):
    generated = runpy.run_path(str(CLIENT / "generate.py"))["generated"]()
    is_current = (CLIENT / name).read_text() == generated[CLIENT / name]
    assert is_current, f"vscode-client/{name} is stale: run `make generate`"


def test_every_user_operation_is_in_the_palette_under_a_title_of_its_own():
    wanted = {f"loopd.{row.tool}": row.title for row in operations().values() if row.binding}
    assert wanted.items() <= COMMANDS.items()
    assert len(set(COMMANDS.values())) == len(COMMANDS)
    assert "commandPalette" not in CONTRIBUTES["menus"], "that menu can only hide commands"


def test_every_card_has_a_view_and_every_button_a_command():
    assert [view["id"] for view in CONTRIBUTES["views"]["loopd"]] == [f"loopd.{name}" for name in cards()]
    buttons = {entry["command"] for menu in CONTRIBUTES["menus"].values() for entry in menu}
    row_keys = {key["command"] for key in CONTRIBUTES["keybindings"] if "args" in key}
    assert buttons | row_keys <= COMMANDS.keys()


def test_the_lock_file_names_no_registry():
    packages = json.loads((CLIENT / "package-lock.json").read_text())["packages"]
    assert [name for name, package in packages.items() if "resolved" in package] == []
