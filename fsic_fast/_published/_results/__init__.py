"""The result of NFSIC, and the places that it points to."""
