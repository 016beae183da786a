"""The frozen results, and how they read."""
