"""Frozen results, and how they read."""
