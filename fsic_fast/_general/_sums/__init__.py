"""Compiled ways to the sums, for independent rows with nothing given. They add with ``+``."""
