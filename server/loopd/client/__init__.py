"""Finding, starting and talking to the server."""
