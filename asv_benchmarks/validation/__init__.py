"""Measures rejection rates, and writes docs/validation.csv and its summary."""
