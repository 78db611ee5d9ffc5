"""Sources of the synthetic data sets: a release, or given tables."""
