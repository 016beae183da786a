"""The public calls: check, compose, return."""
