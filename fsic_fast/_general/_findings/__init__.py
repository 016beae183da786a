"""A histogram becomes an effect size, a pattern and regions."""
