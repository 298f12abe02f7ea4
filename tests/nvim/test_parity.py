"""The plugin, its help and the registry say the same thing."""

import re
import runpy
import typing

import pytest

from loopd.protocol.registry import notifications, operations
from loopd.protocol.rows import Binding
from loopd.views.cards import cards
from tests.nvim.editor import PLUGIN

SOURCE = {
    path.stem: path.read_text() for path in (PLUGIN / "lua/loopd").rglob("*.lua") if path.stem != "init"
}
HAND_WRITTEN = "\n".join(text for name, text in SOURCE.items() if name != "subcommands")
SUBCOMMANDS = [row.binding.command for row in operations().values() if row.binding]


def quoted(text):
    return re.findall(r'"([^"]+)"', text)


@pytest.mark.parametrize("name", ["lua/loopd/subcommands.lua", "doc/loopd.txt", "doc/tags"])
def test_generated_files_are_current(name):
    generated = runpy.run_path(str(PLUGIN / "generate.py"))["generated"]()
    is_current = (PLUGIN / name).read_text() == generated[PLUGIN / name]
    assert is_current, f"nvim-client/{name} is stale: run `make generate`"


def test_each_subcommand_and_mapping_means_one_thing():
    names = SUBCOMMANDS + quoted(re.search(r"M.OWN = (.*)", SOURCE["completion"])[1])
    assert len(set(names)) == len(names)
    mapped = re.search(r'for name in \("(.*?)"\)', (PLUGIN / "plugin/loopd.lua").read_text())[1].split()
    assert set(mapped) <= set(names)


def test_every_tool_and_method_that_the_plugin_names_exists():
    single = r'(?::(?:ask|call|tell|request)\(\s*|operations\.run\([\w.]+, |(?:log|bare) = )("\w+")'
    places = single + r"|tools = ({.*?})"
    named = {tool for found in re.findall(places, HAND_WRITTEN, re.S) for tool in quoted("".join(found))}
    assert {"subscribe_views", "pause_goal", "cancel_chat_turn"} <= named <= operations().keys()
    methods = set(re.findall(r'"(loopd/\w+/\w+)"', HAND_WRITTEN))
    assert methods == {row.method for row in notifications()}


def test_every_card_has_a_tab_and_every_kind_of_result_a_presenter():
    assert quoted("".join(re.findall(r"cards = ({.*?})", SOURCE["tabs"]))) == list(cards())
    presenters = re.findall(r"^  (\w+) = function", SOURCE["results"], re.M)
    assert set(presenters) == set(typing.get_args(Binding.model_fields["shows"].annotation))


def test_the_help_has_every_colon_command_and_highlight_group():
    manual = (PLUGIN / "doc/loopd.txt").read_text()
    colons = {f":{name}" for name in re.findall(r'colon = "(\w+)"', HAND_WRITTEN)}
    groups = set(re.findall(r'"(Loopd[A-Z]\w+)"', HAND_WRITTEN))
    assert colons | groups <= set(re.findall(r":?\w+", manual))
