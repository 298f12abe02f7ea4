"""The server process and its endpoints."""
