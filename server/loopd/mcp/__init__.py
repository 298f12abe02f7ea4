"""The owners' MCP server."""
