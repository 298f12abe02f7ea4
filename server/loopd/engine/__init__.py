"""Turns decisions into effects, and their results into events."""
