"""What the model can do: files, search, the shell, and the tools of MCP servers."""
