"""Functions of the bins, the groups in which they are tested, and their weights."""
