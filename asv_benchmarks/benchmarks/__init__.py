"""asv benchmarks. Speed is tracked as ratios within one run, which a noisy machine allows."""
