"""A trial of the user's notification settings."""

import asyncio

from loopd.domain.errors import Refusal
from loopd.domain.notice_texts import TRIAL
from loopd.engine.unattended.destinations import destinations
from loopd.operations.dispatch import Call, handles
from loopd.protocol.jobs import TRIAL_NOTIFICATION, Trial
from loopd.protocol.rows import Params
from loopd.protocol.server import Check


@handles(TRIAL_NOTIFICATION)
async def send_trial(call: Call, params: Params) -> Trial:
    places = list(destinations(call.engine.config().notify).values())
    if not places:
        raise Refusal(
            "invalid_config", f"Set `urls` or `command` under [notify] in {call.engine.config_file}."
        )
    faults = await asyncio.gather(*(call.services.notifier.send(place, TRIAL) for place in places))
    checks = [
        Check(name=place.name, passed=not fault, required=True, detail=fault or "a trial message was sent")
        for place, fault in zip(places, faults, strict=True)
    ]
    return Trial(checks=checks, message="; ".join(f"{check.name}: {check.detail}" for check in checks) + ".")
