"""What both methods share: from a statistic to its p-value, and to a result that prints."""
