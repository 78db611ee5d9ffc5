"""A number's distribution and its tails, estimated from noisy histograms."""
