"""What `independence_test` found: how strong, which pattern, and where.

The test itself only notes its `Lead`, and keeps a small `Histogram` of the columns that it
points to. `Findings` works out everything else from those, when it is asked.
"""
