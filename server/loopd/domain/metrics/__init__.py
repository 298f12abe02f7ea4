"""Loops that improve a number: reading it, telling a gain from noise, and what to do next."""
