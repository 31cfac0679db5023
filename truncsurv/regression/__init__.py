"""Regression under censoring, truncation and selection, one estimator a file."""
