"""One file for each public call: check, compose, return."""
