"""A statistic and a model of the rows become a p-value, under one budget of work."""
