"""The public tests. Each checks its options, calls down, and builds a result."""
