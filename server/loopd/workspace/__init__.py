"""Git: fingerprints, checkpoints, worktrees and merges."""
