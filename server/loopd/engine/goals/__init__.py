"""Driving goals: their workers, checks and waits."""
