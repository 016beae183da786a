"""The search for locations on training rows: warp, screen, refine."""
