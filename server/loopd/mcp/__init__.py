"""Loopd for the agent that a user already has: the MCP server, its set-up and the skill."""
