"""What runs in the command's own process, with no server."""
