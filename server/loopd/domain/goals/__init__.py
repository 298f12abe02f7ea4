"""A goal: its contract, its lifecycle, its events and the decisions about its turns."""
