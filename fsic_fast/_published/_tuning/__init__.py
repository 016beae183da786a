"""The search for locations."""
