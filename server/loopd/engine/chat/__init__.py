"""The owner chat: an agent session that the server hosts, with the tools of an owner."""
