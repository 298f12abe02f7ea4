"""Loops: their state, their events, and the decisions that drive them."""
