"""Measures rejection rates, and writes the tables of docs/validation.md."""
