"""What an agent is told about the sandbox that it runs in."""

SANDBOX_NOTICE = (
    "You run in a sandbox. Git's own files, hooks, agents' settings, the user's ignored files and most "
    "paths outside this folder are read-only, and logins are hidden. Don't commit, stage or stash: Loopd "
    "records your work. If the work needs a path that is closed, don't look for a way round. Stop, and "
    "name the path: the user can open it with `sandbox.writable`."
)
