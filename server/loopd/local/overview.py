"""Every repository's work and spend, read from the event logs with no server."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from loopd.client import sockets
from loopd.client.places import Place, config_file, locate, repository_of, state_home
from loopd.config import load_config
from loopd.domain.caps import cost_in_a_day
from loopd.domain.chat import Chats
from loopd.domain.commands import Commands
from loopd.domain.errors import Refusal
from loopd.domain.goals.model import Goals
from loopd.domain.isolation import Isolations
from loopd.domain.jobs import Schedules
from loopd.domain.loops.loop import Loops
from loopd.domain.queue import Queue, waiting
from loopd.domain.runs import Spending
from loopd.domain.state import State
from loopd.store.log import read_state
from loopd.views.commands import command_info
from loopd.views.goal_reports import summary
from loopd.views.jobs import job_infos
from loopd.views.loop_info import loop_info
from loopd.views.overview import overview_nodes
from loopd.views.queue import entry_as_loop, entry_info

Json = dict[str, Any]


def all_repositories() -> Json:
    """Each repository has `nodes` to draw. One that can't be read has an `error`, and hides no other."""
    now, cap = time.time(), None
    databases = sorted(state_home().glob("*/events.db"))
    repositories = [found for path in databases if (found := _repository(Place(path.parent), now))]
    with contextlib.suppress(Refusal):
        cap = load_config(config_file()).caps.cost_per_day
    return {
        "ok": True,
        "repositories": sorted(repositories, key=lambda each: each["path"]),
        "costToday": round(sum(each["costToday"] for each in repositories), 9),
        "costPerDay": cap,
    }


def _repository(place: Place, now: float) -> Json | None:
    error, is_served = None, False
    try:
        state = asyncio.run(read_state(place.database))
        if link := sockets.dial(place.socket):
            link.close()
            is_served = True
    except (Refusal, OSError) as fault:
        state, error = State(), str(fault)
    loops = [loop_info(state, loop) for loop in state.of(Loops).by_id.values() if not loop.cleared]
    lists: dict[str, list[Any]] = {
        "loops": loops + [entry_as_loop(state, entry) for entry in waiting(state)],
        "goals": [summary(goal) for goal in state.of(Goals).by_id.values()],
        "commands": [command_info(state, command) for command in state.of(Commands).by_id.values()],
        "queue": [entry_info(state, entry) for entry in state.of(Queue).by_id.values()],
        "schedules": job_infos(state, []),
        "nodes": list(overview_nodes(state, now, is_served=is_served)),
    }
    cost = cost_in_a_day(state.of(Spending).cost_by_minute, now)
    if not (error or cost or any(lists.values())):
        return None
    return {
        "path": _path_of(state, place),
        **{name: [each.model_dump(mode="json") for each in items] for name, items in lists.items()},
        "costToday": cost,
        "serverRunning": is_served,
        "error": error,
    }


def _path_of(state: State, place: Place) -> str:
    """A state folder is named by a digest, so the repository is known only from where its work was."""
    folders = list(dict.fromkeys(_folders(state)))
    own = (repository_of(Path(each)) for each in folders if locate(Path(each)).state_dir == place.state_dir)
    return str(next(own, folders[0] if folders else place.state_dir))


def _folders(state: State) -> Iterator[str]:
    yield from (isolated.source for isolated in state.of(Isolations).by_subject.values())
    yield from (loop.site.checkout for loop in state.of(Loops).by_id.values())
    yield from (goal.contract.checkout for goal in state.of(Goals).by_id.values())
    yield from (entry.checkout for entry in state.of(Queue).by_id.values())
    yield from (schedule.checkout for schedule in state.of(Schedules).by_job.values())
    yield from (chat.checkout for chat in state.of(Chats).by_id.values())
    yield from (command.cwd for command in state.of(Commands).by_id.values())
