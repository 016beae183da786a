"""Every column against every column: features once, pairs by tiles, then q-values."""
