"""A program that sends one notification, given as JSON on its input.

As a process of its own, Apprise takes none of the server's memory, and can be ended when a service hangs.
"""

import json
import re
import sys

BAD_ADDRESS = 3
# Chat services ring everyone in the room for these.
_CALL_TO_ALL = re.compile(r"@(?=everyone|here|channel|all|room)")


def main() -> int:
    import apprise

    request = json.load(sys.stdin)
    title, text = (_CALL_TO_ALL.sub("@\u200b", request[key]) for key in ("title", "text"))
    service = apprise.Apprise(asset=apprise.AppriseAsset(app_id="Loopd", app_desc="Loopd"))
    if not service.add(request["url"]):
        return BAD_ADDRESS
    return 0 if service.notify(title=title, body=text, body_format=apprise.NotifyFormat.TEXT) else 1


if __name__ == "__main__":
    sys.exit(main())
