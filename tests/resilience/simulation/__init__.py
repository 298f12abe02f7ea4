"""The real engine and operations, on a clock that jumps, among simulated agents, files and users.

A seed decides everything. `python -m tests.resilience.simulation SEED` prints what happened in its run.
"""
