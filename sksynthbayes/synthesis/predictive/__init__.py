"""A release for predicting one column: an additive model, from noisy scores."""
