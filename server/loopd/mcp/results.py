"""What a tool call looks like to an agent, for owners on standard input and for workers over HTTP."""

import json
from typing import Any

PROGRESS_SECONDS = 15.0
"""A worker's question waits for the user, and agents give up on a call that is silent for a minute."""
STILL_WAITING = "Still waiting"


def tool_result(result: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(result, ensure_ascii=False)
    return {
        "content": [{"type": "text", "text": text}],
        "structuredContent": result,
        "isError": not result["ok"],
    }
