"""Each cell gets a p-value, and their harmonic mean becomes that of the test."""
