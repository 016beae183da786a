"""fsic_fast beside other libraries, in one run."""
