"""Measuring trees, and keeping or dropping each try of a metric loop."""
